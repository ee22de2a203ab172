/* What each optimizer does to one weight. */
#include "backend/reference/reference.h"

#include "base/math/functions.h"

static float flush(float state)
{
    return fabsf(state) < LS_SMALLEST_STATE ? 0 : state;
}

static float sign_times(float x, float size)
{
    return x < 0 ? -size : x > 0 ? size : 0;
}

static void adam(const ls_update *update, float gradient, float *parts)
{
    parts[1] = flush(fmaf(update->keep[0], parts[1], update->take[0] * gradient));
    parts[2] = flush(fmaf(update->keep[1], parts[2], update->take[1] * gradient * gradient));
    const bool amsgrad = update->rule == LS_AMSGRAD;
    if (amsgrad && !(parts[3] > parts[2])) parts[3] = parts[2];
    parts[0] -= update->rate * parts[1] / (sqrtf(parts[amsgrad ? 3 : 2]) + update->epsilon);
}

static void rmsprop(const ls_update *update, float gradient, float *parts, bool centered,
                    bool momentum)
{
    float spread = parts[1] =
        flush(fmaf(update->keep[1], parts[1], update->take[1] * gradient * gradient));
    if (centered) {
        parts[2] = flush(fmaf(update->keep[0], parts[2], update->take[0] * gradient));
        spread = fmaf(-parts[2], parts[2], spread);
        if (spread < 0) spread = 0;
    }
    if (!momentum) {
        parts[0] -= update->rate * gradient / (sqrtf(spread) + update->epsilon);
        return;
    }
    float *velocity = &parts[centered ? 3 : 2];
    *velocity = flush(fmaf(update->momentum, *velocity,
                           update->rate * gradient / sqrtf(spread + update->epsilon)));
    parts[0] -= *velocity;
}

static float raised(float x, float power)
{
    return power == 0.5F ? sqrtf(x) : power == 0 ? 1 : ls_exp(power * ls_log(x));
}

static void ftrl(const ls_update *update, float gradient, float *parts)
{
    const float before = raised(parts[1], update->ftrl.power);
    parts[1] = fmaf(gradient, gradient, parts[1]);
    const float root = raised(parts[1], update->ftrl.power);
    const float slope = fmaf(update->ftrl.twice_shrinkage, parts[0], gradient);
    parts[2] =
        flush(parts[2] + (update->ftrl.pace * slope - (root - before) / update->rate * parts[0]));
    const float curvature = (root + update->ftrl.beta) / update->rate + update->ftrl.twice_l2;
    parts[0] = fabsf(parts[2]) <= update->ftrl.l1 || curvature == 0
                   ? 0
                   : (sign_times(parts[2], update->ftrl.l1) - parts[2]) / curvature;
}

void ls_reference_update(const ls_update *update, float gradient, float *parts)
{
    if (update->adjusts)
        gradient = fmaf(update->twice_l2, parts[0],
                        gradient * update->scale + sign_times(parts[0], update->l1));
    if (update->shrink != 0) parts[0] = fmaf(update->shrink, parts[0], parts[0]);
    switch (update->rule) {
    case LS_SGD: parts[0] = fmaf(-update->rate, gradient, parts[0]); break;
    case LS_MOMENTUM:
    case LS_NESTEROV:
        parts[1] = flush(fmaf(update->momentum, parts[1], -update->rate * gradient));
        parts[0] += update->rule == LS_MOMENTUM
                        ? parts[1]
                        : fmaf(update->momentum, parts[1], -update->rate * gradient);
        break;
    case LS_ADAGRAD:
        parts[1] = fmaf(gradient, gradient, parts[1]);
        parts[0] -= update->rate * gradient / (sqrtf(parts[1]) + update->epsilon);
        break;
    case LS_ADAM:
    case LS_AMSGRAD: adam(update, gradient, parts); break;
    case LS_RMSPROP: rmsprop(update, gradient, parts, false, false); break;
    case LS_RMSPROP_MOMENTUM: rmsprop(update, gradient, parts, false, true); break;
    case LS_CENTERED_RMSPROP: rmsprop(update, gradient, parts, true, false); break;
    case LS_CENTERED_RMSPROP_MOMENTUM: rmsprop(update, gradient, parts, true, true); break;
    case LS_FTRL: ftrl(update, gradient, parts); break;
    }
}
