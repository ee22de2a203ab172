/* Runs replicas on threads. Every collective call is a rendezvous of them all. */
#ifndef LS_STRATEGY_REPLICA_H
#define LS_STRATEGY_REPLICA_H

#include "strategy/strategy.h"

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

/* Gives the array to every replica as its result, and destroys it. */
void ls_rendezvous_give_all(const ls_strategy *strategy, ls_rendezvous *const *all,
                            ls_array *array);

#endif
