/* job.json in a model directory: a job file that trains the same weights from the same rows. */
#ifndef LS_TRAIN_JOB_JSON_H
#define LS_TRAIN_JOB_JSON_H

#include "model/spec.h"
#include "train/init_source.h"

/* Only for the chief, with the source from which the spec's run has just started. */
ls_status ls_job_json_save(const ls_model_dir *directory, const ls_spec *spec,
                           const ls_init_source *init, ls_error *err);

/* Removes the file that an earlier run left. Where there is no checkpoint it may be the user's own
 * job file, which is refused. */
ls_status ls_job_json_remove(const ls_model_dir *directory, ls_error *err);

#endif
