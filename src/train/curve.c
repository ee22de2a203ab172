#include "train/curve.h"

#include "base/numbers.h"

/* A point covers 2^level steps. */
static unsigned level_of(uint64_t steps)
{
    return ls_ceil_log2(ls_ceil_div(steps, LS_CURVE_POINTS));
}

static size_t point_count(const ls_curve *curve)
{
    return ls_ceil_div(curve->steps, (uint64_t)1 << level_of(curve->steps));
}

static void halve(ls_curve *curve)
{
    ls_curve halved = {.steps = curve->steps};
    for (size_t i = 0; i < LS_CURVE_POINTS; i++) {
        halved.loss_sums[i / 2] += curve->loss_sums[i];
        if (!curve->validated[i]) continue;
        halved.validation_losses[i / 2] = curve->validation_losses[i];
        halved.validated[i / 2] = true;
    }
    *curve = halved;
}

void ls_curve_add_step(ls_curve *curve, double loss)
{
    const unsigned level = level_of(curve->steps + 1);
    if (level > level_of(curve->steps)) halve(curve);
    curve->loss_sums[curve->steps++ >> level] += loss;
}

void ls_curve_add_validation(ls_curve *curve, double loss)
{
    const size_t point = (curve->steps - 1) >> level_of(curve->steps);
    curve->validation_losses[point] = loss;
    curve->validated[point] = true;
}

json_t *ls_curve_describe(const ls_curve *curve)
{
    json_t *points = json_array();
    for (size_t i = 0; i < point_count(curve); i++) {
        json_t *point = json_pack("[f]", curve->loss_sums[i]);
        if (curve->validated[i])
            point = ls_json_push(point, json_real(curve->validation_losses[i]));
        points = ls_json_push(points, point);
    }
    return points;
}

void ls_curve_parse(const json_t *description, uint64_t steps, ls_curve *curve)
{
    *curve = (ls_curve){.steps = steps};
    for (size_t i = 0; i < point_count(curve); i++) {
        const json_t *point = json_array_get(description, i);
        curve->loss_sums[i] = json_number_value(json_array_get(point, 0));
        curve->validation_losses[i] = json_number_value(json_array_get(point, 1));
        curve->validated[i] = json_array_size(point) > 1;
    }
}

json_t *ls_curve_report(const ls_curve *curve, uint64_t first_step, double scale)
{
    const uint64_t span = (uint64_t)1 << level_of(curve->steps);
    json_t *points = json_array();
    for (size_t i = 0; i < point_count(curve); i++) {
        const uint64_t end = ls_min((i + 1) * span, curve->steps);
        json_t *point =
            json_pack("{so so}", "step", ls_json_count(first_step + end), "loss",
                      ls_json_number(curve->loss_sums[i] / (double)(end - i * span) * scale));
        if (curve->validated[i])
            point = ls_json_put(point, "validation_loss", json_real(curve->validation_losses[i]));
        points = ls_json_push(points, point);
    }
    return points;
}
