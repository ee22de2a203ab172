/* Turns what a canned estimator's checkpoint tells of its optimizers into settings. */
#include <math.h>

#include "backend/weights.h"
#include "base/text/digits.h"
#include "import/tensorflow/model.h"
#include "job/resolve/resolve.h"
#include "train/warm_start/ftrl_state.h"

/* FTRL computes each weight anew from its state, so going on with another rate would at once
 * rescale the model. v1 does not store the rate, but the same formula gives it away:
 *
 *     |linear| = l1 + |weight| × (√accumulator / learning_rate + 2 × l2)
 */
typedef struct ftrl_rates {
    double learning_rate, l1, l2;
} ftrl_rates;

enum { MOST_SAMPLES = 512, SAMPLES_OF_ONE = 64, TERMS = 3 };

/* A few roundings of float32. */
static const double tolerance = 1e-6;

/* Each row times (1 / learning_rate, l1, l2) is 1. */
typedef struct equations {
    double rows[MOST_SAMPLES][TERMS];
    size_t count;
} equations;

static void sample(const ls_variable_buffer *buffer, equations *all)
{
    const ls_variable_spec *variable = buffer->variable;
    const size_t end = ls_min(all->count + SAMPLES_OF_ONE, MOST_SAMPLES);
    for (size_t i = 0; i < variable->rows * variable->columns && all->count < end; i++) {
        double parts[3];
        for (size_t part = 0; part < 3; part++)
            parts[part] = fabs((double)*ls_variable_buffer_at(buffer, part, i / variable->columns,
                                                              i % variable->columns));
        /* A row that no batch has touched keeps its first weights. */
        if (!(parts[0] > 1e-30 && parts[2] > 1e-30)) continue;
        double *row = all->rows[all->count++];
        row[0] = parts[0] * sqrt(parts[1]) / parts[2];
        row[1] = 1 / parts[2];
        row[2] = 2 * parts[0] / parts[2];
    }
}

/* Least squares over the terms whose bits are set, with the others at 0. */
static ftrl_rates solve(const equations *all, unsigned terms)
{
    double system[TERMS][TERMS + 1] = {{0}};
    for (size_t i = 0; i < TERMS; i++) {
        system[i][i] = !(terms >> i & 1);
        for (size_t n = 0; (terms >> i & 1) && n < all->count; n++)
            for (size_t j = 0; j <= TERMS; j++)
                system[i][j] += all->rows[n][i] * (j < TERMS ? all->rows[n][j] : 1);
    }
    for (size_t pivot = 0; pivot < TERMS; pivot++) {
        for (size_t i = 0; i < TERMS; i++) {
            const double factor = i == pivot ? 0 : system[i][pivot] / system[pivot][pivot];
            for (size_t j = 0; j <= TERMS; j++)
                system[i][j] -= factor * system[pivot][j];
        }
    }
    return (ftrl_rates){.learning_rate = system[0][0] / system[0][TERMS],
                        .l1 = system[1][TERMS] / system[1][1],
                        .l2 = system[2][TERMS] / system[2][2]};
}

static bool explain(ftrl_rates rates, const equations *all)
{
    bool good =
        rates.learning_rate > 1e-30 && rates.learning_rate < 1e30 && rates.l1 >= 0 && rates.l2 >= 0;
    for (size_t n = 0; good && n < all->count; n++) {
        const double *row = all->rows[n];
        good = fabs(row[0] / rates.learning_rate + row[1] * rates.l1 + row[2] * rates.l2 - 1) <
               tolerance;
    }
    return good;
}

/* From the variables of one tower, which FTRL must train. False unless some rates explain
 * every weight that was sampled, and there are enough of those to be sure. */
