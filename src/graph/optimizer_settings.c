#include "graph/optimizer_settings.h"

#include "base/numbers.h"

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

ls_status ls_optimizer_check(const ls_settings *given, ls_error *err)
{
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

static double given_or(const ls_settings *settings, const char *name, double fallback)
{
    return ls_settings_given(settings, name) ? ls_settings_float(settings, name) : fallback;
}

ls_optimizer ls_optimizer_from(const ls_settings *settings)
{
    const optimizer_defaults *chosen = optimizer_of(settings);
    const bool compat = ls_settings_given(settings, "compat");
    const double rate = compat ? chosen->compat_learning_rate : chosen->learning_rate;
    return (ls_optimizer){.rule = chosen->rule,
                          .learning_rate = given_or(settings, "learning_rate", rate),
                          .weight_decay = given_or(settings, "weight_decay", chosen->weight_decay),
                          .momentum = ls_settings_float(settings, "momentum"),
                          .beta_1 = ls_settings_float(settings, "beta_1"),
                          .beta_2 = ls_settings_float(settings, "beta_2"),
                          .epsilon = ls_settings_float(settings, "epsilon"),
                          .initial_accumulator =
                              ls_settings_float(settings, "initial_accumulator_value"),
                          .every_row = compat,
                          .averages = ls_settings_flag(settings, "average_weights")};
}

void ls_optimizer_fill_defaults(ls_settings *job)
{
    const ls_optimizer optimizer = ls_optimizer_from(job);
    ls_settings_set_float(job, "learning_rate", optimizer.learning_rate);
    ls_settings_set_float(job, "weight_decay", optimizer.weight_decay);
}

ls_status ls_optimizer_fit_length(ls_settings *job, uint64_t last_step, ls_error *err)
{
    (void)last_step;
    return ls_settings_check(job, err);
}

void ls_graph_train(ls_graph *graph, const ls_settings *settings, ls_tensor *loss)
{
    const ls_optimizer optimizer = ls_optimizer_from(settings);
    ls_graph_minimize(graph, &optimizer, loss);
}
