/* Where a program runs: the cores of this process, and the kernels that suit them. */
#ifndef LS_DISTRIBUTE_STRATEGY_H
#define LS_DISTRIBUTE_STRATEGY_H

#include "backend/cpu/kernels/kernels.h"
#include "base/pool.h"
#include "base/settings.h"

/* Starts as {0}. */
typedef struct ls_strategy {
    ls_pool *pool;
    const ls_kernels *kernels;
} ls_strategy;

/* Reads the placement settings, but starts no more than `most_threads`. */
ls_status ls_strategy_start(const ls_settings *settings, size_t most_threads, ls_strategy *strategy,
                            ls_error *err);
void ls_strategy_release(ls_strategy *strategy);

#endif
