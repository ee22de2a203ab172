#include "backend/update.h"

#include "backend/arithmetic.h"
#include "base/math/functions.h"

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
                        .average_rate = ls_average_rate(step, least_average_rate),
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
