/* Replicas at work, and the one way in which they meet. Every collective call is a meeting. */
#ifndef LS_STRATEGY_REPLICA_H
#define LS_STRATEGY_REPLICA_H

#include "strategy/strategy.h"

typedef struct ls_meeting ls_meeting;

/* Runs once, in the cross-replica context, while every replica waits. `arguments` has their arrays.
 */
typedef ls_status ls_meeting_fn(ls_strategy *strategy, ls_meeting *const *all,
                                const ls_value *arguments, ls_error *err);

/* One replica's side of it. */
struct ls_meeting {
    ls_occasion occasion;
    ls_meeting_fn *hold;
    const ls_array *argument;
    void *extra; /* whatever else `hold` reads or writes */
    ls_array *result;
};

struct ls_replica {
    ls_strategy *strategy;
    size_t local; /* its place within this process */
    const ls_scope *scope;
    size_t meetings; /* so far */
    bool returned;
    ls_arena arena;
};

/* Gives every replica the same status. If `out` is not NULL, it gets the replica's result. */
ls_status ls_replica_meet(ls_replica *replica, ls_meeting meeting, ls_array **out, ls_error *err);

/* Gives the array to every replica as its result, and destroys it. */
void ls_meeting_give_all(const ls_strategy *strategy, ls_meeting *const *all, ls_array *array);

#endif