static bool recover_ftrl_rates(const ls_weights *weights, bool linear, ftrl_rates *out)
{
    equations all = {.count = 0};
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        if (variable->part_count >= 3 && ls_tf_is_linear(variable->name) == linear)
            sample(&weights->variables[i], &all);
    }
    /* The simplest explanation, in the fewest digits. */
    for (unsigned terms = 1; terms < 1U << TERMS; terms += 2) {
        if (all.count <= (size_t)__builtin_popcount(terms)) return false;
        const ftrl_rates exact = solve(&all, terms);
        for (int digits = 1; digits <= 9; digits++) {
            *out = (ftrl_rates){.learning_rate = ls_round_to_digits(exact.learning_rate, digits),
                                .l1 = ls_round_to_digits(exact.l1, digits),
                                .l2 = ls_round_to_digits(exact.l2, digits)};
            if (explain(*out, &all)) return true;
        }
    }
    return false;
}

typedef struct rule {
    const char *theirs, *ours;
    double v1_epsilon;
} rule;

static const rule rules[] = {
    {"SGD", "sgd"},         {"Momentum", "momentum"}, {"Adagrad", "adagrad", 0},
    {"Adam", "adam", 1e-8}, {"RMSprop", "rmsprop"},   {"RMSProp", "rmsprop", 1e-10},
    {"Ftrl", "ftrl"}};

/* v2's names for what it stores, and ours. */
static const char *const stored_settings[][2] = {{"learning_rate", "learning_rate"},
                                                 {"momentum", "momentum"},
                                                 {"beta_1", "beta_1"},
                                                 {"beta_2", "beta_2"},
                                                 {"rho", "rho"},
                                                 {"beta", "beta"},
                                                 {"learning_rate_power", "learning_rate_power"},
                                                 {"l1_regularization_strength", "l1"},
                                                 {"l2_regularization_strength", "l2"}};

/* The settings that each op of an update takes, by the place of its input. */
static const struct {
    const char *op, *settings[11];
} updates[] = {{"ApplyGradientDescent", {[1] = "learning_rate"}},
               {"ApplyMomentum", {[2] = "learning_rate", [4] = "momentum"}},
               {"ApplyAdagrad", {[2] = "learning_rate"}},
               {"ApplyAdagradV2", {[3] = "epsilon"}},
               {"ApplyAdam", {[5] = "learning_rate", "beta_1", "beta_2", "epsilon"}},
               {"ApplyAdamWithAmsgrad", {[9] = "epsilon"}},
               {"ApplyRMSProp", {[3] = "learning_rate", "rho", "momentum", "epsilon"}},
               {"ApplyCenteredRMSProp", {[4] = "learning_rate", "rho", "momentum", "epsilon"}},
               {"ApplyFtrl", {[4] = "learning_rate", "l1", "l2", "learning_rate_power"}},
               {"ApplyFtrlV2",
                {[4] = "learning_rate",
                 "l1",
                 "l2",
                 "l2_shrinkage_regularization_strength",
                 "learning_rate_power"}}};

typedef struct tower_import {
    ls_tf_model *model;
    const ls_job *job;
    const ls_tower *tower;
    ls_tf_optimizer *found;
    const char *what;
} tower_import;

static tower_import tower_of(ls_tf_model *model, const ls_job *job, size_t index)
{
    const ls_tower *tower = &job->towers[index];
    return (tower_import){.model = model,
                          .job = job,
                          .tower = tower,
                          .found = &model->optimizers[tower->linear],
                          .what = tower->linear ? "the linear model" : "the DNN"};
}

/* The option for one of the settings that a wide tower also has an option for. */
static const char *option_of(const tower_import *in, const ls_setting *setting)
{
    return ls_tower_spelling(in->job->stated, in->tower, setting)->name;
}

static bool has_slot(const tower_import *in, const char *slot)
{
    return json_object_get(in->found->slots, slot) != NULL;
}

/* NULL if we have none like it. With no trace of any, it was v1's plain descent. */
static const rule *rule_found(const tower_import *in)
{
    const char *name = in->found->name ? in->found->name : "SGD";
    if (strncmp(name, "SGD", 3) == 0 && has_slot(in, "momentum")) name = "Momentum";
    for (size_t i = 0; i < LS_COUNT(rules); i++)
        if (strlen(rules[i].theirs) == strcspn(name, "_") &&
            strncmp(name, rules[i].theirs, strlen(rules[i].theirs)) == 0)
            return &rules[i];
    return NULL;
}

