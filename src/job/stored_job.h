/* A new run's settings, set against the job that a checkpoint's description holds. */
#ifndef LS_JOB_STORED_JOB_H
#define LS_JOB_STORED_JOB_H

#include "settings/settings.h"

/* For resuming: `job`, which is `given` with its defaults, must have the stored value of each
 * setting that shapes the weights and that either run gave. */
ls_status ls_job_check_agreement(const ls_settings *given, const ls_settings *job,
                                 const json_t *stored, ls_error *err);

/* For continuing on new rows: gives `job` the stored settings, but for those that were given and
 * may change. Any other difference is refused. */
ls_status ls_job_inherit(const ls_settings *given, const json_t *stored, ls_settings *job,
                         ls_error *err);

/* A stored job has a value for every setting. This adds those that have an effect to `settings`. */
ls_status ls_job_keep_effective(const json_t *values, ls_settings *settings, ls_error *err);

/* As JSON, with no more digits than read back exactly, so that 0.1 stays 0.1. The caller frees it.
 * NULL is out of memory. */
char *ls_job_spell_value(const json_t *value);

/* Whether a run goes on from this description, which may be NULL, on rows that it has not seen.
 * An imported model has no record of its data, and one to continue from has had it taken away. */
static inline bool ls_takes_new_rows(const json_t *stored)
{
    return stored && !json_object_get(stored, "data");
}

/* Whether it is of a run that went on from another model. */
static inline bool ls_was_continued(const json_t *stored)
{
    return json_object_get(stored, "first_step") != NULL;
}

#endif
