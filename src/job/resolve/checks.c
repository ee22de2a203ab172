/* Refuses settings that contradict each other, would be ignored, or could not work. */
#include "data/columns/sides.h"
#include "job/resolve/builder.h"

static ls_status check_linear_setting(const char *name, const json_t *value, ls_error *err)
{
    const ls_setting *setting = ls_setting_named(name);
    if (setting == LS_SETTING(clip_norm) || setting == LS_SETTING(average_weights))
        return ls_refuse(err, "'%s' covers the whole model; give it as --%s", name, name);
    if (setting && setting->of_tower) {
        const ls_setting *own = ls_setting_at(setting->offset + sizeof(ls_tower));
        return own ? ls_refuse(err, "give '%s' as --%s", name, own->name)
                   : ls_setting_check(setting, value, err);
    }
    const char *names[LS_MOST_SETTINGS];
    size_t count = 0;
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (each->of_tower) names[count++] = each->name;
    ls_error_set(err, LS_INVALID_ARGUMENT, "'%.60s' is not a setting of an optimizer", name);
    ls_suggest_nearest(err, name, names, count);
    return LS_INVALID_ARGUMENT;
}

ls_status ls_check_linear_settings(const ls_job *job, ls_error *err)
{
    json_t *all = job->linear_optimizer_settings;
    for (void *each = json_object_iter(all); each; each = json_object_iter_next(all, each)) {
        const ls_status status =
            check_linear_setting(json_object_iter_key(each), json_object_iter_value(each), err);
        if (status != LS_OK) ls_error_prefix(err, "--linear-optimizer-settings");
        LS_TRY(status);
    }
    return LS_OK;
}

static ls_status check_part(const ls_job *job, const ls_setting *setting, bool has_columns,
                            ls_error *err)
{
    if (setting->infers_columns && has_columns)
        return ls_refuse(err, "--%s has no effect on feature columns, which are used as given",
                         setting->name);
    if ((setting->part & ~job->canned->parts) == 0) return LS_OK;
    return ls_refuse(err, "--%s has no effect on --model %s", setting->name, job->model_name);
}

/* Whether the wide tower's schedule is among the values, and takes the plain length. */
static bool shares_length(const ls_job *job, const json_t *values)
{
    const ls_tower *wide = &job->towers[1];
    return job->tower_count == 2 && wide->optimizer.schedule.decay != LS_NO_DECAY &&
           ls_tower_value(values, wide, LS_TERM(schedule.decay)) &&
           !ls_tower_value(values, wide, LS_TERM(schedule.decay_steps));
}

static ls_status check_read(const ls_job *job, const json_t *values, const ls_tower *tower,
                            const ls_setting *setting, ls_error *err)
{
    const ls_schedule schedule = tower->optimizer.schedule;
    if (setting == LS_TERM(schedule.start) && !ls_schedule_varies(schedule))
        return ls_refuse_tower_option(err, job, tower, setting,
                                      " has no effect without a schedule or a warm-up");
    if (ls_tower_reads(tower, setting) ||
        (tower->plain && setting == LS_TERM(schedule.decay_steps) && shares_length(job, values)))
        return LS_OK;
    const char *readers = setting->optimizers ? setting->optimizers : setting->schedules;
    (void)ls_refuse_tower_option(err, job, tower, setting,
                                 " has no effect on %s%s; leave it out, or give ",
                                 setting->optimizers ? tower->name : ls_decay_names[schedule.decay],
                                 setting->optimizers ? "" : " rates");
    if (setting->optimizers || tower->plain)
        ls_append_tower_option(err, job, tower,
                               setting->optimizers ? LS_SETTING(towers[0].name)
                                                   : LS_TERM(schedule.decay));
    else
        ls_error_append(err, "it the schedule");
    ls_error_append(err, " %.*s", (int)strcspn(readers, " "), readers);
    return LS_INVALID_ARGUMENT;
}

bool ls_job_needs(const ls_job *job, const ls_setting *setting, bool has_columns)
{
    return check_part(job, setting, has_columns, NULL) == LS_OK &&
           (!setting->of_tower ||
            check_read(job, job->values, job->towers, setting, NULL) == LS_OK);
}

static ls_status check_tower(const ls_job *job, const ls_tower *tower, ls_error *err)
{
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        if (!each->of_tower || !ls_tower_value(job->stated, tower, each)) continue;
        if (tower->plain && ls_job_stated(job, each) &&
            ls_tower_spelling(job->stated, tower, each) != each) {
            (void)ls_refuse(err, "a linear model has one optimizer; give --%s or ", each->name);
            ls_append_tower_option(err, job, tower, each);
            ls_error_append(err, ", not both");
            return LS_INVALID_ARGUMENT;
        }
        LS_TRY(check_read(job, job->stated, tower, each, err));
    }
    const double least = 1e-30;
    const ls_optimizer *optimizer = &tower->optimizer;
    if (optimizer->rule == LS_FTRL && optimizer->learning_rate < least)
        return ls_refuse(err, "ftrl divides by --%s, so it must be at least 1e-30",
                         ls_tower_spelling(job->stated, tower, LS_TERM(learning_rate))->name);
    if (optimizer->epsilon >= least ||
        (optimizer->rule == LS_ADAGRAD && optimizer->initial_accumulator >= least))
        return LS_OK;
    return ls_refuse_tower_option(err, job, tower, LS_TERM(epsilon),
                                  " must be at least 1e-30, or a gradient of 0 would be divided by "
                                  "0; only adagrad with an initial accumulator above 0 can do "
                                  "without it");
}

