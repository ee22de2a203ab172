#include "data/columns/curves.h"

double ls_knot_score(const ls_source *source, double x)
{
    const double *knots = source->knots.list, *scores = source->scores.list;
    size_t low = 0, high = source->knots.count - 1;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(x < knots[middle] ? &high : &low) = middle;
    }
    return scores[low] + (scores[high] - scores[low]) * ls_ramp(x, knots[low], knots[high]);
}

static double ramp_at(const ls_source *source, size_t ramp, double x)
{
    return ls_ramp(x, source->ramp_edges.list[ramp], source->ramp_edges.list[ramp + 1]);
}

double ls_trend_slope(const ls_source *source, ls_trend_end end, size_t input)
{
    const double rise =
        input == 0 ? ls_knot_score(source, end.edge) - ls_knot_score(source, end.anchor)
                   : ramp_at(source, input - 1, end.edge) - ramp_at(source, input - 1, end.anchor);
    return rise / (end.edge - end.anchor);
}

static float scaled_ramp(const ls_source *source, size_t ramp, double value)
{
    return (float)((value - source->ramp_centers.list[ramp]) * LS_RAMP_HEIGHT);
}

static void follow_trend(const ls_source *source, bool high, double x, float *score, float *ramps)
{
    const ls_trend_end end = ls_trend_at(source, high);
    const double beyond = (high ? fmin(x, end.limit) : fmax(x, end.limit)) - end.edge;
    *score = (float)(ls_knot_score(source, x) + beyond * ls_trend_slope(source, end, 0));
    for (size_t i = 0; i < source->ramp_centers.count; i++)
        ramps[i] = scaled_ramp(source, i,
                               ramp_at(source, i, x) + beyond * ls_trend_slope(source, end, i + 1));
}

void ls_encode_curves(const ls_source *source, double x, float *out)
{
    const ls_numbers knots = source->knots;
    float *ramps = out + 1 + source->missing_flag;
    if (source->trend.count > 0 && (x < knots.list[0] || x > knots.list[knots.count - 1])) {
        follow_trend(source, x > knots.list[0], x, out, ramps);
        return;
    }
    if (knots.count > 0) *out = (float)ls_knot_score(source, x);
    for (size_t i = 0; i < source->ramp_centers.count; i++)
        ramps[i] = scaled_ramp(source, i, ramp_at(source, i, x));
}
