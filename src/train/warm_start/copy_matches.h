/* Copies a stored tensor into one part of a variable, wherever its rows and columns have a match.
 * Either may be too large to hold whole. */
#ifndef LS_TRAIN_WARM_START_COPY_MATCHES_H
#define LS_TRAIN_WARM_START_COPY_MATCHES_H

#include "backend/weights.h"
#include "store/safetensors.h"
#include "train/warm_start/remap.h"

/* A vector has one row. It is {0} if there is no such tensor. */
typedef struct ls_stored_shape {
    size_t rows, columns;
} ls_stored_shape;

ls_stored_shape ls_stored_shape_of(const ls_tensor_file *file, const char *name);

typedef struct ls_copy {
    const ls_tensor_file *file;
    const char *name;
    const ls_remap *remap;
    const ls_variable_buffer *buffer;
    size_t part;
    bool is_state; /* of the optimizer, which is never scaled, and which a new id has none of */
    bool starts_new_ids; /* from the unknown one, in place of random values */
    size_t *count;       /* or NULL; it grows by the values that were found, new ids aside, */
    double *owed;        /* and this, if it is given too, by what their shifts owe to a bias */
} ls_copy;

/* It is collective if the file is shared. A shape that does not fit gives LS_CONFLICT. */
ls_status ls_copy_matches(const ls_copy *copy, ls_error *err);

#endif
