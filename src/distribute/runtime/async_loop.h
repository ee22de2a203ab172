/* A loop whose steps are shared out among the workers of a job with parameter servers. */
#ifndef LS_DISTRIBUTE_RUNTIME_ASYNC_LOOP_H
#define LS_DISTRIBUTE_RUNTIME_ASYNC_LOOP_H

#include "distribute/runtime/loop.h"

typedef struct ls_shared_loop ls_shared_loop;

/* Borrows both. The chief must then brief the others, with this size for results. */
ls_status ls_shared_loop_create(ls_presence *presence, ls_loop *loop, ls_shared_loop **out,
                                ls_error *err);
void ls_shared_loop_destroy(ls_shared_loop *shared);
size_t ls_shared_loop_result_size(const ls_shared_loop *shared);

/* On the chief, as ls_loop_run. The drain gets each step in order, whoever took it. Steps before
 * the horizon may go on after it returns. */
ls_status ls_shared_loop_lead(ls_shared_loop *shared, ls_span span, ls_drain *drain, void *context,
                              ls_error *err);

/* On the others: takes steps until the chief's farewell, or until `stopping` is set, if it is not
 * NULL. */
ls_status ls_shared_loop_follow(ls_shared_loop *shared, const atomic_bool *stopping, ls_error *err);

#endif
