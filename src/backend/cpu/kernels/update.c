/* The optimizers and the moving average, for matrices and gathered table rows alike. */
#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

LS_INLINE ls_vf flush(ls_vf state)
{
    return ls_vf_select(ls_vf_abs(state) < LS_SMALLEST_STATE, ls_vf_splat(0), state);
}

/* keep × state + addition, stored and returned. */
LS_INLINE ls_vf decay(float *state, float keep, ls_vf addition)
{
    const ls_vf next = flush(ls_vf_fma(ls_vf_splat(keep), ls_vf_load(state), addition));
    ls_vf_store(state, next);
    return next;
}

/* size × sign(x). */
LS_INLINE ls_vf signed_like(ls_vf x, float size)
{
    return ls_vf_select(x < 0.0F, ls_vf_splat(-size), ls_vf_keep(x > 0.0F, ls_vf_splat(size)));
}

LS_INLINE ls_vf adam(ls_rule rule, const ls_update *update, ls_vf weight, ls_vf gradient,
                     float *const *states)
{
    const ls_vf m = decay(states[0], update->keep[0], update->take[0] * gradient);
    ls_vf v = decay(states[1], update->keep[1], update->take[1] * gradient * gradient);
    if (rule == LS_AMSGRAD) {
        v = ls_vf_select(ls_vf_load(states[2]) > v, ls_vf_load(states[2]), v);
        ls_vf_store(states[2], v);
    }
    return weight - update->rate * m / (ls_vf_sqrt(v) + update->epsilon);
}

LS_INLINE ls_vf rmsprop(ls_rule rule, const ls_update *update, ls_vf weight, ls_vf gradient,
                        float *const *states)
{
    const bool centered = rule == LS_CENTERED_RMSPROP || rule == LS_CENTERED_RMSPROP_MOMENTUM;
    ls_vf spread = decay(states[0], update->keep[1], update->take[1] * gradient * gradient);
    if (centered) {
        const ls_vf mean = decay(states[1], update->keep[0], update->take[0] * gradient);
        spread = ls_relu(ls_vf_fma(-mean, mean, spread)); /* rounding can take it below 0 */
    }
    const ls_vf step = update->rate * gradient;
    if (rule == LS_RMSPROP || rule == LS_CENTERED_RMSPROP)
        return weight - step / (ls_vf_sqrt(spread) + update->epsilon);
    return weight - decay(states[centered ? 2 : 1], update->momentum,
                          step / ls_vf_sqrt(spread + update->epsilon));
}

LS_INLINE ls_vf raised(ls_vf x, float power)
{
    if (power == 0.5F) return ls_vf_sqrt(x);
    return power == 0 ? ls_vf_splat(1) : ls_exp(power * ls_log(x));
}

LS_INLINE ls_vf ftrl(const ls_update *update, ls_vf weight, ls_vf gradient, float *const *states)
{
    const ls_vf before = ls_vf_load(states[0]), squares = ls_vf_fma(gradient, gradient, before);
    const ls_vf root = raised(squares, update->ftrl.power);
    const ls_vf pull = (root - raised(before, update->ftrl.power)) / update->rate * weight;
    const ls_vf slope = ls_vf_fma(ls_vf_splat(update->ftrl.twice_shrinkage), weight, gradient);
    const ls_vf linear = flush(ls_vf_load(states[1]) + (update->ftrl.pace * slope - pull));
    ls_vf_store(states[0], squares);
    ls_vf_store(states[1], linear);
    const ls_vf curvature = (root + update->ftrl.beta) / update->rate + update->ftrl.twice_l2;
    const ls_vf best = (signed_like(linear, update->ftrl.l1) - linear) / curvature;
    return ls_vf_select(ls_vf_abs(linear) <= update->ftrl.l1, ls_vf_splat(0),
                        ls_vf_keep(curvature != 0.0F, best));
}

