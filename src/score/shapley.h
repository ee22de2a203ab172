/* Shapley values of a row's columns, by sampling permutations with their reverses. A column gets
 * the mean of what its steps change along the paths and their mirrors. A step changes the sums of
 * the split network by the column's own terms, so only the tail runs again. */
#ifndef LS_SCORE_SHAPLEY_H
#define LS_SCORE_SHAPLEY_H

#include "score/column_paths.h"
#include "score/plans.h"
#include "score/split_network.h"

/* Rows, and what the front makes of each: its parts, its sums and its logits, end to end. */
typedef struct ls_front_rows {
    char *records;
    float *outputs;
} ls_front_rows;

/* All that serves the rows of one layout. Starts as {0}, and must not move. Release it after a
 * failure too. */
typedef struct ls_shapley {
    ls_column_paths paths;
    ls_range *heads;     /* by head: its places among the explained outputs */
    size_t output_count; /* of those; each has its baseline, and then a value for each column */

    ls_examples layout, tail_layout;
    ls_split_network split;
    ls_plan_request front, tail;
    size_t logit_count;
    size_t *tail_offsets; /* by feed: of its ids in the tail's record, or SIZE_MAX */
    ls_table table;
    ls_bound_chunk bound;
    ls_front_rows background;
    struct ls_shapley_lane *lanes; /* each serves one thread at a time */
    size_t lane_count, ready_lanes;
    ls_arena arena;
} ls_shapley;

/* Takes over the layout, which is of ls_lay_out_mixed. Without a cache there is only one lane, on
 * the caller's thread, and its plans have all the threads. */
ls_status ls_shapley_open(ls_scorer scorer, ls_examples layout, size_t most_lanes, ls_shapley *self,
                          ls_error *err);
void ls_shapley_release(ls_shapley *self);

/* Makes so many lanes ready, up to `lane_count`. */
ls_status ls_shapley_prepare(ls_shapley *self, size_t lanes, ls_error *err);

/* How many values a row has. */
static inline size_t ls_shapley_width(const ls_shapley *self)
{
    return self->output_count * (1 + self->paths.column_count);
}

typedef struct ls_shapley_row {
    const ls_bound_chunk *chunk;
    size_t row;
    const char *record;
} ls_shapley_row;

/* Writes the row's values, in the units of its predictions. */
ls_status ls_shapley_explain(const ls_shapley *self, size_t lane_number, ls_shapley_row row,
                             double *out, ls_error *err);

#endif
