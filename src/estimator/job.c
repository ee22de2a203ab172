#include "estimator/job.h"

#include <stdio.h>

#include "base/numbers.h"
#include "base/text.h"

typedef struct optimizer_defaults {
    const char *name;
    ls_rule rule;
    double learning_rate, compat_learning_rate, weight_decay;
    const char *own_settings[3];
} optimizer_defaults;

static const optimizer_defaults optimizers[] = {
    {"sgd", LS_SGD, 0.05, 0.01, 0, {NULL}},
    {"momentum", LS_MOMENTUM, 0.01, 0.01, 0, {"momentum"}},
    {"adagrad", LS_ADAGRAD, 0.05, 0.001, 0, {"epsilon", "initial_accumulator_value"}},
    {"adam", LS_ADAM, 0.002, 0.001, 0, {"epsilon", "beta_1", "beta_2"}},
    {"adamw", LS_ADAM, 0.002, 0.001, 0.004, {"epsilon", "beta_1", "beta_2"}}};

static const double default_validation = 0.1;
enum { DEFAULT_PATIENCE = 10 };

static const optimizer_defaults *optimizer_of(const ls_settings *settings)
{
    size_t i = 0;
    while (i + 1 < LS_COUNT(optimizers) &&
           !ls_settings_is(settings, "optimizer", optimizers[i].name))
        i++;
    return &optimizers[i];
}

static bool reads(const optimizer_defaults *optimizer, const char *setting)
{
    for (size_t i = 0; i < LS_COUNT(optimizer->own_settings); i++)
        if (optimizer->own_settings[i] && strcmp(optimizer->own_settings[i], setting) == 0)
            return true;
    return false;
}

ls_status ls_job_check(const ls_settings *given, ls_error *err)
{
    if (ls_settings_given(given, "epochs") && ls_settings_given(given, "steps"))
        return ls_fail(err, LS_INVALID_ARGUMENT, "give --epochs or --steps, not both");
    const optimizer_defaults *chosen = optimizer_of(given);
    for (const optimizer_defaults *other = optimizers; other < optimizers + LS_COUNT(optimizers);
         other++) {
        for (size_t i = 0; i < LS_COUNT(other->own_settings) && other->own_settings[i]; i++) {
            const char *setting = other->own_settings[i];
            if (ls_settings_given(given, setting) && !reads(chosen, setting))
                return ls_fail(err, LS_INVALID_ARGUMENT,
                               "%s has no effect on %s; leave it out, or give --optimizer %s",
                               ls_option_for(setting).text, chosen->name, other->name);
        }
    }
    return LS_OK;
}

static bool has_length(const ls_settings *settings)
{
    return ls_settings_given(settings, "epochs") || ls_settings_given(settings, "steps");
}

static void fill(ls_settings *job, const char *name, double value)
{
    if (!ls_settings_given(job, name)) ls_settings_set_float(job, name, value);
}

static void fill_defaults(ls_settings *job, bool has_validation_data)
{
    const optimizer_defaults *optimizer = optimizer_of(job);
    const bool compat = ls_settings_given(job, "compat");
    fill(job, "learning_rate", compat ? optimizer->compat_learning_rate : optimizer->learning_rate);
    fill(job, "weight_decay", optimizer->weight_decay);
    const bool stops_itself = ls_settings_given(job, "patience") || (!has_length(job) && !compat);
    fill(job, "validation", stops_itself && !has_validation_data ? default_validation : 0);
}

typedef struct value_text {
    char text[200];
} value_text;

static value_text spell(const json_t *value)
{
    value_text spelled = {"not given"};
    if (json_is_real(value))
        ls_format_number(json_real_value(value), spelled.text);
    else if (value)
        (void)ls_report_json(ls_report_view(value), spelled.text, sizeof spelled.text);
    return spelled;
}

static bool was_given(const json_t *stored, const char *name)
{
    const json_t *names = json_object_get(stored, "given");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *each = json_string_value(json_array_get(names, i));
        if (each && strcmp(each, name) == 0) return true;
    }
    return false;
}

