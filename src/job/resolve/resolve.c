#include <stdlib.h>

#include "base/math/float_mode.h"
#include "job/resolve/builder.h"
#include "settings/settings.h"

void ls_fill_field(void *field, const ls_setting *setting, ls_choice choice)
{
    json_t *value = json_is_null(choice.value) ? NULL : choice.value;
    const char *text = json_string_value(value);
    const json_int_t number = json_is_true(value) ? 1 : json_integer_value(value);
    const int place = text ? ls_place_of_word(setting->value ? setting->value : "", text) : -1;
    switch (setting->storage) {
    case LS_AS_BOOL: *(bool *)field = text ? place > 0 || !setting->fallback : number != 0; break;
    case LS_AS_ENUM:
        *(unsigned *)field = place < 0 ? 0 : (unsigned)place + !setting->fallback;
        break;
    case LS_AS_COUNT: *(uint64_t *)field = (uint64_t)number; break;
    case LS_AS_OPTIONAL:
        *(ls_optional *)field =
            (ls_optional){.given = value && choice.origin != LS_FROM_DEFAULT, .value = number};
        break;
    case LS_AS_REAL: *(double *)field = json_number_value(value); break;
    case LS_AS_TEXT: *(const char **)field = text; break;
    case LS_AS_JSON: memcpy(field, (const void *)&value, sizeof(json_t *)); break;
    }
}

ls_status ls_job_put(const ls_job_builder *in, const ls_setting *setting, ls_choice choice)
{
    ls_job *job = in->job;
    if (json_is_null(choice.value)) {
        (void)json_object_del(job->values, setting->name);
        choice.origin = LS_FROM_DEFAULT;
    } else {
        LS_TRY(ls_setting_accept(setting, &choice.value, in->err));
        if (json_object_set_new(job->values, setting->name, choice.value) != 0)
            return ls_fail_memory(in->err);
    }
    job->origins[setting - ls_all_settings] = choice.origin;
    ls_fill_field((char *)job + setting->offset, setting, choice);
    return LS_OK;
}

static ls_status state(const ls_job_builder *in, json_t *values, ls_origin origin)
{
    for (void *each = json_object_iter(values); each; each = json_object_iter_next(values, each)) {
        const ls_setting *setting = NULL;
        LS_TRY(ls_setting_find(json_object_iter_key(each), &setting, in->err));
        const bool in_file =
            origin == LS_FROM_USER && ls_settings_file(in->inputs->settings, setting->name);
        LS_TRY(ls_job_put(
            in, setting,
            ls_choice_of(json_object_iter_value(each), in_file ? LS_FROM_JOB_FILE : origin)));
    }
    return LS_OK;
}

/* Each source fills what those before it left open: what is stated, what is stored, the defaults.
 * The builder's job is to be destroyed after a failure too. */
static ls_status compose(ls_job_builder *in, ls_status (*take_stored)(const ls_job_builder *))
{
    ls_job *job = in->job = calloc(1, sizeof *job);
    if (!job || !(job->values = json_object())) return ls_fail_memory(in->err);
    LS_TRY(state(in, ls_settings_given(in->inputs->settings), LS_FROM_USER));
    LS_TRY(state(in, in->inputs->imposed, LS_IMPOSED));
    if (!(job->stated = json_object()) || json_object_update(job->stated, job->values) != 0)
        return ls_fail_memory(in->err);
    LS_TRY(ls_check_linear_settings(job, in->err));
    if (take_stored) LS_TRY(take_stored(in));
    LS_TRY(ls_fill_defaults(in));
    const bool rewrites = in->inputs->use == LS_FOR_TRAINING && take_stored != ls_adopt_stored;
    for (size_t i = 0; i < job->tower_count; i++)
        LS_TRY(ls_fill_tower(in, &job->towers[i], rewrites));
    return take_stored == ls_inherit_stored ? ls_check_effects(job, in->err) : LS_OK;
}

static ls_status read_stored(const json_t *stored, const ls_job **out, ls_error *err)
{
    ls_job_builder in = {.inputs = &(ls_job_inputs){.imposed = json_object_get(stored, "settings")},
                         .err = err};
    const ls_status status = compose(&in, NULL);
    *out = in.job;
    if (status != LS_INVALID_ARGUMENT) return status;
    const char *release = ls_json_text(stored, "release");
    ls_error_prefix(err, "this model needs the release that wrote it, %.20s, or a later one",
                    release ? release : "unknown");
    if (err) err->status = LS_UNSUPPORTED;
    return LS_UNSUPPORTED;
}

