/* A job: the user's settings, with every default that depends on the others filled in. */
#ifndef LS_JOB_JOB_H
#define LS_JOB_JOB_H

#include <regex.h>

#include "settings/settings.h"

/* Checks how the settings fit together, which needs neither data nor a model directory. */
ls_status ls_job_check(const ls_settings *given, ls_error *err);

/* The part of that which refuses a setting that would have no effect. */
ls_status ls_job_check_effects(const ls_settings *given, ls_error *err);

/* Compiles --warm-start-variables. After a success, the caller frees the pattern. */
ls_status ls_warm_start_pattern(const ls_settings *settings, regex_t *pattern, ls_error *err);

typedef struct ls_job_rows {
    bool streamed;  /* an input_fn gives them */
    bool validated; /* there is separate data to validate on */
} ls_job_rows;

/* `stored` is the description of the checkpoint being resumed, or NULL. A setting that shapes the
 * weights must then agree with it; one that neither run gave keeps its stored value, so that a
 * release may change its defaults. A model that takes new rows hands its settings down. The caller
 * destroys the job, after a failure too. */
ls_status ls_job_resolve(const ls_settings *given, ls_job_rows rows, const json_t *stored,
                         ls_settings **job, ls_error *err);

/* For a checkpoint's description: the job's values, and the names of those that the user gave. */
json_t *ls_job_values(const ls_settings *job);
json_t *ls_job_given_names(const ls_settings *given);

/* Gives `job` the stored settings that shape the weights. */
ls_status ls_job_adopt(ls_settings *job, const json_t *stored, ls_error *err);

#endif
