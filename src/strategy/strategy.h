/* The state of a strategy for a custom loop: an exec context, and what the loop has made there. */
#ifndef LS_STRATEGY_STRATEGY_H
#define LS_STRATEGY_STRATEGY_H

#include "distribute/runtime/exec_context.h"
#include "lockstep/strategy.h"
#include "strategy/array.h"

struct ls_strategy {
    ls_placement placement;
    ls_cluster_context cluster_ctx;
    ls_exec_context exec;
    uint64_t seed;
    ls_device_name *device_names;
    const ls_scope *scope;

    ls_weights *weights;
    ls_buffer variables;     /* of pointers, in the order of the weights */
    ls_buffer graphs, plans; /* of pointers, to destroy */

    ls_pool *threads;               /* one for each replica, from the first run on */
    struct ls_replica_group *group; /* during a run */
    ls_error mismatch; /* the workers were found in different calls, which ends a run */

    uint64_t next_step;
    ls_lease lease; /* with servers: the step that this worker is on */

    ls_arena arena;
};

/* Refuses the named call if the strategy is NULL, or if its replicas are running. */
ls_status ls_strategy_require_context(const ls_strategy *strategy, const char *call, ls_error *err);

/* Identifies the collective call that a worker is in. All must be in the same. */
typedef struct ls_call_id {
    const char *call;
    uint64_t subject, detail;
} ls_call_id;

/* Every exchange between the workers of a custom loop begins here, so that all see the same root
 * cause: it fails if any brings a failure, or has another call id. `own` may be NULL. If `all` is
 * not NULL, it gets every replica's array from each worker's `local`. */
ls_status ls_strategy_checked_gather(ls_strategy *strategy, ls_call_id call_id, const ls_error *own,
                                     const ls_value *local, ls_value **all, ls_error *err);

/* From a value of this process's replicas, makes one with every replica's array. */
ls_status ls_strategy_collect(ls_strategy *strategy, ls_call_id call_id, const ls_value *local,
                              ls_value **out, ls_error *err);

/* Enters a scope whose name came from the user. */
ls_status ls_enter_named_scope(ls_arena *arena, const ls_scope **scope, const char *name,
                               ls_error *err);

/* Fails on a chief that has steps of a custom loop on offer, when the variables are those of no one
 * step. */
ls_status ls_strategy_require_rest(const ls_strategy *strategy, const char *call, ls_error *err);

struct ls_variable {
    ls_strategy *strategy;
    const ls_variable_buffer
        *buffer;   /* for sync-on-read, only the logical tensor on its way to or from a file */
    size_t number; /* its place in the strategy, which is the same on every worker */
    ls_aggregation aggregation;
    float *locals; /* for sync-on-read, each replica's copy; else NULL */
    const char **names;
    size_t component_count;
};

/* Gives memory, initial values and a handle to those of the graph's variables that are new. */
ls_status ls_strategy_adopt_variables(ls_strategy *strategy, const ls_graph *graph, ls_error *err);

/* Move the sync-on-read variables into the strategy's weights for saving, and back out. */
ls_status ls_strategy_settle_variables(ls_strategy *strategy, ls_error *err);
ls_status ls_strategy_spread_variables(ls_strategy *strategy, ls_error *err);

/* Runs replicas on threads. Every collective call is a rendezvous of them all. */

typedef struct ls_rendezvous ls_rendezvous;

/* Runs once, in the cross-replica context, while every replica waits. `arguments` has their arrays.
 */
typedef ls_status ls_rendezvous_fn(ls_strategy *strategy, ls_rendezvous *const *all,
                                   const ls_value *arguments, ls_error *err);

/* One replica's side of it. */
struct ls_rendezvous {
    ls_call_id call_id;
    ls_rendezvous_fn *hold;
    const ls_array *argument;
    void *extra; /* whatever else `hold` reads or writes */
    ls_array *result;
};

struct ls_replica {
    ls_strategy *strategy;
    size_t local; /* its place within this process */
    const ls_scope *scope;
    size_t rendezvous_count; /* so far */
    bool rendezvous_failed;  /* the latest */
    bool returned;
    ls_arena arena;
};

/* Gives every replica the same status. If `out` is not NULL, it gets the replica's result. */
ls_status ls_replica_rendezvous(ls_replica *replica, ls_rendezvous rendezvous, ls_array **out,
                                ls_error *err);

#endif
