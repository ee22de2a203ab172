/* Device names, as TensorFlow writes them. */
#ifndef LS_CLUSTER_DEVICE_H
#define LS_CLUSTER_DEVICE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/numbers.h"

typedef enum ls_device_type { LS_DEVICE_CPU, LS_DEVICE_GPU, LS_DEVICE_TPU } ls_device_type;

const char *ls_device_type_name(ls_device_type type); /* "GPU" */

typedef struct ls_device {
    char job[32]; /* empty for this process */
    size_t task;
    ls_device_type type;
    size_t index;
} ls_device;

/* Takes "/job:worker/replica:0/task:1/device:CPU:0", or any of its parts, down to "cpu:0". */
ls_status ls_device_parse(const char *name, ls_device *device, ls_error *err);

typedef struct ls_device_name {
    char text[112];
} ls_device_name;

ls_device_name ls_device_full_name(const ls_device *device);

/* Where a host's accelerators are, and which of them make up each replica. */

enum { LS_MESH_X, LS_MESH_Y, LS_MESH_Z, LS_MESH_CORE, LS_MESH_AXES };

typedef struct ls_chip {
    int id; /* the plugin's */
    size_t at[LS_MESH_AXES];
} ls_chip;

typedef struct ls_mesh_shape {
    size_t of[LS_MESH_AXES];
} ls_mesh_shape;

/* Of the smallest box that holds them. */
ls_mesh_shape ls_mesh_shape_of(const ls_chip *chips, size_t count);

/* The block that a replica of so many cores takes, a power of two: a chip's cores, and then its
 * neighbours. */
ls_status ls_mesh_block(ls_mesh_shape mesh, size_t cores, ls_mesh_shape *out, ls_error *err);

/* Puts all the chips' indices in order, with each block's together. Successive blocks are
 * neighbours, which an all-reduce needs. */
ls_status ls_mesh_assign(const ls_chip *chips, size_t count, ls_mesh_shape block, size_t *order,
                         ls_error *err);

#endif
