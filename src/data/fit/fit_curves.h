/* The default encoding of a single number, which docs/reference/data.md explains. */
#ifndef LS_DATA_FIT_FIT_CURVES_H
#define LS_DATA_FIT_FIT_CURVES_H

#include "data/fit/label_stats.h"

typedef struct ls_curve_options {
    double weight; /* scales the scores */
    double reach;  /* in deviations: how far the inputs go on beyond the range; may be 0 */
    size_t most_ramps;
    bool in_folds; /* it is for one fold's network among several */
} ls_curve_options;

/* Both take the current column of `stats`, which must have two values or more. This adds the knots,
 * the ramps and the trend to a numeric column, in the manner of ls_json_put. */
json_t *ls_add_curves(json_t *column, const ls_label_stats *stats, ls_curve_options options);

/* Boundaries that give each common value a bucket. The list is empty unless the label jumps about
 * from one value to the next. */
json_t *ls_value_boundaries(const ls_label_stats *stats);

#endif
