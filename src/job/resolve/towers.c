/* Gives each tower its optimizer. The table has one row for each option of an optimizer, and a wide
 * tower's value is under a linear_ setting of its own, or else in --linear-optimizer-settings. */
#include "job/resolve/builder.h"

#define OTHERS LS_SETTING(linear_optimizer_settings)

const char *const ls_decay_names[] = {"constant", "cosine", "exponential"};

static json_t *value_under(const json_t *values, const ls_setting *spelling,
                           const ls_setting *setting)
{
    json_t *value = json_object_get(values, spelling->name);
    return spelling->type == LS_SETTING_JSON_OBJECT ? json_object_get(value, setting->name) : value;
}

const ls_setting *ls_tower_spelling(const json_t *values, const ls_tower *tower,
                                    const ls_setting *setting)
{
    if (!tower->linear) return setting;
    const ls_setting *linear = ls_setting_at(setting->offset + sizeof *tower);
    if (!linear) linear = OTHERS;
    return !tower->plain || value_under(values, linear, setting) ? linear : setting;
}

json_t *ls_tower_value(const json_t *values, const ls_tower *tower, const ls_setting *setting)
{
    return value_under(values, ls_tower_spelling(values, tower, setting), setting);
}

void ls_append_tower_option(ls_error *err, const ls_job *job, const ls_tower *tower,
                            const ls_setting *setting)
{
    const ls_setting *spelling = ls_tower_spelling(job->stated, tower, setting);
    if (spelling == OTHERS) ls_error_append(err, "%s in ", setting->name);
    ls_error_append(err, "--%s", spelling->name);
}

bool ls_tower_reads(const ls_tower *tower, const ls_setting *setting)
{
    if (setting->optimizers) return ls_place_of_word(setting->optimizers, tower->name) >= 0;
    return !setting->schedules ||
           ls_place_of_word(setting->schedules, ls_decay_names[tower->optimizer.schedule.decay]) >=
               0;
}

ls_status ls_tower_put(const ls_job_builder *in, const ls_tower *tower, const ls_setting *setting,
                       ls_choice choice)
{
    const ls_setting *spelling = ls_tower_spelling(in->job->values, tower, setting);
    if (spelling != OTHERS) return ls_job_put(in, spelling, choice);
    const bool removes = json_is_null(choice.value);
    if (!removes) LS_TRY(ls_setting_accept(setting, &choice.value, in->err));
    /* The object may be the user's, or a checkpoint's. */
    json_t *old = in->job->linear_optimizer_settings;
    json_t *others = old ? json_deep_copy(old) : json_object();
    if (removes)
        (void)json_object_del(others, setting->name);
    else
        others = ls_json_put(others, setting->name, choice.value);
    return ls_job_put(in, OTHERS,
                      (ls_choice){others, old ? ls_job_origin(in->job, OTHERS) : choice.origin});
}

static ls_rule rule_of(const ls_tower *tower)
{
    const bool momentum = tower->optimizer.momentum > 0;
    if (strcmp(tower->name, "sgd") == 0) return LS_SGD;
    if (strcmp(tower->name, "adagrad") == 0) return LS_ADAGRAD;
    if (strcmp(tower->name, "ftrl") == 0) return LS_FTRL;
    if (strcmp(tower->name, "momentum") == 0) return tower->nesterov ? LS_NESTEROV : LS_MOMENTUM;
    if (strcmp(tower->name, "rmsprop") != 0) return tower->amsgrad ? LS_AMSGRAD : LS_ADAM;
    if (tower->centered) return momentum ? LS_CENTERED_RMSPROP_MOMENTUM : LS_CENTERED_RMSPROP;
    return momentum ? LS_RMSPROP_MOMENTUM : LS_RMSPROP;
}

/* A field gets its default even if it is not read, but the job stores only what is. */
static ls_status fill_setting(const ls_job_builder *in, ls_tower *tower, const ls_setting *setting,
                              bool rewrites)
{
    const bool reads = ls_tower_reads(tower, setting),
               in_others = !tower->plain && ls_tower_spelling(NULL, tower, setting) == OTHERS;
    json_t *own = ls_tower_value(in->job->values, tower, setting),
           *imported =
               json_object_get(in->inputs->imported_optimizers[tower->linear], setting->name);
    const ls_choice choice = own                 ? ls_choice_of(own, LS_FROM_RULE)
                             : imported && reads ? ls_choice_of(imported, LS_IMPOSED)
                                                 : ls_default_of(in, setting, tower);
    if (!choice.value) return ls_fail_memory(in->err);
    ls_fill_field((char *)tower + (setting->offset - offsetof(ls_job, towers)), setting, choice);
    /* Taking a member out and putting it back brings the object into the table's order. */
    ls_status status = in_others && rewrites && own
                           ? ls_tower_put(in, tower, setting, ls_choice_of(NULL, LS_FROM_RULE))
                           : LS_OK;
    if (status == LS_OK && reads && (in_others ? rewrites : !own) && !json_is_null(choice.value))
        status = ls_tower_put(in, tower, setting, ls_choice_of(choice.value, choice.origin));
    json_decref(choice.value);
    return status;
}

ls_status ls_fill_tower(const ls_job_builder *in, ls_tower *tower, bool rewrites)
{
    const ls_job *job = in->job;
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (each->of_tower) LS_TRY(fill_setting(in, tower, each, rewrites));
    ls_optimizer *optimizer = &tower->optimizer;
    /* The run's length is stored once, for both towers. */
    if (optimizer->schedule.decay_steps == 0)
        optimizer->schedule.decay_steps = job->towers[0].optimizer.schedule.decay_steps;
    optimizer->rule = rule_of(tower);
    optimizer->clip_norm = job->clip_norm;
    optimizer->every_row = job->data.compat;
    /* A custom loop may read and replace the gradients. An average is a second value behind the one
     * that it reads, so it is by request. */
    optimizer->stores_gradients = in->inputs->use == LS_FOR_CUSTOM_LOOP;
    optimizer->averages = job->average_weights && (!optimizer->stores_gradients ||
                                                   ls_job_stated(job, LS_SETTING(average_weights)));
    return LS_OK;
}
