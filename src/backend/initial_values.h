/* A variable's first values. Each is a function of the seed, its variable's name and its place. */
#ifndef LS_BACKEND_INITIAL_VALUES_H
#define LS_BACKEND_INITIAL_VALUES_H

#include "backend/cpu/kernels/kernels.h"
#include "backend/weights.h"

/* Gives every part its initial value, in the variables from `first` on. */
ls_status ls_weights_initialize(ls_weights *weights, size_t first, uint64_t seed,
                                const ls_kernels *kernels, ls_pool *pool, ls_error *err);

/* The same for memory that holds one slice of a variable. */
void ls_variable_buffer_initialize(const ls_variable_buffer *buffer, ls_partition partition,
                                   size_t slice, uint64_t seed, const ls_kernels *kernels,
                                   ls_pool *pool);

#endif
