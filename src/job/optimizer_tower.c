#include "job/optimizer_tower.h"

#include <assert.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/text/text.h"
#include "settings/setting_value.h"

#define WIDE_SETTINGS "linear_optimizer_settings"

typedef struct option {
    const char *name;
    const char *chooser, *readers[6]; /* it is read if `chooser` is NULL, or is one of these */
    double fallback;
} option;

static const option options[] = {
    {"optimizer"},
    {"learning_rate"},
    {"weight_decay", "optimizer", {"adamw", "adam", "sgd", "momentum", "adagrad", "rmsprop"}},
    {"l1"},
    {"l2"},
    {"momentum", "optimizer", {"momentum", "rmsprop"}},
    {"nesterov", "optimizer", {"momentum"}},
    {"beta_1", "optimizer", {"adam", "adamw"}, 0.9},
    {"beta_2", "optimizer", {"adam", "adamw"}, 0.999},
    {"amsgrad", "optimizer", {"adam", "adamw"}},
    {"rho", "optimizer", {"rmsprop"}, 0.9},
    {"centered", "optimizer", {"rmsprop"}},
    {"epsilon", "optimizer", {"adagrad", "adam", "adamw", "rmsprop"}, 1e-7},
    {"initial_accumulator_value", "optimizer", {"adagrad", "ftrl"}, 0.1},
    {"learning_rate_power", "optimizer", {"ftrl"}, -0.5},
    {"beta", "optimizer", {"ftrl"}},
    {"l2_shrinkage_regularization_strength", "optimizer", {"ftrl"}},
    {"schedule"},
    {"warmup_steps"},
    {"schedule_start"},
    {"decay_steps", "schedule", {"cosine", "exponential"}},
    {"alpha", "schedule", {"cosine"}},
    {"decay_rate", "schedule", {"exponential"}, 0.1},
    {"staircase", "schedule", {"exponential"}}};

static const struct {
    const char *optimizer;
    double ours, tensorflows;
} rates[] = {{"sgd", 0.05, 0.01},    {"momentum", 0.01, 0.01}, {"adagrad", 0.05, 0.001},
             {"adam", 0.002, 0.001}, {"adamw", 0.002, 0.001},  {"rmsprop", 0.001, 0.001},
             {"ftrl", 0.2, 0.001}};

static bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static const option *option_named(const char *name)
{
    for (size_t i = 0; i < LS_COUNT(options); i++)
        if (same(options[i].name, name)) return &options[i];
    return NULL;
}

size_t ls_towers_of(const ls_settings *job, ls_tower towers[2])
{
    const char *model = ls_settings_model(job);
    towers[0] = (ls_tower){.job = job, .plain = true, .linear = same(model, "linear")};
    towers[1] = (ls_tower){.job = job, .plain = false, .linear = true};
    return same(model, "wide-deep") ? 2 : 1;
}

/* The wide tower's setting for this name, or NULL if it is one of WIDE_SETTINGS. */
static const char *linear_name(const char *name)
{
    if (same(name, "optimizer")) return "linear_optimizer";
    return same(name, "learning_rate") ? "linear_learning_rate" : NULL;
}

static json_t *given_as_linear(const ls_settings *job, const char *name)
{
    if (linear_name(name)) return ls_settings_value(job, linear_name(name));
    return json_object_get(ls_settings_value(job, WIDE_SETTINGS), name);
}

static json_t *given(ls_tower tower, const char *name)
{
    json_t *value = tower.linear ? given_as_linear(tower.job, name) : NULL;
    return value || !tower.plain ? value : ls_settings_value(tower.job, name);
}

bool ls_tower_given(ls_tower tower, const char *name)
{
    return given(tower, name) != NULL;
}

/* Copies of the settings share the object, so it is never changed in place. */
static json_t *copy_wide_settings(const ls_settings *job)
{
    json_t *old = ls_settings_value(job, WIDE_SETTINGS);
    return old ? json_deep_copy(old) : json_object();
}

