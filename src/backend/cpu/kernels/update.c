/* The optimizers and the moving average, for matrices and gathered table rows alike. */
#include "backend/cpu/kernels/tile.h"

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

LS_INLINE ls_vf next_weight(ls_rule rule, const ls_update *update, ls_vf weight, ls_vf gradient,
                            float *first, float *second)
{
    switch (rule) {
    case LS_MOMENTUM: return weight + decay(first, update->keep[0], -update->rate * gradient);
    case LS_ADAGRAD: {
        const ls_vf squares = ls_vf_fma(gradient, gradient, ls_vf_load(first));
        ls_vf_store(first, squares);
        return weight - update->rate * gradient / (ls_vf_sqrt(squares) + update->epsilon);
    }
    case LS_ADAM: {
        const ls_vf m = decay(first, update->keep[0], update->take[0] * gradient);
        const ls_vf v = decay(second, update->keep[1], update->take[1] * gradient * gradient);
        return weight - update->rate * m / (ls_vf_sqrt(v) + update->epsilon);
    }
    case LS_SGD: break;
    }
    return ls_vf_fma(ls_vf_splat(-update->rate), gradient, weight);
}

LS_INLINE void update_block(ls_rule rule, size_t states, ls_update update, const ls_block *gradient,
                            const ls_view *parts)
{
    const size_t size = gradient->rows * LS_PANEL;
    for (size_t column = 0; column < gradient->columns; column += LS_PANEL) {
        const float *gradients = ls_view_at(gradient->view, 0, column);
        float *weights = ls_view_at(parts[0], 0, column);
        float *first = ls_view_at(parts[ls_min(1, states)], 0, column);
        float *second = ls_view_at(parts[ls_min(2, states)], 0, column);
        for (size_t i = 0; i < size; i += LS_LANES) {
            ls_vf weight = ls_vf_load(weights + i);
            if (update.shrink != 0) weight = ls_vf_fma(ls_vf_splat(update.shrink), weight, weight);
            ls_vf_store(weights + i, next_weight(rule, &update, weight, ls_vf_load(gradients + i),
                                                 first + i, second + i));
        }
    }
}

void LS_FOR_ISA(ls_update)(const ls_update *update, ls_block gradient, const ls_view *parts)
{
    const size_t states = ls_rule_state_count(update->rule);
    switch (update->rule) {
    case LS_SGD: update_block(LS_SGD, states, *update, &gradient, parts); break;
    case LS_MOMENTUM: update_block(LS_MOMENTUM, states, *update, &gradient, parts); break;
    case LS_ADAGRAD: update_block(LS_ADAGRAD, states, *update, &gradient, parts); break;
    case LS_ADAM: update_block(LS_ADAM, states, *update, &gradient, parts); break;
    }
}

void LS_FOR_ISA(ls_average)(float rate, ls_block average, ls_view weights)
{
    for (size_t column = 0; column < average.columns; column += LS_PANEL) {
        const float *from = ls_view_at(weights, 0, column);
        float *to = ls_view_at(average.view, 0, column);
        for (size_t i = 0; i < average.rows * LS_PANEL; i += LS_LANES) {
            const ls_vf old = ls_vf_load(to + i);
            ls_vf_store(to + i, ls_vf_fma(ls_vf_splat(rate), ls_vf_load(from + i) - old, old));
        }
    }
}