LS_INLINE ls_vf next_weight(ls_rule rule, const ls_update *update, ls_vf weight, ls_vf gradient,
                            float *const *states)
{
    switch (rule) {
    case LS_MOMENTUM: return weight + decay(states[0], update->momentum, -update->rate * gradient);
    case LS_NESTEROV: {
        const ls_vf step = -update->rate * gradient;
        const ls_vf velocity = decay(states[0], update->momentum, step);
        return weight + ls_vf_fma(ls_vf_splat(update->momentum), velocity, step);
    }
    case LS_ADAGRAD: {
        const ls_vf squares = ls_vf_fma(gradient, gradient, ls_vf_load(states[0]));
        ls_vf_store(states[0], squares);
        return weight - update->rate * gradient / (ls_vf_sqrt(squares) + update->epsilon);
    }
    case LS_ADAM:
    case LS_AMSGRAD: return adam(rule, update, weight, gradient, states);
    case LS_RMSPROP:
    case LS_RMSPROP_MOMENTUM:
    case LS_CENTERED_RMSPROP:
    case LS_CENTERED_RMSPROP_MOMENTUM: return rmsprop(rule, update, weight, gradient, states);
    case LS_FTRL: return ftrl(update, weight, gradient, states);
    case LS_SGD: break;
    }
    return ls_vf_fma(ls_vf_splat(-update->rate), gradient, weight);
}

LS_INLINE ls_vf adjusted(const ls_update *update, ls_vf weight, ls_vf gradient)
{
    const ls_vf sloped = gradient * update->scale + signed_like(weight, update->l1);
    return ls_vf_fma(ls_vf_splat(update->twice_l2), weight, sloped);
}

LS_INLINE void move_average(float rate, float *average, ls_vf weight)
{
    const ls_vf old = ls_vf_load(average);
    ls_vf_store(average, ls_vf_fma(ls_vf_splat(rate), weight - old, old));
}

LS_INLINE void update_block(ls_rule rule, bool adjusts, ls_update update, const ls_block *gradient,
                            const ls_view *parts, ls_view average)
{
    const size_t size = gradient->rows * LS_PANEL, state_count = ls_rule_state_count(rule);
    for (size_t column = 0; column < gradient->columns; column += LS_PANEL) {
        const float *gradients = ls_view_at(gradient->view, 0, column);
        float *weights = ls_view_at(parts[0], 0, column);
        float *first = ls_view_at(parts[ls_min(1, state_count)], 0, column);
        float *second = ls_view_at(parts[ls_min(2, state_count)], 0, column);
        float *third = ls_view_at(parts[ls_min(3, state_count)], 0, column);
        float *averages = average.data ? ls_view_at(average, 0, column) : NULL;
        for (size_t i = 0; i < size; i += LS_LANES) {
            float *const states[LS_MOST_STATES] = {first + i, second + i, third + i};
            ls_vf weight = ls_vf_load(weights + i), slope = ls_vf_load(gradients + i);
            if (adjusts) slope = adjusted(&update, weight, slope);
            if (update.shrink != 0) weight = ls_vf_fma(ls_vf_splat(update.shrink), weight, weight);
            weight = next_weight(rule, &update, weight, slope, states);
            ls_vf_store(weights + i, weight);
            if (averages) move_average(update.average_rate, averages + i, weight);
        }
    }
}

/* A loop of its own for each rule, and another for penalties and clipping. */
#define UPDATE(rule)                                                       \
    case rule:                                                             \
        if (update->adjusts)                                               \
            update_block(rule, true, *update, &gradient, parts, average);  \
        else                                                               \
            update_block(rule, false, *update, &gradient, parts, average); \
        break

void LS_FOR_ISA(ls_update)(const ls_update *update, ls_block gradient, const ls_view *parts,
                           ls_view average)
{
    switch (update->rule) {
        UPDATE(LS_SGD);
        UPDATE(LS_MOMENTUM);
        UPDATE(LS_NESTEROV);
        UPDATE(LS_ADAGRAD);
        UPDATE(LS_ADAM);
        UPDATE(LS_AMSGRAD);
        UPDATE(LS_RMSPROP);
        UPDATE(LS_RMSPROP_MOMENTUM);
        UPDATE(LS_CENTERED_RMSPROP);
        UPDATE(LS_CENTERED_RMSPROP_MOMENTUM);
        UPDATE(LS_FTRL);
    }
}

void LS_FOR_ISA(ls_average_rows)(float rate, ls_table_part average, const float *weights)
{
    if (average.columns == 1) { /* as in a linear model, which has many */
        for (size_t at = 0; at < average.count * average.stride; at += average.stride)
            average.data[at] = fmaf(rate, weights[at] - average.data[at], average.data[at]);
        return;
    }
    const size_t whole = average.columns - average.columns % LS_LANES;
    for (size_t at = 0; at < average.count * average.stride; at += average.stride) {
        for (size_t i = at; i < at + whole; i += LS_LANES)
            move_average(rate, average.data + i, ls_vf_load(weights + i));
        for (size_t i = at + whole; i < at + average.columns; i++)
            average.data[i] = fmaf(rate, weights[i] - average.data[i], average.data[i]);
    }
}
