#include "job/stored_job.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/numbers.h"
#include "base/text/text.h"
#include "data/columns/features.h"
#include "job/job.h"

char *ls_job_spell_value(const json_t *value)
{
    for (size_t digits = 15; digits <= 17; digits++) {
        char *spelled = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_t *again = spelled ? json_loads(spelled, JSON_DECODE_ANY, NULL) : NULL;
        const bool exact = json_equal(again, value);
        json_decref(again);
        if (exact) return spelled;
        free(spelled);
    }
    return NULL;
}

typedef struct value_text {
    char text[200];
} value_text;

static value_text spell(const json_t *value)
{
    value_text spelled = {"not given"};
    if (json_is_real(value)) {
        ls_format_number(json_real_value(value), spelled.text);
    } else if (value) {
        char *text = ls_job_spell_value(value);
        (void)snprintf(spelled.text, sizeof spelled.text, "%s", text ? text : "given");
        free(text);
    }
    return spelled;
}

static bool lists(const json_t *list, const char *name)
{
    for (size_t i = 0; name && i < json_array_size(list); i++) {
        const char *each = json_string_value(json_array_get(list, i));
        if (each && strcmp(each, name) == 0) return true;
    }
    return false;
}

static bool is_subset(const json_t *part, const json_t *whole)
{
    for (size_t i = 0; i < json_array_size(part); i++)
        if (!lists(whole, json_string_value(json_array_get(part, i)))) return false;
    return true;
}

static bool agree(const ls_setting *setting, const json_t *before, const json_t *now)
{
    if (ls_setting_is_column_set(setting)) return is_subset(before, now) && is_subset(now, before);
    return before == now || json_equal(before, now);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

/* As a resolved job does. What the columns were inferred by then no longer matters. */
static bool spells_out_columns(const ls_settings *given, const json_t *stored)
{
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const json_t *now = ls_settings_value(given, ls_tower_settings[tower]),
                     *fitted = json_object_get(json_object_get(stored, "columns"),
                                               ls_tower_settings[tower]);
        if ((now || fitted) && !json_equal(now, fitted)) return false;
    }
    return true;
}

/* Leaves "OPTION was A and is now B" in `err`. */
static bool differs(const ls_setting *setting, const ls_settings *job, const json_t *stored,
                    ls_error *err)
{
    static const char *const of_columns[] = {"dnn_columns", "linear_columns", "embedding_dim",
                                             "numeric_encoding"};
    const json_t *before = json_object_get(json_object_get(stored, "settings"), setting->name);
    /* A job that is older than a setting ran as its default does. */
    if (!before) before = ls_settings_default(job, setting->name);
    const json_t *now = ls_settings_value(job, setting->name);
    if (agree(setting, before, now) || (is_among(setting->name, of_columns, LS_COUNT(of_columns)) &&
                                        spells_out_columns(job, stored)))
        return false;
    ls_error_set(err, LS_CONFLICT, "--%s was %s and is now %s", setting->name, spell(before).text,
                 spell(now).text);
    return true;
}

ls_status ls_job_check_agreement(const ls_settings *given, const ls_settings *job,
                                 const json_t *stored, ls_error *err)
{
    for (size_t i = 0; ls_setting_at(i); i++) {
        const ls_setting *setting = ls_setting_at(i);
        /* A continued job takes all that was not given from the stored one, so all can be compared.
         */
        const bool inherited = ls_was_continued(stored) &&
                               strcmp(setting->name, "validation") != 0 &&
                               strcmp(setting->name, "holdout") != 0;
        const bool named = inherited || ls_settings_given(given, setting->name) ||
                           lists(json_object_get(stored, "given"), setting->name);
        if (!setting->defines_job || !named || !differs(setting, job, stored, err)) continue;
        ls_error_prefix(err, "%s holds another job", ls_settings_text(given, "model_dir"));
        ls_error_append(
            err,
            "; repeat that run's options to resume it, or use a new --model-dir or --overwrite");
        return LS_CONFLICT;
    }
    return LS_OK;
}

/* Keeps the value only if the checks accept it beside the others. */
static ls_status offer(ls_settings *settings, const char *name, json_t *value, ls_error *err)
{
    if (!value || ls_settings_given(settings, name)) return LS_OK;
    ls_settings_set_json(settings, name, value);
    LS_TRY(ls_settings_check(settings, err));
    const ls_status status = ls_job_check_effects(settings, err);
    if (status != LS_INVALID_ARGUMENT) return status;
    ls_settings_set_json(settings, name, NULL);
    return LS_OK;
}

