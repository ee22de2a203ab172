#include "job/optimizer_settings.h"

#include <inttypes.h>

#include "base/numbers.h"

static ls_rule rule_of(ls_tower tower)
{
    if (ls_tower_is(tower, "optimizer", "sgd")) return LS_SGD;
    if (ls_tower_is(tower, "optimizer", "adagrad")) return LS_ADAGRAD;
    if (ls_tower_is(tower, "optimizer", "ftrl")) return LS_FTRL;
    if (ls_tower_is(tower, "optimizer", "momentum"))
        return ls_tower_number(tower, "nesterov") != 0 ? LS_NESTEROV : LS_MOMENTUM;
    if (!ls_tower_is(tower, "optimizer", "rmsprop"))
        return ls_tower_number(tower, "amsgrad") != 0 ? LS_AMSGRAD : LS_ADAM;
    const bool momentum = ls_tower_number(tower, "momentum") > 0;
    if (ls_tower_number(tower, "centered") != 0)
        return momentum ? LS_CENTERED_RMSPROP_MOMENTUM : LS_CENTERED_RMSPROP;
    return momentum ? LS_RMSPROP_MOMENTUM : LS_RMSPROP;
}

static ls_schedule schedule_of(ls_tower tower)
{
    return (ls_schedule){.decay = ls_tower_is(tower, "schedule", "constant") ? LS_NO_DECAY
                                  : ls_tower_is(tower, "schedule", "cosine") ? LS_COSINE_DECAY
                                                                             : LS_EXPONENTIAL_DECAY,
                         .warmup_steps = (uint64_t)ls_tower_number(tower, "warmup_steps"),
                         .decay_steps = (uint64_t)ls_tower_number(tower, "decay_steps"),
                         .alpha = ls_tower_number(tower, "alpha"),
                         .decay_rate = ls_tower_number(tower, "decay_rate"),
                         .staircase = ls_tower_number(tower, "staircase") != 0,
                         .start = (uint64_t)ls_tower_number(tower, "schedule_start")};
}

ls_optimizer ls_optimizer_of(ls_tower tower)
{
    return (ls_optimizer){
        .rule = rule_of(tower),
        .learning_rate = ls_tower_number(tower, "learning_rate"),
        .weight_decay = ls_tower_number(tower, "weight_decay"),
        .momentum = ls_tower_number(tower, "momentum"),
        .beta_1 = ls_tower_number(tower, "beta_1"),
        .beta_2 = ls_tower_number(tower, "beta_2"),
        .rho = ls_tower_number(tower, "rho"),
        .epsilon = ls_tower_number(tower, "epsilon"),
        .initial_accumulator = ls_tower_number(tower, "initial_accumulator_value"),
        .learning_rate_power = ls_tower_number(tower, "learning_rate_power"),
        .beta = ls_tower_number(tower, "beta"),
        .l2_shrinkage = ls_tower_number(tower, "l2_shrinkage_regularization_strength"),
        .l1 = ls_tower_number(tower, "l1"),
        .l2 = ls_tower_number(tower, "l2"),
        .clip_norm = ls_settings_float(tower.job, "clip_norm"),
        .schedule = schedule_of(tower),
        .every_row = ls_settings_given(tower.job, "compat"),
        .averages = ls_settings_flag(tower.job, "average_weights")};
}

static ls_status check_divisors(ls_tower tower, ls_error *err)
{
    const double least = 1e-30;
    const ls_optimizer optimizer = ls_optimizer_of(tower);
    if (optimizer.rule == LS_FTRL && optimizer.learning_rate < least)
        return ls_fail(err, LS_INVALID_ARGUMENT, "ftrl divides by %s, so it must be at least 1e-30",
                       ls_tower_option_for(tower, "learning_rate").text);
    if (optimizer.epsilon >= least ||
        (optimizer.rule == LS_ADAGRAD && optimizer.initial_accumulator >= least))
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "%s must be at least 1e-30, or a gradient of 0 would be divided by 0; only "
                   "adagrad with an initial accumulator above 0 can do without it",
                   ls_tower_option_for(tower, "epsilon").text);
}

static ls_status check_start(ls_tower tower, ls_error *err)
{
    if (!ls_tower_given(tower, "schedule_start") || ls_schedule_varies(schedule_of(tower)))
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT, "%s has no effect without a schedule or a warm-up",
                   ls_tower_option_for(tower, "schedule_start").text);
}