void ls_tower_set(ls_tower tower, ls_settings *job, const char *name, json_t *value)
{
    if (tower.plain || linear_name(name))
        ls_settings_take_json(job, tower.plain ? name : linear_name(name), value);
    else
        ls_settings_take_json(job, WIDE_SETTINGS,
                              ls_json_put(copy_wide_settings(job), name, value));
}

void ls_tower_unset(ls_tower tower, ls_settings *job, const char *name)
{
    if (tower.plain || linear_name(name)) {
        ls_settings_set_json(job, tower.plain ? name : linear_name(name), NULL);
        return;
    }
    json_t *others = copy_wide_settings(job);
    (void)json_object_del(others, name);
    ls_settings_take_json(job, WIDE_SETTINGS, others);
}

ls_tower_option ls_tower_option_for(ls_tower tower, const char *name)
{
    ls_tower_option spelled;
    const bool plain = tower.plain && !(tower.linear && given_as_linear(tower.job, name));
    if (plain || linear_name(name))
        (void)snprintf(spelled.text, sizeof spelled.text, "%s",
                       ls_option_for(plain ? name : linear_name(name)).text);
    else
        (void)snprintf(spelled.text, sizeof spelled.text, "%s in --linear-optimizer-settings",
                       name);
    return spelled;
}

static const char *choice_of(ls_tower tower, const char *name)
{
    const char *chosen = json_string_value(given(tower, name));
    if (chosen) return chosen;
    if (same(name, "schedule")) return "constant";
    if (tower.linear) return "ftrl";
    return ls_settings_given(tower.job, "compat") ? "adagrad" : "adamw";
}

bool ls_tower_is(ls_tower tower, const char *name, const char *choice)
{
    return same(choice_of(tower, name), choice);
}

bool ls_tower_reads(ls_tower tower, const char *name)
{
    const option *wanted = option_named(name);
    assert(wanted);
    if (!wanted->chooser) return true;
    for (size_t i = 0; i < LS_COUNT(wanted->readers) && wanted->readers[i]; i++)
        if (ls_tower_is(tower, wanted->chooser, wanted->readers[i])) return true;
    return false;
}

static double default_rate(ls_tower tower)
{
    const bool compat = ls_settings_given(tower.job, "compat");
    if (compat && tower.linear && ls_tower_is(tower, "optimizer", "ftrl")) {
        const size_t columns = json_array_size(ls_settings_value(tower.job, "linear_columns"));
        return tower.plain ? 0.2 : fmin(0.005, 1 / sqrt((double)ls_max(columns, 1)));
    }
    size_t i = 0;
    while (i + 1 < LS_COUNT(rates) && !ls_tower_is(tower, "optimizer", rates[i].optimizer))
        i++;
    return compat ? rates[i].tensorflows : rates[i].ours;
}

double ls_tower_number(ls_tower tower, const char *name)
{
    const json_t *value = given(tower, name);
    if (value) return json_is_true(value) ? 1 : json_number_value(value);
    if (same(name, "learning_rate")) return default_rate(tower);
    if (same(name, "weight_decay") && ls_tower_is(tower, "optimizer", "adamw")) return 0.004;
    if (same(name, "momentum") && ls_tower_is(tower, "optimizer", "momentum")) return 0.9;
    /* The run's length is stored once, for both towers. */
    if (same(name, "decay_steps")) return ls_settings_float(tower.job, name);
    const option *wanted = option_named(name);
    assert(wanted);
    return wanted->fallback;
}

/* In one spelling for each value, so that equal jobs compare equal. */
static json_t *value_of(ls_tower tower, const char *name)
{
    switch (ls_setting_named(name)->type) {
    case LS_SETTING_CHOICE: return json_string(choice_of(tower, name));
    case LS_SETTING_FLAG: return json_boolean(ls_tower_number(tower, name) != 0);
    case LS_SETTING_INTEGER: return json_integer((json_int_t)ls_tower_number(tower, name));
    default: return json_real(ls_tower_number(tower, name));
    }
}

