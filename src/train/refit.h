/* A run that holds out the latest rows has not learnt from them. So a second run, in a directory
 * inside the first's, trains on all the rows for as long as was best, and gives the model to keep.
 */
#ifndef LS_TRAIN_REFIT_H
#define LS_TRAIN_REFIT_H

#include "train/run.h"

/* Follows a run that has finished, and amends its report. The first run's model is freed. */
ls_status ls_run_refit(ls_run *run, json_t **report, ls_error *err);

/* Removes a refit's own files from the model directory. */
ls_status ls_refit_remove(const ls_model_dir *directory, ls_error *err);

#endif
