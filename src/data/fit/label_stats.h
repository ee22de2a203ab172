/* Measures a column's association with the label, on a bounded sample of the training rows. A gain
 * is the label's variation that something explains, in units where chance gives about 1. */
#ifndef LS_DATA_FIT_LABEL_STATS_H
#define LS_DATA_FIT_LABEL_STATS_H

#include "data/schema/schema.h"

/* A row's label is the vector that is `value` at `slot` and 0 elsewhere. */
typedef struct ls_point {
    double x, value;
    uint32_t slot, row;
} ls_point;

typedef struct ls_label_stats {
    ls_point *rows; /* the sample, with no x */
    size_t row_count;
    size_t slot_count; /* 0 if the label is of no help */
    double variance;
    ls_point *points; /* the `count` that have the current column, in its order; then the others */
    size_t count;
    ls_point *spare; /* scratch: as many as the rows */
    double *sums;    /* scratch: three times the slots */
    ls_arena arena;
} ls_label_stats;

/* Release the arena after a failure too. */
ls_status ls_label_stats_open(const ls_schema *schema, ls_label_stats *stats, ls_error *err);

/* Makes a column of width 1 the current one. A category's x is the number of its word. */
void ls_label_stats_take(ls_label_stats *stats, const ls_column *column);

/* The points from `first` on that have its x. */
static inline ls_range ls_label_stats_run(const ls_label_stats *stats, size_t first)
{
    size_t end = first;
    while (end < stats->count && stats->points[end].x == stats->points[first].x)
        end++;
    return (ls_range){first, end - first};
}

/* The gain, beyond chance, of cutting the points into `parts` of about one size, between unequal x.
 */
double ls_label_stats_gain(const ls_label_stats *stats, size_t parts);

enum { LS_MOST_CUTS = 47 };

/* Grows a decision tree, best cut first, while a cut gains clearly more than chance. Gives the
 * count of cuts, each as the place of the first point after it, in rising order. */
size_t ls_label_stats_cuts(const ls_label_stats *stats, size_t most, bool in_folds,
                           size_t cuts[LS_MOST_CUTS]);

/* The label's variation that is left by a straight line in x, and by the mean of each piece between
 * the cuts. Both are in units of its variance. */
double ls_label_stats_left_by_line(const ls_label_stats *stats);
double ls_label_stats_left_by_cuts(const ls_label_stats *stats, const size_t *cuts, size_t count);

/* How far the label at each value of x lies from that at its neighbours, counting only values that
 * occur `least` times. A smooth effect gives about 1. */
double ls_label_stats_roughness(const ls_label_stats *stats, size_t least);

/* Whether x alone all but settles the label. */
bool ls_label_stats_is_decisive(const ls_label_stats *stats, bool ordered);

#endif
