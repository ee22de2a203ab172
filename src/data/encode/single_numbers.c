#include "data/encode/single_numbers.h"

enum { BLOCK_ROWS = 128, TOGETHER = 8, LANES = 4 };

typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

typedef struct block {
    const ls_transform *transform;
    size_t count;
    double values[BLOCK_ROWS]; /* after the default, and padded for the search */
    char *out;
    size_t stride;
} block;

static float *feed_at(const block *in, size_t row)
{
    return (float *)(void *)(in->out + row * in->stride);
}

/* For each value, the last point but one that is not above it, or else the first. Several rows take
 * each step together, so their loads overlap. */
static void find_segments(const block *in, ls_numbers points, size_t *segments)
{
    for (size_t first = 0; first < in->count; first += TOGETHER) {
        size_t found[TOGETHER] = {0};
        for (size_t left = points.count - 1; left > 1; left -= left / 2) {
            const size_t half = left / 2;
#pragma GCC unroll 8
            for (size_t i = 0; i < TOGETHER; i++) {
                const size_t middle = found[i] + half;
                found[i] = in->values[first + i] >= points.list[middle] ? middle : found[i];
            }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < TOGETHER; i++)
            segments[first + i] = found[i];
    }
}

/* As ls_ramp, with no branch. */
static double ramp_from(const double *edges, double x)
{
    const double rise = (x - edges[0]) / (edges[1] - edges[0]), above = rise > 0 ? rise : 0;
    return above < 1 ? above : 1;
}

static void write_standard_scores(const block *in)
{
    const ls_transform *transform = in->transform;
    const float scale = ls_transform_scale(transform), clip = (float)transform->clip;
    for (size_t i = 0; i < in->count; i++) {
        const float score = (float)(in->values[i] - transform->mean) * scale;
        *feed_at(in, i) = score > clip ? clip : score < -clip ? -clip : score;
    }
}

static void write_knot_scores(const block *in)
{
    const ls_numbers knots = in->transform->knots;
    size_t segments[BLOCK_ROWS];
    find_segments(in, knots, segments);
    for (size_t i = 0; i < in->count; i++) {
        const double *scores = in->transform->scores.list + segments[i],
                     rise = ramp_from(knots.list + segments[i], in->values[i]);
        *feed_at(in, i) = (float)(scores[0] + (scores[1] - scores[0]) * rise);
    }
}

static float scaled(double ramp, double center, double height)
{
    return (float)((ramp - center) * height);
}

/* Some neighbouring ramps of each row: at their tops before the row's own, and else at their feet.
 */
static void write_levels(const block *in, const size_t *segments, size_t first, size_t count)
{
    const double *centers = in->transform->ramp_centers.list + first;
    float levels[2][LANES] = {{0}};
    for (size_t i = 0; i < count; i++) {
        levels[0][i] = scaled(0, centers[i], in->transform->ramp_height);
        levels[1][i] = scaled(1, centers[i], in->transform->ramp_height);
    }
    lanes feet, tops;
    memcpy(&feet, levels[0], sizeof feet);
    memcpy(&tops, levels[1], sizeof tops);
    const lanes ramps = (lanes){0, 1, 2, 3} + (int32_t)first;
    char *to = (char *)(feed_at(in, 0) + 1 + in->transform->missing_flag + first);
    const size_t stride = in->stride;
    for (const size_t *own = segments, *end = own + in->count; own < end; own++, to += stride) {
        const lanes chosen = feet ^ ((feet ^ tops) & (ramps < (int32_t)*own));
        if (count == LANES)
            memcpy(to, &chosen, sizeof chosen);
        else
            memcpy(to, &chosen, count * sizeof(float));
    }
}

static void write_ramps(const block *in)
{
    const ls_transform *transform = in->transform;
    const ls_numbers centers = transform->ramp_centers;
    size_t segments[BLOCK_ROWS];
    find_segments(in, transform->ramp_edges, segments);
    const size_t count = ls_min(centers.count, LANES);
    for (size_t first = 0; first < centers.count; first += LANES)
        write_levels(in, segments, ls_min(first, centers.count - count), count);
    for (size_t i = 0; i < in->count; i++) {
        const size_t own = segments[i];
        feed_at(in, i)[1 + transform->missing_flag + own] =
            scaled(ramp_from(transform->ramp_edges.list + own, in->values[i]), centers.list[own],
                   transform->ramp_height);
    }
}

static void read_values(block *in, const ls_bound_transform *bound, size_t first_row)
{
    const ls_transform *transform = in->transform;
    for (size_t i = 0; i < in->count; i++) {
        const double given =
            ls_number_at(bound->values, ls_bound_transform_first_cell(bound, first_row + i));
        const double choices[] = {given, transform->default_value};
        const bool missing = isnan(given);
        in->values[i] = choices[missing];
        if (transform->missing_flag) feed_at(in, i)[1] = (float)missing;
    }
    for (size_t i = in->count; i % TOGETHER != 0; i++)
        in->values[i] = 0;
}

ls_status ls_encode_single_numbers(const ls_bound_transform *bound, ls_range *rows, char *out,
                                   size_t stride, ls_error *err)
{
    const ls_transform *transform = bound->transform;
    const ls_numbers knots = transform->knots;
    const bool has_trend = transform->trend.count > 0;
    const double least = has_trend ? knots.list[0] : -(double)INFINITY,
                 greatest = has_trend ? knots.list[knots.count - 1] : (double)INFINITY;
    block in;
    in.transform = transform;
    in.stride = stride;
    for (size_t done = 0; done < rows->count; done += in.count) {
        in.count = ls_min(rows->count - done, BLOCK_ROWS);
        in.out = out + done * stride;
        read_values(&in, bound, rows->first + done);
        (knots.count > 0 ? write_knot_scores : write_standard_scores)(&in);
        if (transform->ramp_centers.count > 0) write_ramps(&in);
        /* The few that follow a trend, and any that is missing with no default. */
        for (size_t i = 0; i < in.count; i++) {
            if (in.values[i] >= least && in.values[i] <= greatest) continue;
            const ls_status status =
                ls_bound_transform_encode(bound, rows->first + done + i, feed_at(&in, i), 0, err);
            if (status == LS_OK) continue;
            rows->count = done + i;
            return status;
        }
    }
    return LS_OK;
}
