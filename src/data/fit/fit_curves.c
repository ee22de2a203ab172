#include "data/fit/fit_curves.h"

#include <float.h>

/* Knots lie about this many deviations apart. */
static const double knot_spacing = 0.125;

/* Nearly the normal quantile of a run's middle, up to a scale. Square roots round alike anywhere.
 */
static double rank_score(const ls_label_stats *stats, ls_range run)
{
    const double below = ((double)run.first + (double)run.count / 2) / (double)stats->count;
    return 5.4 * (sqrt(sqrt(sqrt(below))) - sqrt(sqrt(sqrt(1 - below))));
}

static ls_range next_run(const ls_label_stats *stats, ls_range run)
{
    return ls_label_stats_run(stats, run.first + run.count);
}

/* Short numbers keep a model's description readable. */
static json_t *short_real(double value)
{
    return json_real(nearbyint(value * 4096) / 4096);
}

typedef struct spread {
    double mean, deviation;
} spread;

static spread spread_of(const ls_label_stats *stats)
{
    const double count = (double)stats->count;
    double mean = 0, square = 0;
    for (size_t i = 0; i < stats->count; i++)
        mean += stats->points[i].x / count;
    for (size_t i = 0; i < stats->count; i++)
        square += (stats->points[i].x - mean) * (stats->points[i].x - mean) / count;
    return (spread){.mean = mean, .deviation = sqrt(square)};
}

static bool is_flag(const ls_label_stats *stats)
{
    const ls_range first = ls_label_stats_run(stats, 0);
    return first.count + next_run(stats, first).count == stats->count;
}

/* Ranks tame a long tail, but would stretch a short one, and so bend predictions at the edge. */
static bool has_short_tails(const ls_label_stats *stats, spread all)
{
    const double low = stats->points[0].x, high = stats->points[stats->count - 1].x;
    return fmax(high - all.mean, all.mean - low) <= 2.5 * all.deviation;
}

static json_t *add_knots(json_t *column, const ls_label_stats *stats, json_t *knots, json_t *scores)
{
    column = ls_json_put(column, "default_value", json_real(stats->points[stats->count / 2].x));
    return ls_json_put(ls_json_put(column, "knots", knots), "scores", scores);
}

static json_t *add_line(json_t *column, const ls_label_stats *stats, spread all, double weight)
{
    const double low = stats->points[0].x, high = stats->points[stats->count - 1].x;
    return add_knots(column, stats, json_pack("[ff]", low, high),
                     json_pack("[oo]", short_real((low - all.mean) / all.deviation * weight),
                               short_real((high - all.mean) / all.deviation * weight)));
}

static json_t *add_ranks(json_t *column, const ls_label_stats *stats, double weight)
{
    const ls_range first = ls_label_stats_run(stats, 0), second = next_run(stats, first);
    double mean = 0, square = 0;
    for (ls_range run = first; run.count > 0; run = next_run(stats, run)) {
        const double score = rank_score(stats, run),
                     share = (double)run.count / (double)stats->count;
        mean += share * score;
        square += share * score * score;
    }
    /* A flag's two values lie 2 apart, however rare one is. */
    const double scale = second.count == 0 ? 1
                         : is_flag(stats)
                             ? (rank_score(stats, second) - rank_score(stats, first)) / 2
                             : sqrt(square - mean * mean);
    json_t *knots = json_array(), *scores = json_array();
    double last = -(double)INFINITY;
    for (ls_range run = first, next; run.count > 0; run = next) {
        next = next_run(stats, run);
        if (next.count > 0 && rank_score(stats, next) - last < knot_spacing) continue;
        const double score = rank_score(stats, run);
        knots = ls_json_push(knots, json_real(stats->points[run.first].x));
        scores = ls_json_push(scores, short_real((score - mean) / scale * weight));
        last = score;
    }
    return add_knots(column, stats, knots, scores);
}

static double mean_ramp(const ls_label_stats *stats, double low, double high)
{
    double sum = 0;
    for (size_t i = 0; i < stats->count; i++)
        sum += ls_ramp(stats->points[i].x, low, high);
    return sum / (double)stats->count;
}

static json_t *add_ramps(json_t *column, const ls_label_stats *stats, const size_t *cuts,
                         size_t count)
{
    const ls_point *points = stats->points;
    double low = points[0].x;
    json_t *edges = json_pack("[f]", low), *centers = json_array();
    for (size_t i = 0; i <= count; i++) {
        const double high = i < count ? points[cuts[i] - 1].x / 2 + points[cuts[i]].x / 2
                                      : points[stats->count - 1].x;
        if (high <= low) continue;
        edges = ls_json_push(edges, json_real(high));
        centers = ls_json_push(centers, short_real(mean_ramp(stats, low, high)));
        low = high;
    }
    return ls_json_put(ls_json_put(column, "ramp_edges", edges), "ramp_centers", centers);
}

/* The outer quarter of the rows is enough for a steady slope, and near enough to be the edge's. */
static json_t *add_trend(json_t *column, const ls_label_stats *stats, double distance)
{
    const ls_point *points = stats->points;
    const size_t last = stats->count - 1;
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

json_t *ls_add_curves(json_t *column, const ls_label_stats *stats, ls_curve_options options)
{
    const spread all = spread_of(stats);
    const bool varied = !is_flag(stats) && all.deviation > 0;
    size_t cuts[LS_MOST_CUTS];
    const size_t count =
        varied && options.most_ramps > 1
            ? ls_label_stats_cuts(stats, options.most_ramps - 1, options.in_folds, cuts)
            : 0;
    /* Where a quantity follows the number in a straight line, ranks would only bend it. */
    const bool straight =
        count > 0 && stats->slot_count == 1 &&
        ls_label_stats_left_by_line(stats) <= ls_label_stats_left_by_cuts(stats, cuts, count);
    column = straight || (varied && has_short_tails(stats, all))
                 ? add_line(column, stats, all, options.weight)
                 : add_ranks(column, stats, options.weight);
    if (count > 0) column = add_ramps(column, stats, cuts, count);
    /* Taller ramps are learnt sooner, which pays where the input scale can hold them back. */
    if (count > 0 && options.in_folds) column = ls_json_put(column, "ramp_height", json_real(1));
    return options.reach > 0 ? add_trend(column, stats, options.reach * all.deviation) : column;
}

json_t *ls_value_boundaries(const ls_label_stats *stats)
{
    enum { MOST_VALUES = 256, LEAST_COUNT = 5, LEAST_ROUGHNESS = 4 };
    json_t *boundaries = json_array();
    size_t values = 0;
    for (ls_range run = ls_label_stats_run(stats, 0); run.count > 0; run = next_run(stats, run))
        values++;
    if (values > MOST_VALUES || !(ls_label_stats_roughness(stats, LEAST_COUNT) > LEAST_ROUGHNESS))
        return boundaries;
    double previous = (double)NAN;
    float last = -INFINITY;
    for (ls_range run = ls_label_stats_run(stats, 0); run.count > 0; run = next_run(stats, run)) {
        if (run.count < LEAST_COUNT) continue;
        const float boundary = (float)(previous / 2 + stats->points[run.first].x / 2);
        if (boundary > last)
            boundaries = ls_json_push(boundaries, json_real((double)(last = boundary)));
        previous = stats->points[run.first].x;
    }
    return boundaries;
}
