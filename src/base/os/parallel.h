/* A loop whose turns run on several threads, and may fail. */
#ifndef LS_BASE_OS_PARALLEL_H
#define LS_BASE_OS_PARALLEL_H

#include "base/error.h"
#include "base/os/pool.h"

/* Gives the error of the first turn that fails, as one thread would. Later turns may have run. */
typedef ls_status ls_parallel_body(void *context, size_t turn, ls_error *err);
ls_status ls_parallel_for(size_t threads, ls_range turns, ls_parallel_body *body, void *context,
                          ls_error *err);

/* The same on a pool's threads, or with NULL on the caller's alone. */
ls_status ls_pool_for(ls_pool *pool, ls_range turns, ls_parallel_body *body, void *context,
                      ls_error *err);

#endif
