/* Sets what is stated against the job that a checkpoint's description holds. */
#include <stdlib.h>

#include "data/columns/features.h"
#include "job/resolve/builder.h"

/* As it would be typed, if it is a number or a list of numbers. */
static void append_value(ls_error *err, const json_t *value)
{
    const bool numbers = json_is_number(json_array_get(value, 0));
    for (size_t i = 0; i < (numbers ? json_array_size(value) : 1); i++) {
        char *text = value ? ls_job_spell_value(numbers ? json_array_get(value, i) : value) : NULL;
        ls_error_append(err, "%s%.199s", i > 0 ? "," : "", text ? text : "not given");
        free(text);
    }
}

static bool is_subset(const json_t *part, const json_t *whole)
{
    for (size_t i = 0; i < json_array_size(part); i++)
        if (!ls_is_listed(whole, json_string_value(json_array_get(part, i)))) return false;
    return true;
}

/* As job.json does. What the columns were inferred by then no longer matters. */
static bool spells_out_columns(const json_t *values, const json_t *stored)
{
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const char *name = ls_tower_settings[tower];
        const json_t *now = json_object_get(values, name),
                     *fitted = json_object_get(json_object_get(stored, "columns"), name);
        if ((now || fitted) && !json_equal(now, fitted)) return false;
    }
    return true;
}

/* Leaves "OPTION was A and is now B" as the error. A job that is older than a setting ran as its
 * default does. */
static bool differs(const ls_job_builder *in, const json_t *values, const ls_setting *setting)
{
    const json_t *before = ls_job_value(in->old, setting),
                 *now = json_object_get(values, setting->name);
    const bool of_columns =
        setting == LS_SETTING(data.columns[LS_DEEP]) ||
        setting == LS_SETTING(data.columns[LS_WIDE]) || setting == LS_SETTING(data.embedding_dim) ||
        setting == LS_SETTING(data.max_vocabulary) || setting == LS_SETTING(data.numeric_encoding);
    const bool same = setting->column_set ? is_subset(before, now) && is_subset(now, before)
                                          : before == now || json_equal(before, now);
    if (same || (of_columns && spells_out_columns(values, in->inputs->stored))) return false;
    ls_error_set(in->err, LS_CONFLICT, "--%s was ", setting->name);
    append_value(in->err, before);
    ls_error_append(in->err, " and is now ");
    append_value(in->err, now);
    return true;
}

/* These go with the length, which each run that continues a model gives for itself. */
static bool is_inherited(const ls_setting *setting)
{
    return setting != LS_SETTING(validation.share) && setting != LS_SETTING(validation.holdout) &&
           setting != LS_SETTING(validation.per_epoch) && setting != LS_SETTING(validation.folds);
}

ls_status ls_check_agreement(const ls_job_builder *in)
{
    const json_t *stored = in->inputs->stored;
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        const bool named = ls_job_stated(in->job, each) ||
                           ls_is_listed(json_object_get(stored, "given"), each->name) ||
                           (ls_was_continued(stored) && is_inherited(each));
        if (!each->defines_job || !named || !differs(in, in->job->values, each)) continue;
        if (in->inputs->directory)
            ls_error_prefix(in->err, "{file:%s} holds another job", in->inputs->directory);
        ls_error_append(
            in->err,
            "; repeat that run's options to resume it, or use a new --model-dir or --overwrite");
        return LS_CONFLICT;
    }
    return LS_OK;
}

static ls_status adopt(const ls_job_builder *in, const ls_setting *setting)
{
    return ls_job_put(in, setting,
                      ls_choice_of(ls_job_stated(in->old, setting), LS_FROM_CHECKPOINT));
}

ls_status ls_adopt_stored(const ls_job_builder *in)
{
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        /* These describe the files in hand, or shape only metrics. */
        const bool callers = each == LS_SETTING(data.names) ||
                             each == LS_SETTING(data.date_order) ||
                             each == LS_SETTING(head.thresholds) || each == LS_SETTING(data.query);
        if (each->defines_job && !(callers && ls_job_stated(in->job, each)))
            LS_TRY(adopt(in, each));
    }
    return LS_OK;
}

/* A linear model's one optimizer has two spellings for each setting. It is left with the plain
 * ones, so that a new value replaces the old however each was spelled. Of a wide tower's settings,
 * only those that are named change. */
static ls_status inherit_linear_tower(const ls_job_builder *in)
{
    const ls_job *job = in->job, *old = in->old;
    const ls_tower *tower = &old->towers[old->tower_count - 1];
    const ls_setting *others = LS_SETTING(linear_optimizer_settings),
                     *rate = LS_SETTING(towers[1].optimizer.learning_rate);
    const ls_origin others_origin = ls_job_origin(job, others);
    LS_TRY(tower->plain ? ls_job_put(in, others, ls_choice_of(NULL, LS_FROM_DEFAULT))
                        : adopt(in, others));
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        if (!each->of_tower || each == LS_SETTING(towers[0].name)) continue;
        const ls_setting *spelling = ls_tower_spelling(job->stated, tower, each);
        json_t *now = ls_tower_value(job->stated, tower, each);
        if (!now && !tower->plain) continue;
        const ls_choice choice =
            now ? ls_choice_of(now,
                               spelling == others ? others_origin : ls_job_origin(job, spelling))
                : ls_choice_of(ls_tower_value(old->stated, tower, each), LS_FROM_CHECKPOINT);
        LS_TRY(tower->plain ? ls_job_put(in, each, choice) : ls_tower_put(in, tower, each, choice));
    }
    return tower->plain ? ls_job_put(in, rate, ls_choice_of(NULL, LS_FROM_DEFAULT)) : LS_OK;
}

ls_status ls_inherit_stored(const ls_job_builder *in)
{
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        const bool stated = ls_job_stated(in->job, each);
        if (!each->defines_job || !is_inherited(each) || (stated && each->may_change)) continue;
        if (stated && differs(in, in->job->stated, each)) {
            ls_error_prefix(in->err, "this job cannot continue that model");
            ls_error_append(in->err, "; leave it out, or take only the weights with --warm-start");
            return LS_CONFLICT;
        }
        LS_TRY(adopt(in, each));
    }
    return in->old->data.has_tower[LS_WIDE] ? inherit_linear_tower(in) : LS_OK;
}
