/* The inside of an all-reduce.
 *
 * The tensors lie end to end in one array for each of this rank's blocks, so packing them copies
 * nothing, and the totals replace the first array. The arrays are cut into pieces. An algorithm
 * only writes down this rank's steps for a piece, and one loop runs a few pieces at a time, each as
 * far as its messages allow. Ranges count cache lines. */
#ifndef LS_COMM_COLLECTIVE_REDUCE_PLAN_H
#define LS_COMM_COLLECTIVE_REDUCE_PLAN_H

#include "comm/collective/call.h"
#include "comm/collective/grain_tree.h"
#include "comm/collective/reduce_options.h"

/* Receiving steps are posted ahead, and waited for in their turn. A total only comes after our own
 * term of it has left, so it can land where that term was. */
typedef enum ls_step_kind {
    LS_STEP_FOLD,       /* sums this rank's own blocks into the first array */
    LS_STEP_SEND_TERM,  /* from array `block` */
    LS_STEP_TAKE_TERM,  /* into scratch, and keeps it for the tree */
    LS_STEP_ADD_TERM,   /* into scratch, and adds it to the first array */
    LS_STEP_TREE,       /* sums the terms taken, and our own */
    LS_STEP_SEND_TOTAL, /* from the first array */
    LS_STEP_TAKE_TOTAL  /* into it */
} ls_step_kind;

typedef struct ls_step {
    ls_step_kind kind;
    size_t peer;
    ls_range lines;
    size_t block;
    size_t grain;   /* it is skipped in a round that does not reach this one */
    size_t scratch; /* lines into the piece's scratch */
    ls_transfer transfer;
} ls_step;

typedef struct ls_reduce_piece {
    ls_algorithm algorithm;
    ls_range lines;
    size_t turn;    /* spreads the work that falls to one rank */
    size_t tensors; /* how many must be ready */
    ls_range steps;
    size_t next_step, next_unsent; /* in this round */
    bool started;
} ls_reduce_piece;

struct ls_all_reduce {
    ls_comm *comm;
    size_t tensor_count, *offsets; /* in lines */
    size_t values, lines;
    uint64_t digest; /* of all that the ranks must agree on */

    size_t total_grains;
    size_t *firsts;   /* the first grain of everyone's blocks, in order */
    ls_range *blocks; /* which of them each rank has */
    float *arrays[LS_MOST_BLOCKS];

    ls_reduce_piece *pieces; /* in the order in which they become ready */
    size_t piece_count;
    ls_step *steps;
    float *scratch; /* for a window of pieces, which take its places in turn */
    size_t window, scratch_lines;

    ls_call call;
    size_t grains, ready;
    size_t opened, retired;       /* pieces */
    size_t term_count, own_count; /* the blocks that this round reaches */
    ls_join *joins, own_joins[LS_MOST_BLOCKS];
    float **terms;
    ls_arena arena;
};

/* The longest piece that the algorithm should be given. */
size_t ls_csv_piece_lines(ls_algorithm algorithm, size_t comm_size);

/* Writes every piece's steps, and sets `scratch_lines`. */
ls_status ls_reduce_write_steps(ls_all_reduce *reduce, ls_error *err);

#endif