static ls_status check_agreement(const ls_settings *given, const ls_settings *job,
                                 const json_t *stored, ls_error *err)
{
    for (size_t i = 0; i < ls_settings_count; i++) {
        const char *name = ls_settings_table[i].name;
        if (!ls_settings_table[i].defines_job ||
            !(ls_settings_given(given, name) || was_given(stored, name)))
            continue;
        const json_t *before = json_object_get(json_object_get(stored, "settings"), name);
        const json_t *now = ls_settings_value(job, name);
        if (!json_equal(before, now))
            return ls_fail(err, LS_CONFLICT,
                           "%s holds another job: %s was %s and is now %s; repeat that run's "
                           "options to resume it, or use a new --model-dir",
                           ls_settings_text(given, "model_dir"), ls_option_for(name).text,
                           spell(before).text, spell(now).text);
    }
    return LS_OK;
}

static void adopt(ls_settings *job, const json_t *stored, const char *name)
{
    ls_settings_set_json(job, name, json_object_get(json_object_get(stored, "settings"), name));
}

ls_status ls_job_adopt(ls_settings *job, const json_t *stored, ls_error *err)
{
    for (size_t i = 0; i < ls_settings_count; i++)
        if (ls_settings_table[i].defines_job) adopt(job, stored, ls_settings_table[i].name);
    return ls_settings_check(job, err);
}

static ls_status resolve_length(const ls_settings *given, bool has_validation_data,
                                const json_t *stored, ls_settings *job, ls_error *err)
{
    const bool holds_out = ls_settings_float(job, "validation") > 0;
    if (holds_out && has_validation_data)
        return ls_fail(err, stored ? LS_CONFLICT : LS_INVALID_ARGUMENT,
                       "this job holds out validation rows, so it takes no validation data");
    if (holds_out || has_validation_data) {
        const bool asked = has_validation_data || ls_settings_given(given, "validation");
        if (!ls_settings_given(job, "patience") && (asked || !has_length(job)))
            ls_settings_set_int(job, "patience", DEFAULT_PATIENCE);
        return LS_OK;
    }
    if (ls_settings_given(job, "patience"))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--patience needs validation rows, and this job trains on every row");
    if (!has_length(job) && stored) {
        adopt(job, stored, "epochs");
        adopt(job, stored, "steps");
    }
    if (!has_length(job) && ls_settings_given(job, "compat")) ls_settings_set_int(job, "epochs", 1);
    if (has_length(job)) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "without --validation nothing says when to stop; give --epochs or --steps");
}

ls_status ls_job_resolve(const ls_settings *given, bool has_validation_data, const json_t *stored,
                         ls_settings **job, ls_error *err)
{
    LS_TRY(ls_settings_copy(given, job, err));
    fill_defaults(*job, has_validation_data);
    LS_TRY(ls_settings_check(*job, err));
    if (stored) {
        LS_TRY(check_agreement(given, *job, stored, err));
        LS_TRY(ls_job_adopt(*job, stored, err));
    }
    LS_TRY(resolve_length(given, has_validation_data, stored, *job, err));
    return ls_settings_check(*job, err);
}

json_t *ls_job_values(const ls_settings *job)
{
    json_t *values = json_object();
    for (size_t i = 0; i < ls_settings_count; i++) {
        const char *name = ls_settings_table[i].name;
        const bool length = strcmp(name, "epochs") == 0 || strcmp(name, "steps") == 0 ||
                            strcmp(name, "patience") == 0;
        json_t *value = ls_settings_value(job, name);
        if (value && (ls_settings_table[i].defines_job || length))
            values = ls_json_put(values, name, json_incref(value));
    }
    return values;
}

json_t *ls_job_given_names(const ls_settings *given)
{
    json_t *names = json_array();
    for (size_t i = 0; i < ls_settings_count; i++)
        if (ls_settings_table[i].defines_job && ls_settings_given(given, ls_settings_table[i].name))
            names = ls_json_push(names, json_string(ls_settings_table[i].name));
    return names;
}

ls_optimizer ls_job_optimizer(const ls_settings *job)
{
    return (ls_optimizer){.rule = optimizer_of(job)->rule,
                          .learning_rate = ls_settings_float(job, "learning_rate"),
                          .weight_decay = ls_settings_float(job, "weight_decay"),
                          .momentum = ls_settings_float(job, "momentum"),
                          .beta_1 = ls_settings_float(job, "beta_1"),
                          .beta_2 = ls_settings_float(job, "beta_2"),
                          .epsilon = ls_settings_float(job, "epsilon"),
                          .initial_accumulator =
                              ls_settings_float(job, "initial_accumulator_value"),
                          .every_row = ls_settings_given(job, "compat"),
                          .averages = ls_settings_flag(job, "average_weights")};
}
