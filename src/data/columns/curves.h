/* The inputs that a single number's knots and ramps give. */
#ifndef LS_DATA_COLUMNS_CURVES_H
#define LS_DATA_COLUMNS_CURVES_H

#include "data/columns/transform.h"

/* One end of a trend. */
typedef struct ls_trend_end {
    double anchor, edge, limit;
} ls_trend_end;

static inline ls_trend_end ls_trend_at(const ls_transform *transform, bool high)
{
    const double *points = transform->trend.list;
    return (ls_trend_end){.anchor = points[high ? LS_HIGH_ANCHOR : LS_LOW_ANCHOR],
                          .edge = transform->knots.list[high ? transform->knots.count - 1 : 0],
                          .limit = points[high ? LS_HIGH_LIMIT : LS_LOW_LIMIT]};
}

/* What an input gains for each unit of the number beyond that end: the score, and then each ramp
 * before it is scaled. */
double ls_trend_slope(const ls_transform *transform, ls_trend_end end, size_t input);

/* Writes, in the ramps' places, the level at which each lies more often: its foot or its top. Gives
 * how many of them a typical row has elsewhere. */
double ls_usual_ramps(const ls_transform *transform, float *out);

/* Writes the score, if there are knots, and the ramps. `out` is the row's whole feed. */
void ls_encode_curves(const ls_transform *transform, double x, float *out);

#endif
