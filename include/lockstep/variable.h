/* Variables of a custom loop. The strategy owns them. */
#ifndef LOCKSTEP_VARIABLE_H
#define LOCKSTEP_VARIABLE_H

#include "lockstep/strategy.h"

typedef struct ls_variable ls_variable;

typedef enum ls_synchronization {
    /* Always the same on every replica: one packed copy, or with packed_variables=false a mirrored
     * copy for each. A write from replicas is collective, and is aggregated first. */
    LS_SYNC_ON_WRITE = 0,
    /* Each replica writes a copy of its own. Reading across replicas, and saving, aggregate. */
    LS_SYNC_ON_READ = 1
} ls_synchronization;

typedef enum ls_aggregation {
    LS_AGGREGATE_NONE = 0, /* the replicas must agree: a write that would split them is an error */
    LS_AGGREGATE_SUM = 1,
    LS_AGGREGATE_MEAN = 2,
    LS_AGGREGATE_ONLY_FIRST_REPLICA = 3
} ls_aggregation;

/* Both name it within the current scope, and start every copy from `initial`. The second is
 * collective, makes one variable for all replicas, and takes replica 0's value. */
LS_API ls_status ls_strategy_create_variable(ls_strategy *strategy, const char *name,
                                             const ls_array *initial,
                                             ls_synchronization synchronization,
                                             ls_aggregation aggregation, ls_variable **out,
                                             ls_error *err);
LS_API ls_status ls_replica_create_variable(ls_replica *replica, const char *name,
                                            const ls_array *initial,
                                            ls_synchronization synchronization,
                                            ls_aggregation aggregation, ls_variable **out,
                                            ls_error *err);

/* By its full name, or NULL. This finds the variables of compiled graphs too. */
LS_API ls_variable *ls_strategy_find_variable(const ls_strategy *strategy, const char *name);

/* Its copies are named NAME, NAME/replica_1 and so on. Out of range gives NULL. */
LS_API size_t ls_variable_component_count(const ls_variable *variable);
LS_API const char *ls_variable_component_name(const ls_variable *variable, size_t index);

/* `replica` is NULL in the cross-replica context. There, assigning x to a sync-on-read sum stores
 * x / replicas in each copy, and adding to one is an error. Reading never gives a moving average,
 * and writing starts any afresh. */
LS_API ls_status ls_variable_read(const ls_variable *variable, const ls_replica *replica,
                                  ls_array **out, ls_error *err);
LS_API ls_status ls_variable_assign(ls_variable *variable, ls_replica *replica,
                                    const ls_array *value, ls_error *err);
LS_API ls_status ls_variable_assign_add(ls_variable *variable, ls_replica *replica,
                                        const ls_array *value, ls_error *err);

/* Saves every variable as one logical tensor, with its optimizer state and your step, atomically,
 * and over nothing but an earlier such file. Values that are not finite give LS_DIVERGED. Any
 * strategy that has made the same variables can restore them; a missing file gives LS_NOT_FOUND. */
LS_API ls_status ls_strategy_save(ls_strategy *strategy, const char *path, uint64_t step,
                                  ls_error *err);
LS_API ls_status ls_strategy_restore(ls_strategy *strategy, const char *path, uint64_t *step,
                                     ls_error *err);

#endif
