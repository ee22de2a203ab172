/* A network, split where its columns meet. What comes from one feed alone is a part. Most models
 * then add the parts up, each times its own rows of a matrix, so a new value for one part changes
 * the sums by one term, and only the tail that follows them need run again. A part that is used in
 * any other way counts as a sum by itself, so every model can be split. */
#ifndef LS_SCORE_SPLIT_NETWORK_H
#define LS_SCORE_SPLIT_NETWORK_H

#include "model/network.h"

typedef struct ls_sum_term {
    size_t feed;             /* of its part; weights count as the ids that they go with */
    ls_range part, sums;     /* its columns among those of all the parts, and of all the sums */
    const ls_tensor *matrix; /* a variable; or NULL if the part is added as it is */
    size_t first_row;        /* of that */
} ls_sum_term;

/* The places of the front's outputs. The tail's only one has each head's loss. */
enum { LS_PARTS, LS_SUMS };

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_split_network {
    ls_network front; /* it takes the model's feeds, and has no outputs if there are no sums */
    ls_network tail;  /* it takes each sum, then each of `id_feeds`, and then the heads' feeds */
    size_t *tail_widths;
    size_t sum_count, sum_width, part_width;
    size_t *id_feeds, id_count;   /* of the model, which the tail reads too */
    ls_sum_term *terms;           /* in the order of their feeds */
    size_t *first_terms;          /* by feed, and one more */
    double front_cost, tail_cost; /* of a row, in multiplications or their like */
    ls_arena arena;
} ls_split_network;

/* The layout is as for ls_network_build. */
ls_status ls_network_split(const ls_spec *spec, const ls_examples *layout, ls_split_network *out,
                           ls_error *err);
void ls_split_network_release(ls_split_network *split);

#endif
