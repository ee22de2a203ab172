#include "backend/arithmetic.h"

#include "base/math/functions.h"

ls_range ls_coord_grains(ls_replica_coord coord, size_t batch_size)
{
    const size_t total = ls_ceil_div(batch_size, ls_grain_rows(batch_size));
    const ls_range run = ls_share(total, coord.worker_count, coord.worker);
    const ls_range part = ls_share(run.count, coord.replica_count, coord.replica);
    return (ls_range){run.first + part.first, part.count};
}

ls_range ls_rows_of_grains(ls_range grains, size_t batch_size, size_t rows)
{
    const size_t grain = ls_grain_rows(batch_size), first = ls_min(grains.first * grain, rows);
    return (ls_range){first, ls_min(grains.count * grain, rows - first)};
}

ls_range ls_coord_rows(ls_replica_coord coord, size_t batch_size, size_t rows)
{
    return ls_rows_of_grains(ls_coord_grains(coord, batch_size), batch_size, rows);
}

/* A moving average's rate starts at 1, so the initial value counts for nothing, and falls so that
 * the average spans about the last tenth of the steps. */
static float average_rate(uint64_t step, float least)
{
    const float rate = (float)(9 / ((double)step + 9));
    return rate > least ? rate : least;
}

float ls_statistic_rate(uint64_t step, float least, size_t rows, size_t batch_size)
{
    const size_t enough = ls_min(batch_size, 32);
    return average_rate(step, least) *
           (step == 0 ? 1 : (float)ls_min(rows, enough) / (float)enough);
}

ls_dropout ls_dropout_at(const ls_tensor *dropout, uint64_t seed, uint64_t step)
{
    return (ls_dropout){.key = ls_random_key_for(seed, LS_FOR_DROPOUT, (uint32_t)dropout->index),
                        .step = step,
                        .threshold = (uint32_t)(dropout->value * 65536 + 0.5F),
                        .scale = 1 / (1 - dropout->value)};
}

/* By squaring, since pow() differs between C libraries. */
static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2) result *= base;
        base = base < 0x1p-60 ? 0 : base * base;
    }
    return result;
}

/* sin(x π / 2) for x in [0, 1], by Taylor's series. */
static double quarter_sine(double x)
{
    const double angle = x * 1.5707963267948966;
    double sum = 1;
    for (int n = 20; n > 0; n -= 2)
        sum = 1 - sum * (angle * angle / (n * (n + 1)));
    return angle * sum;
}

static double cosine_decay(const ls_schedule *schedule, uint64_t done)
{
    const uint64_t left = schedule->decay_steps - ls_min(done, schedule->decay_steps);
    /* (1 + cos πx) / 2, in a form that stays accurate as it nears 0. */
    const double sine = quarter_sine((double)left / (double)schedule->decay_steps);
    return schedule->alpha + (1 - schedule->alpha) * (sine * sine);
}

static double exponential_decay(const ls_schedule *schedule, uint64_t done)
{
    const double stairs = power(schedule->decay_rate, done / schedule->decay_steps);
    if (schedule->staircase) return stairs;
    const double rest = (double)(done % schedule->decay_steps) / (double)schedule->decay_steps;
    return stairs * (double)ls_exp((float)rest * ls_log((float)schedule->decay_rate));
}

double ls_schedule_at(const ls_schedule *schedule, uint64_t step)
{
    if (step < schedule->start) return 1;
    step -= schedule->start;
    if (step < schedule->warmup_steps) return (double)(step + 1) / (double)schedule->warmup_steps;
    if (schedule->decay == LS_NO_DECAY) return 1;
    const uint64_t done = step - schedule->warmup_steps;
    const double share = schedule->decay == LS_COSINE_DECAY ? cosine_decay(schedule, done)
                                                            : exponential_decay(schedule, done);
    return share < 0x1p-60 ? 0 : share; /* never a denormal rate */
}

static bool is_adam(ls_rule rule)
{
    return rule == LS_ADAM || rule == LS_AMSGRAD;
}

/* NaN passes through, so that a diverging model shows in its loss. */
static float clipping_scale(float clip_norm, float squared_norm)
{
    const float norm = sqrtf(squared_norm);
    return clip_norm == 0 || norm <= clip_norm ? 1 : clip_norm / norm;
}

ls_update ls_update_at(const ls_optimizer *optimizer, uint64_t step, const double *learning_rate,
                       float squared_norm)
{
    const float least_average_rate = 0.001F;
    const bool adam = is_adam(optimizer->rule);
    const double first = adam ? optimizer->beta_1 : optimizer->rho,
                 second = adam ? optimizer->beta_2 : optimizer->rho;
    const double plain_rate =
        learning_rate ? *learning_rate
                      : optimizer->learning_rate * ls_schedule_at(&optimizer->schedule, step);
    double rate = plain_rate;
    if (adam) rate *= sqrt(1 - power(second, step + 1)) / (1 - power(first, step + 1));
    ls_update update = {.rule = optimizer->rule,
                        .rate = (float)rate,
                        .shrink = (float)(-plain_rate * optimizer->weight_decay),
                        .keep = {(float)first, (float)second},
                        .take = {(float)(1 - first), (float)(1 - second)},
                        .momentum = (float)optimizer->momentum,
                        .epsilon = (float)optimizer->epsilon,
                        .average_rate = average_rate(step, least_average_rate),
                        .scale = clipping_scale((float)optimizer->clip_norm, squared_norm)};
    if (optimizer->rule == LS_FTRL) {
        update.rate = (float)optimizer->learning_rate;
        update.ftrl.pace = (float)(plain_rate / optimizer->learning_rate);
        update.ftrl.power = (float)-optimizer->learning_rate_power;
        update.ftrl.beta = (float)optimizer->beta;
        update.ftrl.l1 = (float)optimizer->l1;
        update.ftrl.twice_l2 = (float)(2 * optimizer->l2);
        update.ftrl.twice_shrinkage = (float)(2 * optimizer->l2_shrinkage);
    } else {
        update.l1 = (float)optimizer->l1;
        update.twice_l2 = (float)(2 * optimizer->l2);
    }
    update.adjusts = update.scale != 1 || update.l1 != 0 || update.twice_l2 != 0;
    return update;
}

bool ls_update_for_idle_rows(const ls_optimizer *optimizer, const ls_update *update,
                             ls_update *idle)
{
    const ls_rule rule = optimizer->rule;
    const bool state_decays = is_adam(rule) || rule == LS_RMSPROP || rule == LS_CENTERED_RMSPROP;
    *idle = *update;
    idle->adjusts = false;
    if (!state_decays) idle->rule = LS_SGD; /* which leaves only the weight decay */
    return optimizer->every_row && (state_decays || optimizer->weight_decay != 0);
}