ls_status ls_optimizer_check(const ls_settings *given, ls_error *err)
{
    static const char *const wide[] = {"linear_optimizer", "linear_learning_rate",
                                       "linear_optimizer_settings"};
    ls_tower towers[2];
    const size_t count = ls_towers_of(given, towers);
    for (size_t i = 0; !towers[count - 1].linear && i < LS_COUNT(wide); i++)
        if (ls_settings_given(given, wide[i]))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "--%s has no effect without --model linear or wide-deep", wide[i]);
    for (size_t i = count; i-- > 0;) {
        LS_TRY(ls_tower_check(towers[i], err));
        LS_TRY(check_divisors(towers[i], err));
        LS_TRY(check_start(towers[i], err));
    }
    return LS_OK;
}

void ls_optimizer_fill_defaults(ls_settings *job)
{
    ls_tower towers[2];
    const size_t count = ls_towers_of(job, towers);
    for (size_t i = 0; i < count; i++)
        ls_tower_fill_defaults(towers[i], job);
}

/* If the tower has a schedule with no length, raises `longest` to the steps after its warm-up. */
static ls_status measure_decay(ls_tower tower, uint64_t last_step, uint64_t *longest, ls_error *err)
{
    const ls_schedule schedule = schedule_of(tower);
    if (schedule.decay == LS_NO_DECAY || schedule.decay_steps > 0) return LS_OK;
    if (last_step == UINT64_MAX)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "%s needs a length, and this run's is not known; give --decay-steps or "
                       "--steps, or --epochs with a data set",
                       ls_tower_option_for(tower, "schedule").text);
    const uint64_t steps = last_step - ls_min(schedule.start, last_step);
    if (steps <= schedule.warmup_steps)
        return ls_fail(
            err, LS_INVALID_ARGUMENT,
            "%s leaves none of the run's %" PRIu64
            " steps for the schedule; lower it, or give --decay-steps",
            ls_tower_option_for(tower, steps > 0 ? "warmup_steps" : "schedule_start").text,
            steps > 0 ? steps : last_step);
    *longest = ls_max(*longest, steps - schedule.warmup_steps);
    return LS_OK;
}

static ls_status check_end(ls_tower tower, uint64_t last_step, ls_error *err)
{
    const uint64_t end = ls_schedule_end(schedule_of(tower));
    if (last_step == UINT64_MAX || last_step <= end) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "the cosine schedule reaches a rate of 0 at step %" PRIu64
                   ", so going on to step %" PRIu64
                   " would learn nothing; start a run with a longer %s, or with %s above 0",
                   end, last_step, ls_tower_option_for(tower, "decay_steps").text,
                   ls_tower_option_for(tower, "alpha").text);
}

ls_status ls_optimizer_fit_length(ls_settings *job, uint64_t last_step, ls_error *err)
{
    ls_tower towers[2];
    const size_t count = ls_towers_of(job, towers);
    uint64_t decay_steps = 0;
    for (size_t i = 0; i < count; i++)
        LS_TRY(measure_decay(towers[i], last_step, &decay_steps, err));
    if (decay_steps > 0) ls_settings_set_int(job, "decay_steps", (int64_t)decay_steps);
    LS_TRY(ls_settings_check(job, err));
    for (size_t i = 0; i < count; i++)
        LS_TRY(check_end(towers[i], last_step, err));
    return LS_OK;
}

static void train(ls_graph *graph, const ls_settings *settings, ls_tensor *loss, bool custom_loop)
{
    ls_tower towers[2];
    ls_optimizer optimizers[2];
    const size_t count = ls_towers_of(settings, towers);
    for (size_t i = 0; i < count; i++) {
        optimizers[i] = ls_optimizer_of(towers[i]);
        optimizers[i].stores_gradients = custom_loop;
        /* An average is a second value behind the one that a loop reads, so it is by request. */
        optimizers[i].averages &= !custom_loop || ls_settings_given(settings, "average_weights");
    }
    ls_graph_minimize_towers(graph, &optimizers[0], &optimizers[count - 1], loss);
}

void ls_graph_train(ls_graph *graph, const ls_settings *settings, ls_tensor *loss)
{
    train(graph, settings, loss, false);
}

void ls_graph_train_in_custom_loop(ls_graph *graph, const ls_settings *settings, ls_tensor *loss)
{
    train(graph, settings, loss, true);
}
