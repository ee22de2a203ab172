/* Gets the rows that a task needs to where it can read them. */
#ifndef LS_DISTRIBUTE_RUNTIME_LOCAL_DATA_H
#define LS_DISTRIBUTE_RUNTIME_LOCAL_DATA_H

#include "data/load/data.h"
#include "distribute/runtime/cluster_context.h"

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_local_data {
    const ls_data *data; /* what to use: the caller's own, or one of these */
    ls_data *shared, *collected;
} ls_local_data;

/* Both are collective. Under broadcast input, the first worker's rows go to the others, whose own
 * data is ignored. For scoring, all that an input_fn gives is gathered in memory on every worker.
 */
ls_status ls_local_data_for_training(const ls_cluster_context *cluster_ctx,
                                     const ls_data_options *options, const ls_data *data,
                                     ls_local_data *local, ls_error *err);
ls_status ls_local_data_for_scoring(const ls_cluster_context *cluster_ctx,
                                    const ls_data_options *options, const ls_data *data,
                                    ls_local_data *local, ls_error *err);
void ls_local_data_release(ls_local_data *local);

#endif