ls_status ls_check_optimizers(const ls_job *job, ls_error *err)
{
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (ls_job_stated(job, each) && strcmp(each->group, "optimizer") == 0)
            LS_TRY(check_part(job, each, false, err));
    for (size_t i = job->tower_count; i-- > 0;)
        LS_TRY(check_tower(job, &job->towers[i], err));
    return LS_OK;
}

static ls_status check_sides(const ls_job *job, ls_error *err)
{
    const ls_data_options *data = &job->data;
    for (size_t side = 0; side < LS_SIDE_COUNT; side++) {
        if (json_array_size(data->sides[side]) == 0)
            return ls_refuse(err, "--model %s needs --%s, the columns that describe %s %s",
                             job->model_name, ls_side_names[side].columns,
                             side == LS_USER_SIDE ? "a" : "an", ls_side_names[side].word);
        if (json_array_size(data->side_keys[side]) == 0)
            return ls_refuse(err, "--%s must list at least one column", ls_side_names[side].key);
    }
    for (size_t i = 0; i < json_array_size(data->sides[LS_USER_SIDE]); i++) {
        const char *name = json_string_value(json_array_get(data->sides[LS_USER_SIDE], i));
        if (ls_is_listed(data->sides[LS_ITEM_SIDE], name))
            return ls_refuse(
                err, "column '{column:%s}' is given to both --user-columns and --item-columns",
                name);
    }
    if (!ls_cross_validates(job)) return LS_OK;
    return ls_refuse(err, "--model %s gives each user one vector, so it takes no --folds",
                     job->model_name);
}

ls_status ls_check_effects(const ls_job *job, ls_error *err)
{
    const bool deep = ls_job_stated(job, LS_SETTING(data.columns[LS_DEEP])),
               wide = ls_job_stated(job, LS_SETTING(data.columns[LS_WIDE]));
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (ls_job_stated(job, each)) LS_TRY(check_part(job, each, deep || wide, err));
    if (ls_job_stated(job, LS_SETTING(data.history_length)) && !job->data.histories)
        return ls_refuse(err, "--history-length has no effect without --history");
    if (job->canned->parts & LS_SIDES) LS_TRY(check_sides(job, err));
    if (job->tower_count == 2 && deep != wide)
        return ls_refuse(err,
                         "--model %s takes both --dnn-columns and --linear-columns, or neither",
                         job->model_name);
    return ls_check_optimizers(job, err);
}

ls_status ls_check_length(const ls_job_builder *in)
{
    const ls_job *job = in->job;
    const bool holds_out = job->validation.share > 0 || ls_cross_validates(job),
               validated = in->inputs->validated;
    if (in->inputs->streamed &&
        (job->run.epochs || job->validation.patience || validated || holds_out))
        return ls_refuse(in->err,
                         "an input_fn has no epochs, so it takes neither epochs, validation, folds "
                         "nor patience; give steps, or let it end");
    if (ls_cross_validates(job) && validated)
        return ls_refuse(in->err, "folds validate on the training rows, so they take no validation "
                                  "data; leave it out, or give --folds 1");
    if (holds_out && validated)
        return ls_fail(in->err,
                       in->old && !ls_takes_new_rows(in->inputs->stored) ? LS_CONFLICT
                                                                         : LS_INVALID_ARGUMENT,
                       "this job holds out validation rows, so it takes no validation data");
    if (in->inputs->streamed || holds_out || validated) return LS_OK;
    if (job->validation.patience || job->validation.per_epoch)
        return ls_refuse(in->err, "--%s needs validation rows, and this job trains on every row",
                         job->validation.patience ? "patience" : "validations_per_epoch");
    if (job->run.epochs || job->run.steps) return LS_OK;
    return ls_refuse(in->err,
                     "without --validation nothing says when to stop; give --epochs or --steps");
}

ls_status ls_warm_start_pattern(const ls_job *job, regex_t *pattern, ls_error *err)
{
    const char *text = job->start.warm_start_variables;
    const int code = regcomp(pattern, text ? text : ".*", REG_EXTENDED);
    if (code == 0) return LS_OK;
    if (code == REG_ESPACE) return ls_fail_memory(err);
    char cause[100];
    (void)regerror(code, pattern, cause, sizeof cause);
    return ls_refuse(err, "--warm-start-variables '%s' is not an extended regular expression: %s",
                     text, cause);
}

static ls_status check_warm_start(const ls_job *job, ls_error *err)
{
    json_t *renames = job->start.warm_start_renames;
    if (!job->start.warm_start && (job->start.warm_start_variables || renames))
        return ls_refuse(err, "--warm-start-%s needs --warm-start MODEL",
                         job->start.warm_start_variables ? "variables" : "renames");
    for (void *each = json_object_iter(renames); each; each = json_object_iter_next(renames, each))
        if (!json_is_string(json_object_iter_value(each)))
            return ls_refuse(err, "--warm-start-renames must give '%s' its old name, as text",
                             json_object_iter_key(each));
    if (!job->start.warm_start_variables) return LS_OK;
    regex_t pattern;
    LS_TRY(ls_warm_start_pattern(job, &pattern, err));
    regfree(&pattern);
    return LS_OK;
}

ls_status ls_job_check(const ls_job *job, ls_error *err)
{
    if (job->run.epochs && job->run.steps)
        return ls_refuse(err, "give --epochs or --steps, not both");
    if (ls_cross_validates(job) && job->validation.share > 0)
        return ls_refuse(err, "give --folds or --validation, not both");
    if (job->start.continue_from && job->start.warm_start)
        return ls_refuse(err, "give --continue-from or --warm-start, not both");
    LS_TRY(check_warm_start(job, err));
    /* What has an effect then depends on the old model. */
    return job->start.continue_from ? LS_OK : ls_check_effects(job, err);
}