void ls_tower_fill_defaults(ls_tower tower, ls_settings *job)
{
    json_t *others = tower.plain ? NULL : json_object();
    for (size_t i = 0; i < LS_COUNT(options); i++) {
        const char *name = options[i].name;
        const bool is_given = given(tower, name) != NULL;
        const bool depends_on_run = same(name, "decay_steps") || same(name, "schedule_start");
        if (!ls_tower_reads(tower, name) || (!is_given && depends_on_run)) continue;
        if (!tower.plain && !linear_name(name))
            others = ls_json_put(others, name, value_of(tower, name));
        else if (!is_given)
            ls_tower_set(tower, job, name, value_of(tower, name));
    }
    if (!tower.plain) ls_settings_take_json(job, WIDE_SETTINGS, others);
}

static ls_status refuse_name(const char *name, ls_error *err)
{
    if (linear_name(name))
        return ls_fail(err, LS_INVALID_ARGUMENT, "give '%s' as --%s", name, linear_name(name));
    if (same(name, "clip_norm") || same(name, "average_weights"))
        return ls_fail(err, LS_INVALID_ARGUMENT, "'%s' covers the whole model; give it as --%s",
                       name, name);
    const char *names[LS_COUNT(options)];
    for (size_t i = 0; i < LS_COUNT(options); i++)
        names[i] = options[i].name;
    const ls_status status =
        ls_fail(err, LS_INVALID_ARGUMENT, "'%.60s' is not a setting of an optimizer", name);
    const char *nearest = ls_nearest_name(name, names, LS_COUNT(names));
    if (nearest) ls_error_append(err, "; did you mean '%s'?", nearest);
    return status;
}

static ls_status check_wide_settings(const ls_settings *job, ls_error *err)
{
    json_t *all = ls_settings_value(job, WIDE_SETTINGS);
    for (void *each = json_object_iter(all); each; each = json_object_iter_next(all, each)) {
        const char *name = json_object_iter_key(each);
        const ls_status status =
            option_named(name) && !linear_name(name)
                ? ls_setting_check(ls_setting_named(name), json_object_iter_value(each), err)
                : refuse_name(name, err);
        if (status == LS_OK) continue;
        ls_error_prefix(err, "--%s", WIDE_SETTINGS);
        return status;
    }
    return LS_OK;
}

static bool is_given_twice(ls_tower tower, const char *name)
{
    return tower.plain && tower.linear && given_as_linear(tower.job, name) &&
           ls_settings_given(tower.job, name);
}

static ls_status check_option(ls_tower tower, const option *each, ls_error *err)
{
    const char *name = each->name;
    if (is_given_twice(tower, name))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "a linear model has one optimizer; give --%s or %s, not both", name,
                       ls_tower_option_for(tower, name).text);
    if (!given(tower, name) || ls_tower_reads(tower, name)) return LS_OK;
    /* The wide tower's schedule may be the one that takes its length. */
    ls_tower towers[2];
    if (tower.plain && same(name, "decay_steps") && ls_towers_of(tower.job, towers) == 2 &&
        ls_tower_reads(towers[1], name) && !given(towers[1], name))
        return LS_OK;
    const bool own_option = tower.plain || linear_name(each->chooser);
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s has no effect on %s%s; leave it out, or give %s %s",
                   ls_tower_option_for(tower, name).text, choice_of(tower, each->chooser),
                   same(each->chooser, "schedule") ? " rates" : "",
                   own_option ? ls_tower_option_for(tower, each->chooser).text : "it the schedule",
                   each->readers[0]);
}

ls_status ls_tower_check(ls_tower tower, ls_error *err)
{
    if (tower.linear) LS_TRY(check_wide_settings(tower.job, err));
    for (size_t i = 0; i < LS_COUNT(options); i++)
        LS_TRY(check_option(tower, &options[i], err));
    return LS_OK;
}
