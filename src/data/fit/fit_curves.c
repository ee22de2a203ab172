#include "data/fit/fit_curves.h"

#include <float.h>

/* Knots lie about this many deviations apart. */
static const double knot_spacing = 0.125;

/* Nearly the normal quantile of a run's middle, up to a scale. Square roots round alike anywhere.
 */
static double rank_score(const ls_evidence *evidence, ls_range run)
{
    const double below = ((double)run.first + (double)run.count / 2) / (double)evidence->count;
    return 5.4 * (sqrt(sqrt(sqrt(below))) - sqrt(sqrt(sqrt(1 - below))));
}

static ls_range next_run(const ls_evidence *evidence, ls_range run)
{
    return ls_evidence_run(evidence, run.first + run.count);
}

/* Short numbers keep a model's description readable. */
static json_t *short_real(double value)
{
    return json_real(nearbyint(value * 4096) / 4096);
}

typedef struct spread {
    double mean, deviation;
} spread;

static spread spread_of(const ls_evidence *evidence)
{
    const double count = (double)evidence->count;
    double mean = 0, square = 0;
    for (size_t i = 0; i < evidence->count; i++)
        mean += evidence->points[i].x / count;
    for (size_t i = 0; i < evidence->count; i++)
        square += (evidence->points[i].x - mean) * (evidence->points[i].x - mean) / count;
    return (spread){mean, sqrt(square)};
}

static bool is_flag(const ls_evidence *evidence)
{
    const ls_range first = ls_evidence_run(evidence, 0);
    return first.count + next_run(evidence, first).count == evidence->count;
}

/* Ranks tame a long tail, but would stretch a short one, and so bend predictions at the edge. */
static bool has_short_tails(const ls_evidence *evidence, spread all)
{
    const double low = evidence->points[0].x, high = evidence->points[evidence->count - 1].x;
    return fmax(high - all.mean, all.mean - low) <= 2.5 * all.deviation;
}

static json_t *add_knots(json_t *column, const ls_evidence *evidence, json_t *knots, json_t *scores)
{
    column =
        ls_json_put(column, "default_value", json_real(evidence->points[evidence->count / 2].x));
    return ls_json_put(ls_json_put(column, "knots", knots), "scores", scores);
}

static json_t *add_line(json_t *column, const ls_evidence *evidence, spread all, double weight)
{
    const double low = evidence->points[0].x, high = evidence->points[evidence->count - 1].x;
    return add_knots(column, evidence, json_pack("[ff]", low, high),
                     json_pack("[oo]", short_real((low - all.mean) / all.deviation * weight),
                               short_real((high - all.mean) / all.deviation * weight)));
}

static json_t *add_ranks(json_t *column, const ls_evidence *evidence, double weight)
{
    const ls_range first = ls_evidence_run(evidence, 0), second = next_run(evidence, first);
    double mean = 0, square = 0;
    for (ls_range run = first; run.count > 0; run = next_run(evidence, run)) {
        const double score = rank_score(evidence, run),
                     share = (double)run.count / (double)evidence->count;
        mean += share * score;
        square += share * score * score;
    }
    /* A flag's two values lie 2 apart, however rare one is. */
    const double scale = second.count == 0 ? 1
                         : is_flag(evidence)
                             ? (rank_score(evidence, second) - rank_score(evidence, first)) / 2
                             : sqrt(square - mean * mean);
    json_t *knots = json_array(), *scores = json_array();
    double last = -(double)INFINITY;
    for (ls_range run = first, next; run.count > 0; run = next) {
        next = next_run(evidence, run);
        if (next.count > 0 && rank_score(evidence, next) - last < knot_spacing) continue;
        const double score = rank_score(evidence, run);
        knots = ls_json_push(knots, json_real(evidence->points[run.first].x));
        scores = ls_json_push(scores, short_real((score - mean) / scale * weight));
        last = score;
    }
    return add_knots(column, evidence, knots, scores);
}

static double mean_ramp(const ls_evidence *evidence, double low, double high)
{
    double sum = 0;
    for (size_t i = 0; i < evidence->count; i++)
        sum += ls_ramp(evidence->points[i].x, low, high);
    return sum / (double)evidence->count;
}

static json_t *add_ramps(json_t *column, const ls_evidence *evidence, const size_t *cuts,
                         size_t count)
{
    const ls_point *points = evidence->points;
    double low = points[0].x;
    json_t *edges = json_pack("[f]", low), *centers = json_array();
    for (size_t i = 0; i <= count; i++) {
        const double high = i < count ? points[cuts[i] - 1].x / 2 + points[cuts[i]].x / 2
                                      : points[evidence->count - 1].x;
        if (high <= low) continue;
        edges = ls_json_push(edges, json_real(high));
        centers = ls_json_push(centers, short_real(mean_ramp(evidence, low, high)));
        low = high;
    }
    return ls_json_put(ls_json_put(column, "ramp_edges", edges), "ramp_centers", centers);
}

/* The outer quarter of the rows is enough for a steady slope, and near enough to be the edge's. */
static json_t *add_trend(json_t *column, const ls_evidence *evidence, double distance)
{
    const ls_point *points = evidence->points;
    const size_t last = evidence->count - 1;
    size_t low = last / 4, high = last - last / 4;
    while (points[low].x == points[0].x)
        low++;
    while (points[high].x == points[last].x)
        high--;
    return ls_json_put(column, "trend",
                       json_pack("[ffff]", fmax(points[0].x - distance, -(double)FLT_MAX),
                                 points[low].x, points[high].x,
                                 fmin(points[last].x + distance, (double)FLT_MAX)));
}

json_t *ls_add_curves(json_t *column, const ls_evidence *evidence, ls_curve_options options)
{
    const spread all = spread_of(evidence);
    const bool varied = !is_flag(evidence) && all.deviation > 0;
    size_t cuts[LS_MOST_CUTS];
    const size_t count = varied && options.most_ramps > 1
                             ? ls_evidence_cuts(evidence, options.most_ramps - 1, cuts)
                             : 0;
    /* Where a quantity follows the number in a straight line, ranks would only bend it. */
    const bool straight =
        count > 0 && evidence->slot_count == 1 &&
        ls_evidence_left_by_line(evidence) <= ls_evidence_left_by_cuts(evidence, cuts, count);
    column = straight || (varied && has_short_tails(evidence, all))
                 ? add_line(column, evidence, all, options.weight)
                 : add_ranks(column, evidence, options.weight);
    if (count > 0) column = add_ramps(column, evidence, cuts, count);
    return add_trend(column, evidence, options.reach * all.deviation);
}

json_t *ls_value_boundaries(const ls_evidence *evidence)
{
    enum { MOST_VALUES = 256, LEAST_COUNT = 5, LEAST_ROUGHNESS = 4 };
    json_t *boundaries = json_array();
    size_t values = 0;
    for (ls_range run = ls_evidence_run(evidence, 0); run.count > 0; run = next_run(evidence, run))
        values++;
    if (values > MOST_VALUES || !(ls_evidence_roughness(evidence, LEAST_COUNT) > LEAST_ROUGHNESS))
        return boundaries;
    double previous = (double)NAN;
    float last = -INFINITY;
    for (ls_range run = ls_evidence_run(evidence, 0); run.count > 0;
         run = next_run(evidence, run)) {
        if (run.count < LEAST_COUNT) continue;
        const float boundary = (float)(previous / 2 + evidence->points[run.first].x / 2);
        if (boundary > last)
            boundaries = ls_json_push(boundaries, json_real((double)(last = boundary)));
        previous = evidence->points[run.first].x;
    }
    return boundaries;
}