/* Compares the stored job with the one that these settings would have begun. */
static ls_status check_resumable(ls_job_builder trial)
{
    ls_status status =
        compose(&trial, ls_was_continued(trial.inputs->stored) ? ls_inherit_stored : NULL);
    if (status == LS_OK) status = ls_check_agreement(&trial);
    ls_job_destroy(trial.job);
    return status;
}

/* They are stored, so that a later run that spells them out is the same job, and later files with
 * no header are read by the same names. */
static ls_status take_facts(const ls_job_builder *in, const ls_data_facts *facts)
{
    const ls_job *job = in->job;
    if (facts->task && !job->head.task)
        LS_TRY(ls_job_put(in, LS_SETTING(head.task),
                          (ls_choice){json_string(facts->task), LS_FROM_DATA}));
    if (facts->label && !job->head.label)
        LS_TRY(ls_job_put(in, LS_SETTING(head.label),
                          (ls_choice){json_string(facts->label), LS_FROM_DATA}));
    if (facts->names && !json_equal(facts->names, job->data.names))
        LS_TRY(ls_job_put(in, LS_SETTING(data.names), ls_choice_of(facts->names, LS_FROM_DATA)));
    if (!facts->holdout) return LS_OK;
    return ls_job_put(in, LS_SETTING(validation.holdout),
                      ls_choice_of(facts->holdout, LS_FROM_DATA));
}

static uint64_t last_step_of(const ls_job *job, const ls_job_inputs *inputs)
{
    if (job->run.steps > 0) return inputs->first_step + job->run.steps;
    if (job->run.epochs == 0 || !inputs->facts) return UINT64_MAX;
    const ls_row_order order = ls_job_row_order(job, inputs->facts->training_rows);
    return inputs->first_step + job->run.epochs * ls_epoch_steps(&order);
}

static ls_status resolve(ls_job_builder *in)
{
    const ls_job_inputs *inputs = in->inputs;
    const bool trains = inputs->use == LS_FOR_TRAINING, loops = inputs->use == LS_FOR_CUSTOM_LOOP,
               continues = trains && ls_takes_new_rows(inputs->stored);
    LS_TRY(ls_settings_check(inputs->settings, in->err));
    if (inputs->stored) LS_TRY(read_stored(inputs->stored, &in->old, in->err));
    if (in->old && trains && !continues) LS_TRY(check_resumable(*in));
    LS_TRY(compose(in, continues ? ls_inherit_stored : in->old ? ls_adopt_stored : NULL));
    if (inputs->facts) LS_TRY(take_facts(in, inputs->facts));
    if (trains) LS_TRY(ls_check_length(in));
    if (loops) LS_TRY(ls_check_optimizers(in->job, in->err));

    ls_job *job = in->job;
    job->run.last_step = last_step_of(job, inputs);
    job->data.budget.threads = job->placement.threads;
    job->model.histories = ls_report_view(job->data.histories);
    job->model.history_length = job->data.history_length;
    job->model.batch_norm_rate = job->data.compat ? 0.001F : 0;
    if (inputs->facts || loops) LS_TRY(ls_settle_schedules(in));
    /* Part of the heads may then be in a model that is not open yet. */
    return job->start.continue_from && !in->old ? LS_OK : ls_list_targets(in);
}

ls_status ls_job_resolve(const ls_job_inputs *inputs, const ls_job **out, ls_error *err)
{
    ls_job_builder in = {.inputs = inputs, .err = err};
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status = resolve(&in);
    ls_float_mode_leave(&callers);
    ls_job_destroy(in.old);
    if (status != LS_OK) ls_job_destroy(in.job);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see a const pointer freed
    *out = status == LS_OK ? in.job : NULL;
    return status;
}

ls_status ls_settings_values(const ls_settings *settings, const char *command, ls_report **out,
                             ls_error *err)
{
    if (out) *out = NULL;
    if (!command) return ls_fail_null(err, "the command");
    const ls_job *job = NULL;
    LS_TRY(ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err));
    json_t *values = json_object();
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (ls_setting_serves(each, command) && ls_job_value(job, each))
            values = ls_json_put(values, each->name, json_incref(ls_job_value(job, each)));
    ls_job_destroy(job);
    return ls_report_give(values, out, err);
}
