/* A network, split where its columns meet. What comes from one feed alone is a part. Most models
 * then add the parts up, each times its own rows of a matrix, so a new value for one part changes
 * the sums by one term, and only the tail that follows them need run again. A part that is used in
 * any other way counts as a sum by itself, so every model can be split. */
#ifndef LS_SCORE_SPLIT_NETWORK_H
#define LS_SCORE_SPLIT_NETWORK_H

#include "score/score.h"

typedef struct ls_sum_term {
    size_t feed;             /* of its part; weights count as the ids that they go with */
    ls_range part, sums;     /* its columns among those of all the parts, and of all the sums */
    const ls_tensor *matrix; /* a variable; or NULL if the part is added as it is */
    size_t first_row;        /* of that */
    bool alone;              /* the part is the whole sum */
} ls_sum_term;

/* The places of the front's outputs. In prediction the logits come last, and are the tail's
 * only output too. In evaluation, the tail gives each head's loss. */
enum { LS_PARTS, LS_SUMS };

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_split_network {
    ls_network
        front; /* it takes the model's feeds, and has neither of those if there are no sums */
    ls_network
        tail; /* it takes each sum, then each of `id_feeds`, and in evaluation the heads' feeds */
    size_t *tail_widths;
    size_t sum_count, sum_width, part_width;
    size_t *id_feeds, id_count;   /* of the model, which the tail reads too */
    ls_sum_term *terms;           /* in the order of their feeds */
    size_t *first_terms;          /* by feed, and one more */
    const float **matrices;       /* by tensor, row-major, once they are fetched */
    double front_cost, tail_cost; /* of a row, in multiplications or their like */
    ls_arena arena;
} ls_split_network;

/* For LS_EVALUATE or LS_PREDICT. The layout is as for ls_network_build. */
ls_status ls_network_split(const ls_spec *spec, ls_mode mode, const ls_examples *layout,
                           ls_split_network *out, ls_error *err);
void ls_split_network_release(ls_split_network *split);

/* The sums come first in its records. Release it after a failure too. */
ls_status ls_split_lay_out_tail(const ls_split_network *split, ls_examples *out, ls_error *err);

static inline bool ls_split_has_terms(const ls_split_network *split, size_t feed)
{
    return split->first_terms[feed] < split->first_terms[feed + 1];
}

/* Copies the terms' weights, for the call below. */
ls_status ls_split_fetch_matrices(ls_split_network *split, ls_scorer scorer, ls_error *err);

/* Changes a row's sums as its feed changes. Both lists of parts are whole rows. */
void ls_split_change_sums(const ls_split_network *split, size_t feed, const float *parts_now,
                          const float *parts_before, float *sums);

#endif
