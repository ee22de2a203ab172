/* Applies one step's write to a slice. The caller holds its lock. */
#ifndef LS_DISTRIBUTE_SHARDS_SLICE_UPDATE_H
#define LS_DISTRIBUTE_SHARDS_SLICE_UPDATE_H

#include "distribute/shards/slices.h"

/* Gradients or new values, for rows that are known to be in the slice. */
typedef struct ls_slice_write {
    const int32_t *rows; /* NULL for all, in order */
    size_t count;
    const float *values;
} ls_slice_write;

/* `room` is as wide as the slice. */
void ls_slice_apply(const ls_slice *slice, const ls_optimizer *optimizer, const ls_update *update,
                    ls_slice_write write, const ls_kernels *kernels, const ls_row_room *room);

/* Sets one part of the rows from `first` on, or adds to it. */
void ls_slice_assign(const ls_slice *slice, size_t part, ls_range rows, const float *values,
                     bool adds);

#endif
