/* What a placement asks of an accelerator, before any plugin is loaded. */
#ifndef LS_DISTRIBUTE_PLACEMENT_DEVICE_REQUEST_H
#define LS_DISTRIBUTE_PLACEMENT_DEVICE_REQUEST_H

#include "base/arena.h"
#include "base/json.h"
#include "cluster/device.h"
#include "cluster/mesh.h"

/* Starts as {0}, which asks for nothing. */
typedef struct ls_device_request {
    ls_device_type type;
    size_t replicas; /* of this process; 0 for as many as there are cores for */
    size_t cores;
    const size_t *indices; /* each replica's cores together; NULL to choose by the mesh */
    ls_mesh_shape block;   /* of a replica in the mesh; zeros to choose */
    size_t shards;         /* unless 0, what `replicas` must come to */
    bool spmd;
    bool with_cpu; /* which takes half of the rows */
} ls_device_request;

static inline bool ls_requests_accelerator(const ls_device_request *request)
{
    return request->type != LS_DEVICE_CPU;
}

typedef struct ls_plugin_options {
    const char *path, *dump;
    json_t *options;
} ls_plugin_options;

/* A task's own choice. A client never gives it to another task, since a plugin is a program. */
typedef struct ls_plugin_choice {
    const char *path, *dump; /* either may be NULL */
    const char *options;     /* with commas between */
} ls_plugin_choice;

/* The setting, or else LOCKSTEP_PJRT_PLUGIN; or NULL. */
const char *ls_plugin_path(const ls_plugin_options *given);

/* A failure is left in the arena. */
ls_plugin_choice ls_plugin_choice_read(const ls_plugin_options *given, ls_arena *arena);

/* For one task's named devices. The request has its `cores` and `spmd` already. */
ls_status ls_request_devices(const ls_device *devices, size_t count, ls_arena *arena,
                             ls_device_request *request, ls_error *err);

#endif
