/* job.json in a model directory: a job file that trains the same weights from the same rows. */
#ifndef LS_TRAIN_JOB_JSON_H
#define LS_TRAIN_JOB_JSON_H

#include "model/spec.h"
#include "train/init_source.h"

/* Only for the chief, with the source from which the spec's run has just started. */
ls_status ls_job_json_save(const ls_model_dir *directory, const ls_spec *spec,
                           const ls_init_source *init, ls_error *err);

/* Adds the settings that name a model to start from, in the manner of ls_json_put: those that
 * `stated` has, or else those of the job.json in `directory`. Either may be NULL. */
json_t *ls_job_json_add_start(json_t *values, const char *directory, const ls_job *stated);

/* Removes the file that an earlier run left. Where there is no checkpoint it may be the user's own
 * job file, which is refused. */
ls_status ls_job_json_remove(const ls_model_dir *directory, ls_error *err);

#endif
