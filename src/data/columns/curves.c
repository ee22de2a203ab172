#include "data/columns/curves.h"

/* The number of the last point at or below x, or 0; but never the very last, unless it is alone.
 * The search takes no branch on x, which no CPU could predict. */
static size_t segment_of(ls_numbers points, double x)
{
    size_t low = 0;
    for (size_t left = points.count - 1; left > 1; left -= left / 2)
        low += x < points.list[low + left / 2] ? 0 : left / 2;
    return low;
}

/* Straight between the knots, and level beyond them. */
static double knot_score(const ls_transform *transform, double x)
{
    const double *knots = transform->knots.list, *scores = transform->scores.list;
    const size_t low = segment_of(transform->knots, x), high = low + (transform->knots.count > 1);
    return scores[low] + (scores[high] - scores[low]) * ls_ramp(x, knots[low], knots[high]);
}

static double ramp_at(const ls_transform *transform, size_t ramp, double x)
{
    return ls_ramp(x, transform->ramp_edges.list[ramp], transform->ramp_edges.list[ramp + 1]);
}

double ls_trend_slope(const ls_transform *transform, ls_trend_end end, size_t input)
{
    const double rise =
        input == 0
            ? knot_score(transform, end.edge) - knot_score(transform, end.anchor)
            : ramp_at(transform, input - 1, end.edge) - ramp_at(transform, input - 1, end.anchor);
    return rise / (end.edge - end.anchor);
}

static float scaled_ramp(const ls_transform *transform, size_t ramp, double value)
{
    return (float)((value - transform->ramp_centers.list[ramp]) * transform->ramp_height);
}

static void follow_trend(const ls_transform *transform, bool high, double x, float *score,
                         float *ramps)
{
    const ls_trend_end end = ls_trend_at(transform, high);
    const double beyond = (high ? fmin(x, end.limit) : fmax(x, end.limit)) - end.edge;
    *score = (float)(knot_score(transform, x) + beyond * ls_trend_slope(transform, end, 0));
    for (size_t i = 0; i < transform->ramp_centers.count; i++)
        ramps[i] =
            scaled_ramp(transform, i,
                        ramp_at(transform, i, x) + beyond * ls_trend_slope(transform, end, i + 1));
}

double ls_usual_ramps(const ls_transform *transform, float *out)
{
    double unusual = 0;
    for (size_t i = 0; i < transform->ramp_centers.count; i++) {
        const double mean = transform->ramp_centers.list[i], level = mean > 0.5;
        out[1 + transform->missing_flag + i] = scaled_ramp(transform, i, level);
        unusual += fabs(mean - level);
    }
    return unusual;
}

void ls_encode_curves(const ls_transform *transform, double x, float *out)
{
    static const double levels[] = {0, 1}; /* a table, or the compiler would branch */
    const ls_numbers knots = transform->knots;
    float *ramps = out + 1 + transform->missing_flag;
    if (transform->trend.count > 0 && (x < knots.list[0] || x > knots.list[knots.count - 1])) {
        follow_trend(transform, x > knots.list[0], x, out, ramps);
        return;
    }
    if (knots.count > 0) *out = (float)knot_score(transform, x);
    if (transform->ramp_centers.count == 0) return;
    const size_t rising = segment_of(transform->ramp_edges, x);
    for (size_t i = 0; i < transform->ramp_centers.count; i++)
        ramps[i] = scaled_ramp(transform, i, levels[i < rising]);
    ramps[rising] = scaled_ramp(transform, rising, ramp_at(transform, rising, x));
}