/* Takes the value over, and keeps the first of each name. */
static void offer(const tower_import *in, const char *name, json_t *value)
{
    if (json_object_get(in->found->settings, name))
        json_decref(value);
    else
        in->found->settings = ls_json_put(in->found->settings, name, value);
}

/* What the user stated, or else what was found; or NULL. */
static const json_t *known(const tower_import *in, const char *name)
{
    const json_t *stated = ls_tower_value(in->job->stated, in->tower, ls_setting_named(name));
    return stated ? stated : json_object_get(in->found->settings, name);
}

static void offer_stored(const tower_import *in)
{
    const json_t *scalars =
        in->found->name ? json_object_get(in->model->scalars, in->found->name) : NULL;
    for (size_t i = 0; i < LS_COUNT(stored_settings); i++) {
        const json_t *value = json_object_get(scalars, stored_settings[i][0]);
        if (value)
            offer(in, stored_settings[i][1],
                  json_real(ls_float_as_typed((float)json_number_value(value))));
    }
    const double decay = json_number_value(json_object_get(scalars, "decay"));
    if (decay == 0) return;
    ls_error note;
    ls_error_set(&note, LS_OK, "the rate of %s had a decay of %g, which is left behind; see ",
                 in->what, decay);
    ls_append_tower_option(&note, in->job, in->tower, LS_TERM(schedule.decay));
    ls_tf_note(in->model, "%s", note.message);
}

/* What is no variable is a constant in the graph, unless it follows a schedule. */
static void offer_constants(const tower_import *in)
{
    const ls_tf_tensor update = {.node = ls_tf_update_of(in->model, in->tower->linear)};
    if (!update.node) return;
    if (ls_tf_attribute(update.node, "use_nesterov")) offer(in, "nesterov", json_true());
    for (size_t i = 0; i < LS_COUNT(updates); i++) {
        if (!ls_ends_with(update.node->op, updates[i].op)) continue;
        for (size_t place = 0; place < LS_COUNT(updates[i].settings); place++) {
            const double value = ls_tf_number(ls_tf_input(update, place));
            if (updates[i].settings[place] && fabs(value) > 0)
                offer(in, updates[i].settings[place], json_real(value));
        }
    }
}

static void choose(const tower_import *in)
{
    if (in->model->serves && !in->found->name) {
        ls_tf_note(in->model,
                   "a SavedModel holds no optimizer, so %s trains on from fresh state; see --%s",
                   in->what, option_of(in, LS_SETTING(towers[0].name)));
        return;
    }
    const rule *found = rule_found(in);
    if (found) offer(in, "optimizer", json_string(found->ours));
    const char *ours = json_string_value(known(in, "optimizer"));
    in->found->keeps_state =
        found && (ls_is_named(ours, found->ours) ||
                  (strcmp(found->ours, "adam") == 0 && ls_is_named(ours, "adamw")));
    if (!in->found->keeps_state) {
        ls_tf_note(in->model,
                   "%s was trained by %s, and goes on with another --%s, from fresh state",
                   in->what, in->found->name ? in->found->name : "an optimizer that left no state",
                   option_of(in, LS_SETTING(towers[0].name)));
        return;
    }
    offer_stored(in);
    if (has_slot(in, "vhat")) offer(in, "amsgrad", json_true());
    if (has_slot(in, "mg")) offer(in, "centered", json_true());
    offer_constants(in);
    if (in->model->v2) return;
    offer(in, "epsilon", json_real(found->v1_epsilon));
    /* v1 uses the formula of RMSprop with momentum even when it has none. */
    if (has_slot(in, "rms")) offer(in, "momentum", json_real(1e-30));
}

ls_status ls_tf_choose_optimizers(ls_tf_model *model, const ls_job *job, ls_error *err)
{
    for (size_t i = 0; i < job->tower_count; i++) {
        const tower_import in = tower_of(model, job, i);
        in.found->settings = json_object();
        choose(&in);
        if (!in.found->settings) return ls_fail_memory(err);
    }
    return LS_OK;
}

/* Both tell whether FTRL's state, as far as can be known, gives the weights under the job's terms.
 */
