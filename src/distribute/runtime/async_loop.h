/* A loop whose steps are shared out among the workers of a job with parameter servers. */
#ifndef LS_DISTRIBUTE_RUNTIME_ASYNC_LOOP_H
#define LS_DISTRIBUTE_RUNTIME_ASYNC_LOOP_H

#include "distribute/runtime/loop.h"

typedef struct ls_async_loop ls_async_loop;

/* Borrows both. The chief must then send the others the job config, with this size for results. */
ls_status ls_async_loop_create(ls_cluster_context *cluster_ctx, ls_loop *loop, ls_async_loop **out,
                               ls_error *err);
void ls_async_loop_destroy(ls_async_loop *async);
size_t ls_async_loop_result_size(const ls_async_loop *async);

/* On the chief, as ls_loop_run. The drain gets each step in order, whoever took it. Steps before
 * the stop may go on after it returns. */
ls_status ls_async_loop_run_chief(ls_async_loop *async, ls_step_range range, ls_drain *drain,
                                  void *context, ls_error *err);

/* On the others: takes steps until the chief sends the shutdown, or until `stopping` is set, if it
 * is not NULL. */
ls_status ls_async_loop_run_worker(ls_async_loop *async, const atomic_bool *stopping,
                                   ls_error *err);

#endif
