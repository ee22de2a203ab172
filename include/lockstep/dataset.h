/* A distributed dataset for a custom loop: arrays whose rows are dealt to steps and replicas. */
#ifndef LOCKSTEP_DATASET_H
#define LOCKSTEP_DATASET_H

#include "lockstep/strategy.h"

typedef struct ls_dataset ls_dataset;

/* The arrays have the same count of rows, and the caller may destroy its own. Reads `batch_size`,
 * `shuffle` and `seed` from the settings, and takes rows in the order that an estimator would. */
LS_API ls_status ls_strategy_distribute(ls_strategy *strategy, ls_array *const *arrays,
                                        size_t count, const ls_settings *settings, ls_dataset **out,
                                        ls_error *err);
LS_API void ls_dataset_destroy(ls_dataset *dataset);

/* An epoch ends with a short batch, if the rows do not divide evenly. */
LS_API size_t ls_dataset_epoch_steps(const ls_dataset *dataset);

/* Gives this replica's rows of the step's batch, an array for each of the dataset's. Steps count
 * from 0 through all epochs. In the input mode broadcast, each replica gets the whole batch. */
LS_API ls_status ls_replica_batch(const ls_replica *replica, const ls_dataset *dataset,
                                  uint64_t step, ls_array **arrays, size_t count, ls_error *err);

#endif