ls_status ls_job_keep_effective(const json_t *values, ls_settings *settings, ls_error *err)
{
    static const char *const basic[] = {"model", "compat", "dnn_columns", "linear_columns"};
    for (size_t i = 0; i < LS_COUNT(basic); i++)
        if (!ls_settings_given(settings, basic[i]))
            ls_settings_set_json(settings, basic[i], json_object_get(values, basic[i]));
    /* Choices go first, as they decide which of the others count. One may wait for a number, as a
     * schedule does for its length, so it all goes round twice. */
    for (int pass = 0; pass < 4; pass++) {
        for (size_t i = 0; ls_setting_at(i); i++) {
            const ls_setting *setting = ls_setting_at(i);
            if ((setting->type == LS_SETTING_CHOICE) == (pass % 2 == 0))
                LS_TRY(offer(settings, setting->name, json_object_get(values, setting->name), err));
        }
    }
    return ls_settings_check(settings, err);
}

/* Whether a continued run may have another value: it shapes no variable and no fitted column. */
static bool may_change(const ls_setting *setting)
{
    static const char *const of_model[] = {"date_order", "dropout",    "loss_reduction",
                                           "missing",    "thresholds", "weight_unit"};
    static const char *const of_state[] = {"optimizer", "linear_optimizer", "average_weights",
                                           "amsgrad", "centered"};
    if (strcmp(setting->group, "optimizer") == 0)
        return !is_among(setting->name, of_state, LS_COUNT(of_state));
    return strcmp(setting->group, "run") == 0 ||
           is_among(setting->name, of_model, LS_COUNT(of_model));
}

/* Checks what was given beside the old model's choices, as if the user had repeated those. */
static ls_status check_in_context(const ls_settings *given, const json_t *stored, ls_error *err)
{
    ls_settings *old = ls_settings_create(), *trial = NULL;
    ls_status status = old ? ls_job_keep_effective(json_object_get(stored, "settings"), old, err)
                           : ls_fail_memory(err);
    if (status == LS_OK) status = ls_settings_copy(given, &trial, err);
    for (size_t i = 0; status == LS_OK && ls_setting_at(i); i++) {
        const char *name = ls_setting_at(i)->name;
        if (ls_setting_at(i)->type == LS_SETTING_CHOICE && ls_settings_given(old, name) &&
            !ls_settings_given(given, name) && strcmp(name, "numeric_encoding") != 0)
            ls_settings_set_json(trial, name, ls_settings_value(old, name));
    }
    if (status == LS_OK) status = ls_settings_check(trial, err);
    if (status == LS_OK) status = ls_job_check_effects(trial, err);
    ls_settings_destroy(old);
    ls_settings_destroy(trial);
    return status;
}

/* A linear model's one optimizer has two spellings for each setting. This leaves the plain ones, so
 * that a new value replaces the old however each was spelled. */
static void spell_plainly(ls_settings *job)
{
    if (!ls_settings_is(job, "model", "linear")) return;
    json_t *others = ls_settings_value(job, "linear_optimizer_settings");
    for (void *each = json_object_iter(others); each; each = json_object_iter_next(others, each))
        ls_settings_set_json(job, json_object_iter_key(each), json_object_iter_value(each));
    if (ls_settings_given(job, "linear_learning_rate"))
        ls_settings_set_json(job, "learning_rate", ls_settings_value(job, "linear_learning_rate"));
    ls_settings_set_json(job, "linear_optimizer_settings", NULL);
    ls_settings_set_json(job, "linear_learning_rate", NULL);
}

/* An object changes only the members that it names. */
static void change(ls_settings *job, const char *name, json_t *value)
{
    json_t *old = ls_settings_value(job, name);
    if (!json_is_object(old)) {
        ls_settings_set_json(job, name, value);
        return;
    }
    json_t *merged = json_copy(old);
    const bool whole = json_object_update(merged, value) == 0;
    ls_settings_take_json(job, name, whole ? json_incref(merged) : NULL);
    json_decref(merged);
}

ls_status ls_job_inherit(const ls_settings *given, const json_t *stored, ls_settings *job,
                         ls_error *err)
{
    LS_TRY(ls_job_adopt(job, stored, err));
    spell_plainly(job);
    /* It goes with the length, which each run gives for itself. */
    ls_settings_set_json(job, "validation", NULL);
    ls_settings_set_json(job, "holdout", NULL);
    for (size_t i = 0; ls_setting_at(i); i++) {
        const ls_setting *setting = ls_setting_at(i);
        if (!setting->defines_job || !ls_settings_given(given, setting->name)) continue;
        if (may_change(setting)) {
            change(job, setting->name, ls_settings_value(given, setting->name));
        } else if (differs(setting, given, stored, err)) {
            ls_error_prefix(err, "this job cannot continue that model");
            ls_error_append(err, "; leave it out, or take only the weights with --warm-start");
            return LS_CONFLICT;
        }
    }
    LS_TRY(check_in_context(given, stored, err));
    spell_plainly(job);
    return ls_settings_check(job, err);
}
