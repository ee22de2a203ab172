/* A custom training loop. A strategy says where replicas are, and runs a function of yours on each.
 *
 * Calls named ls_strategy_* are for the cross-replica context: outside ls_strategy_run, or inside a
 * merge function, on one thread at a time. Calls named ls_replica_* are for a replica's function.
 * The caller destroys every array and value that a call hands over. */
#ifndef LOCKSTEP_STRATEGY_H
#define LOCKSTEP_STRATEGY_H

#include <stdint.h>

#include "lockstep/array.h"
#include "lockstep/settings.h"

typedef struct ls_strategy ls_strategy;
typedef struct ls_replica ls_replica;

/* Reads the placement settings, and `seed`. It owns its variables, graphs and functions. */
LS_API ls_status ls_strategy_create(const ls_settings *settings, ls_strategy **out, ls_error *err);
LS_API void ls_strategy_destroy(ls_strategy *strategy);

/* In all processes. Calls with "local" in their names count only this one's, from 0. */
LS_API size_t ls_strategy_replica_count(const ls_strategy *strategy);

/* The full name of the first device of one of this process's replicas, or NULL. */
LS_API const char *ls_strategy_local_device(const ls_strategy *strategy, size_t index);

/* Gives this process the next step to take, from `first` to before `end`; and `end` once all have
 * been taken. It never gives a step twice. Synchronous workers each get every step. With parameter
 * servers the chief deals them out, and deals again any whose worker left before its next call. */
LS_API ls_status ls_strategy_next_step(ls_strategy *strategy, uint64_t first, uint64_t end,
                                       uint64_t *step, ls_error *err);

/* It may leave an array in `*result`, which the strategy takes over. */
typedef ls_status ls_replica_fn(void *context, ls_replica *replica, ls_array **result,
                                ls_error *err);

/* Calls the function once for each replica, each on a thread of its own, and waits for all. If one
 * fails, so do the others' collective calls, and the error names it. `results` may be NULL. */
LS_API ls_status ls_strategy_run(ls_strategy *strategy, ls_replica_fn *function, void *context,
                                 ls_value **results, ls_error *err);

/* Combines the replicas element by element or, with an axis, joins them along it and reduces that
 * too; a mean then divides by the true total. Only the axis may differ in size. */
LS_API ls_status ls_strategy_reduce(ls_strategy *strategy, ls_reduction reduction,
                                    const ls_value *value, ls_axis axis, ls_array **out,
                                    ls_error *err);

/* Joins the replicas' arrays along an axis, in order. */
LS_API ls_status ls_strategy_gather(ls_strategy *strategy, const ls_value *value, ls_axis axis,
                                    ls_array **out, ls_error *err);

/* Gives each replica the array. */
LS_API ls_status ls_strategy_broadcast(ls_strategy *strategy, const ls_array *array, ls_value **out,
                                       ls_error *err);

/* Gives each of this process's replicas an array of its own, or NULL. The caller keeps its arrays.
 */
LS_API ls_status ls_strategy_make_value(ls_strategy *strategy, ls_array *const *arrays,
                                        size_t count, ls_value **out, ls_error *err);

/* Name scopes nest, and prefix the names of variables: "outer/inner/". A replica starts in the
 * scope in which ls_strategy_run was called, and a merge function in replica 0's. */
LS_API ls_status ls_strategy_enter(ls_strategy *strategy, const char *name, ls_error *err);
LS_API void ls_strategy_leave(ls_strategy *strategy);
LS_API const char *ls_strategy_scope(const ls_strategy *strategy);
LS_API ls_status ls_replica_enter(ls_replica *replica, const char *name, ls_error *err);
LS_API void ls_replica_leave(ls_replica *replica);
LS_API const char *ls_replica_scope(const ls_replica *replica);

LS_API size_t ls_replica_id(const ls_replica *replica);
LS_API size_t ls_replica_count(const ls_replica *replica);

/* This replica's array of a distributed value, borrowed. */
LS_API const ls_array *ls_replica_local(const ls_replica *replica, const ls_value *value);

/* The rows of a full global batch that are this replica's: `*count` of them, perhaps none. Of a
 * short batch, it has those of them that exist. */
LS_API void ls_replica_rows(const ls_replica *replica, size_t batch_size, size_t *first,
                            size_t *count);

/* The calls below are collective: every replica must make the same ones, in the same order. One
 * that differs, or returns first, makes them fail with its number. None waits for ever on that. */

LS_API ls_status ls_replica_all_reduce(ls_replica *replica, ls_reduction reduction,
                                       const ls_array *array, ls_axis axis, ls_array **out,
                                       ls_error *err);
LS_API ls_status ls_replica_all_gather(ls_replica *replica, const ls_array *array, ls_axis axis,
                                       ls_array **out, ls_error *err);

/* It may leave a value in `*results`, which the strategy takes over. */
typedef ls_status ls_merge_fn(void *context, ls_strategy *strategy, const ls_value *arguments,
                              ls_value **results, ls_error *err);

/* Pauses all replicas, and calls the function once, with replica 0's context and everyone's
 * argument. Each gets its own part of the results. `argument` and `out` may be NULL. */
LS_API ls_status ls_replica_merge_call(ls_replica *replica, ls_merge_fn *function, void *context,
                                       const ls_array *argument, ls_array **out, ls_error *err);

#endif