static bool recover_v1_ftrl(const tower_import *in, const ls_weights *weights)
{
    ftrl_rates rates;
    if (!recover_ftrl_rates(weights, in->tower->linear, &rates))
        return known(in, "learning_rate") != NULL;
    const char *const names[] = {"learning_rate", "l1", "l2"};
    const double values[] = {rates.learning_rate, rates.l1, rates.l2};
    bool fits = true;
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        offer(in, names[i], json_real(values[i]));
        const double used = json_number_value(known(in, names[i]));
        if (fabs(used - values[i]) <= 1e-3 * values[i]) continue;
        fits = false;
        ls_error option = {0};
        ls_append_tower_option(&option, in->job, in->tower, ls_setting_named(names[i]));
        ls_tf_note(in->model,
                   "%s is %g, and the state of FTRL shows that it was %g; the state is adjusted to "
                   "keep the weights",
                   option.message, used, values[i]);
    }
    return fits;
}

static bool fits_v2_ftrl(const tower_import *in)
{
    const json_t *scalars = json_object_get(in->model->scalars, in->found->name);
    for (size_t i = 0; i < LS_COUNT(stored_settings); i++) {
        const json_t *value = json_object_get(scalars, stored_settings[i][0]);
        const float used = (float)json_number_value(known(in, stored_settings[i][1]));
        if (value && (float)json_number_value(value) != used) return false;
    }
    return json_object_get(scalars, "learning_rate") != NULL;
}

static bool ftrl_state_fits(const tower_import *in, const ls_weights *weights)
{
    if (!in->found->keeps_state) return false;
    return in->model->v2 ? fits_v2_ftrl(in) : recover_v1_ftrl(in, weights);
}

static void assume_rate(const tower_import *in)
{
    if (known(in, "learning_rate")) return;
    const bool alone = in->job->tower_count == 1;
    const double v1_rates[2][2] = {{0.001, 0.005}, {0.05, 0.2}};
    const double rate =
        in->model->v2 ? in->tower->optimizer.learning_rate : v1_rates[alone][in->tower->linear];
    if (!in->model->v2) offer(in, "learning_rate", json_real(rate));
    ls_tf_note(in->model,
               "the checkpoint does not hold the learning rate of %s, so it is now %g; to train on "
               "with another, import with --%s",
               in->what, rate, option_of(in, LS_TERM(learning_rate)));
}

/* v1 keeps a sum of gradients, where v2 and we keep one of steps. */
static void convert_momentum(const tower_import *in, const ls_weights *weights)
{
    const float factor = -(float)in->tower->optimizer.learning_rate;
    for (const ls_variable_buffer *buffer = weights->variables;
         buffer < weights->variables + weights->count; buffer++) {
        const ls_variable_spec *variable = buffer->variable;
        if (variable->kind == LS_VARIABLE_STATISTIC ||
            ls_tf_is_linear(variable->name) != in->tower->linear)
            continue;
        for (size_t row = 0; row < variable->rows; row++)
            for (size_t column = 0; column < variable->columns; column++)
                *ls_variable_buffer_at(buffer, 1, row, column) *= factor;
    }
}

ls_status ls_tf_recover_rates(ls_tf_model *model, const ls_weights *weights, const ls_job *job,
                              ls_error *err)
{
    for (size_t i = 0; i < job->tower_count; i++) {
        const tower_import in = tower_of(model, job, i);
        in.found->misfit = in.tower->optimizer.rule == LS_FTRL && !ftrl_state_fits(&in, weights);
        assume_rate(&in);
        if (!in.found->settings) return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_status ls_tf_convert_state(ls_tf_model *model, const ls_weights *weights, const ls_job *job,
                              ls_error *err)
{
    for (size_t i = 0; i < job->tower_count; i++) {
        const tower_import in = tower_of(model, job, i);
        if (in.found->misfit) LS_TRY(ls_ftrl_keep_weights(job, in.tower, weights, err));
        if (in.found->keeps_state && !model->v2 && strcmp(in.tower->name, "momentum") == 0)
            convert_momentum(&in, weights);
    }
    return LS_OK;
}
