/* A job while ls_job_resolve makes it, and the steps that it takes. */
#ifndef LS_JOB_RESOLVE_BUILDER_H
#define LS_JOB_RESOLVE_BUILDER_H

#include "base/numbers.h"
#include "job/resolve/resolve.h"
#include "settings/setting_value.h"

typedef struct ls_job_builder {
    const ls_job_inputs *inputs;
    const ls_job *old; /* the stored one, or NULL */
    ls_job *job;
    ls_error *err;
} ls_job_builder;

/* A value with its owner's reference. JSON's null is none, and NULL is out of memory. */
typedef struct ls_choice {
    json_t *value;
    ls_origin origin;
} ls_choice;

/* Shares a value, which may be NULL for none. */
static inline ls_choice ls_choice_of(json_t *value, ls_origin origin)
{
    return (ls_choice){.value = value ? json_incref(value) : json_null(), .origin = origin};
}

/* resolve.c. The first checks the value, and gives it to the job and its field. */
ls_status ls_job_put(const ls_job_builder *in, const ls_setting *setting, ls_choice choice);
void ls_fill_field(void *field, const ls_setting *setting, ls_choice choice);

/* stored.c. Adopting takes all that shapes the weights. Inheriting, to continue on new rows, leaves
 * what was stated and may change, and refuses any other difference. */
ls_status ls_adopt_stored(const ls_job_builder *in);
ls_status ls_inherit_stored(const ls_job_builder *in);

/* The job, which has adopted nothing, must have the stored value of all that either run stated.
 */
ls_status ls_check_agreement(const ls_job_builder *in);

/* defaults.c. The second fills in all that has no value yet, but for the towers' settings. */
ls_choice ls_default_of(const ls_job_builder *in, const ls_setting *setting, const ls_tower *tower);
ls_status ls_fill_defaults(const ls_job_builder *in);

/* towers.c. Gives a tower its fields, and the job each default that the tower reads. If it
 * `rewrites`, --linear-optimizer-settings comes to hold just what a wide tower reads. */
ls_status ls_fill_tower(const ls_job_builder *in, ls_tower *tower, bool rewrites);
ls_status ls_tower_put(const ls_job_builder *in, const ls_tower *tower, const ls_setting *setting,
                       ls_choice choice);

/* A message that starts with a tower's option. */
#define ls_refuse_tower_option(err, job, tower, setting, ...)                             \
    (ls_error_set(err, LS_INVALID_ARGUMENT, "%s", ""),                                    \
     ls_append_tower_option(err, job, tower, setting), ls_error_append(err, __VA_ARGS__), \
     LS_INVALID_ARGUMENT)

/* Whether the tower's optimizer and schedule read the setting. */
bool ls_tower_reads(const ls_tower *tower, const ls_setting *setting);
extern const char *const ls_decay_names[];

/* schedules.c. Gives the schedules their starts and lengths, once the last step is known. */
ls_status ls_settle_schedules(const ls_job_builder *in);

/* targets.c. Lists `heads`, checked, or else the one head that the other settings describe. */
ls_status ls_list_targets(const ls_job_builder *in);

/* checks.c. The last two refuse what is stated and would be ignored, or could not work. */
ls_status ls_check_linear_settings(const ls_job *job, ls_error *err);
ls_status ls_check_length(const ls_job_builder *in);
ls_status ls_check_optimizers(const ls_job *job, ls_error *err);
ls_status ls_check_effects(const ls_job *job, ls_error *err);

#endif
