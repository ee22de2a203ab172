/* What programs run on: the threads, the kernels that suit them, the devices and the other
 * tasks. Every strategy uses one, for an estimator and for a custom loop alike. */
#ifndef LS_DISTRIBUTE_RUNTIME_EXEC_CONTEXT_H
#define LS_DISTRIBUTE_RUNTIME_EXEC_CONTEXT_H

#include "distribute/runtime/cluster_context.h"

/* Starts as {0}. It owns only the pool. */
typedef struct ls_exec_context {
    const ls_placement *placement;
    ls_comm *comm;
    ls_device_set devices, scoring_devices; /* the second has no driver if the first scores too */
    bool copies_weights;                    /* the weights are trained on other devices */
    ls_pool *pool;
    const ls_kernels *kernels;
} ls_exec_context;

/* It has no threads until it is started, with no more than `most_threads`. Release it after a
 * failure too. */
ls_exec_context ls_exec_context_of(const ls_cluster_context *cluster_ctx);
ls_status ls_exec_context_start(ls_exec_context *exec, size_t most_threads, ls_error *err);
void ls_exec_context_release(ls_exec_context *exec);

/* A context in which the same threads score, while this one trains. It is not released. */
ls_exec_context ls_exec_context_for_scoring(const ls_exec_context *exec);

/* The `strategy`, `workers`, any `servers`, `replicas`, `threads`, `isa` and any `accelerator`.
 * NULL when out of memory. */
json_t *ls_exec_context_describe(const ls_exec_context *exec);

/* Plans the program for this placement. The caller has set its communicator to the context's, or to
 * NULL for rows that this worker takes alone. */
ls_status ls_exec_context_plan(const ls_exec_context *exec, ls_program program, ls_executable **out,
                               ls_error *err);

/* Brings one variable, or all, up to date in this process, before it is read or partly written. */
ls_status ls_exec_context_fetch(const ls_exec_context *exec, const ls_variable_buffer *buffer,
                                ls_error *err);
ls_status ls_exec_context_fetch_all(const ls_exec_context *exec, const ls_weights *weights,
                                    ls_error *err);

/* Checks that every worker has built the same graph. */
ls_status ls_exec_context_agree_on_graph(const ls_exec_context *exec, const ls_graph *graph,
                                         ls_error *err);

#endif
