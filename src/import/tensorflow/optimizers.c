/* Turns what a canned estimator's checkpoint tells of its optimizers into settings. */
#include "base/text/digits.h"
#include "import/tensorflow/ftrl_rates.h"
#include "import/tensorflow/model.h"
#include "job/resolve/resolve.h"
#include "train/warm_start/ftrl_state.h"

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

static bool is_deep(const char *variable)
{
    return !ls_tf_is_linear(variable);
}

/* Both tell whether FTRL's state, as far as can be known, gives the weights under the job's terms.
 */
static bool recover_v1_ftrl(const tower_import *in, const ls_weights *weights)
{
    ls_ftrl_rates rates;
    if (!ls_recover_ftrl_rates(weights, in->tower->linear ? ls_tf_is_linear : is_deep, &rates))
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
