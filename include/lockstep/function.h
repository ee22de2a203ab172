/* Graphs in a custom loop: computing, and applying gradients, with the same bits on any count of
 * replicas. */
#ifndef LOCKSTEP_FUNCTION_H
#define LOCKSTEP_FUNCTION_H

#include "lockstep/graph.h"
#include "lockstep/variable.h"

typedef struct ls_function ls_function;

/* An empty graph in the current scope, or NULL when out of memory or on a replica. The strategy
 * owns it. Dropout and batch norm follow `training`. */
LS_API ls_graph *ls_strategy_graph(ls_strategy *strategy, bool training);

/* Compiles a finished graph for the global `batch_size` of the settings.
 *
 * `loss`, a single number, is minimised by the settings' optimizer, in their `precision`; NULL
 * makes a function that only computes. Variables that the strategy already has are shared by name,
 * and the others are made. A function that trains must make its own, so compile it first. A graph
 * that is not for training reads their moving averages, if `average_weights` was given and so kept
 * any. The strategy owns the function. */
LS_API ls_status ls_strategy_compile(ls_strategy *strategy, ls_graph *graph, ls_tensor *loss,
                                     ls_tensor *const *outputs, size_t output_count,
                                     const ls_settings *settings, ls_function **out, ls_error *err);

/* Collective. Computes the outputs and gradients over the global batch, which is the replicas' rows
 * in order. `inputs` has this replica's rows, perhaps none, for each input of the graph. `step`
 * counts from 0, and keys dropout, the schedule and Adam's correction. `outputs` gets an array for
 * each output: this replica's rows, or the whole of a fixed tensor. It may be NULL, with a count of
 * 0. */
LS_API ls_status ls_replica_compute(ls_replica *replica, ls_function *function, uint64_t step,
                                    ls_array *const *inputs, size_t input_count, ls_array **outputs,
                                    size_t output_count, ls_error *err);

/* Collective. Updates the variables by the gradients of the last ls_replica_compute. Clipping and
 * penalties come here, after any gradient was replaced. */
LS_API ls_status ls_replica_apply_gradients(ls_replica *replica, ls_function *function,
                                            ls_error *err);

/* Replaces the settings' learning rate and its schedule from now on. It is not saved. */
LS_API ls_status ls_function_set_learning_rate(ls_function *function, double rate, ls_error *err);

/* Between computing and applying, read or replace a gradient, already summed over all replicas.
 * Replacing is for a merge function. A table's gradient is sparse, and is not open to either. */
LS_API ls_status ls_function_gradient(const ls_function *function, const ls_variable *variable,
                                      ls_array **out, ls_error *err);
LS_API ls_status ls_function_set_gradient(ls_function *function, const ls_variable *variable,
                                          const ls_array *gradient, ls_error *err);

#endif
