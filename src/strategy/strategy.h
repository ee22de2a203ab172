/* The inside of a strategy for an own loop: a site, and what the loop has made there. */
#ifndef LS_STRATEGY_STRATEGY_H
#define LS_STRATEGY_STRATEGY_H

#include "distribute/runtime/exec_context.h"
#include "lockstep/strategy.h"
#include "strategy/array.h"

struct ls_strategy {
    ls_placement placement;
    ls_presence presence;
    ls_site site;
    uint64_t seed;
    ls_device_name *device_names;
    const ls_scope *scope;

    ls_weights *weights;
    ls_buffer variables;     /* of pointers, in the order of the weights */
    ls_buffer graphs, plans; /* of pointers, to destroy */

    ls_pool *threads;     /* one for each replica, from the first run on */
    struct ls_crew *crew; /* during a run */
    ls_error discord;     /* the workers were found in different calls, which ends a run */

    uint64_t next_step;
    ls_errand errand; /* with servers: the step that this worker is on */

    ls_arena arena;
};

/* Refuses the named call if the strategy is NULL, or if its replicas are running. */
ls_status ls_strategy_require_context(const ls_strategy *strategy, const char *call, ls_error *err);

/* What a worker is doing. All must be doing the same. */
typedef struct ls_occasion {
    const char *call;
    uint64_t subject, detail;
} ls_occasion;

/* Every exchange between the workers of an own loop begins here, so that all see the same verdict:
 * it fails if any brings a failure, or has another occasion. `own` may be NULL. If `all` is not
 * NULL, it gets every replica's array from each worker's `local`. */
ls_status ls_strategy_confer(ls_strategy *strategy, ls_occasion occasion, const ls_error *own,
                             const ls_value *local, ls_value **all, ls_error *err);

/* From a value of this process's replicas, makes one with every replica's array. */
ls_status ls_strategy_collect(ls_strategy *strategy, ls_occasion occasion, const ls_value *local,
                              ls_value **out, ls_error *err);

/* Enters a scope whose name came from the user. */
ls_status ls_enter_named_scope(ls_arena *arena, const ls_scope **scope, const char *name,
                               ls_error *err);

/* Fails on a chief that has steps of an own loop on offer, when the variables are those of no one
 * step. */
ls_status ls_strategy_require_rest(const ls_strategy *strategy, const char *call, ls_error *err);

#endif
