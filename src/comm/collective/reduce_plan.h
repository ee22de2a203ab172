/* The inside of an all-reduce.
 *
 * The tensors lie end to end in one array for each of this rank's blocks, so packing them copies
 * nothing, and the totals replace the first array. The arrays are cut into pieces. An algorithm
 * only writes down this rank's steps for a piece, and one loop runs a few pieces at a time, each as
 * far as its messages allow. Ranges count cache lines. */
#ifndef LS_COMM_COLLECTIVE_REDUCE_PLAN_H
#define LS_COMM_COLLECTIVE_REDUCE_PLAN_H

#include "comm/collective/all_reduce.h"
#include "comm/collective/call.h"

/* Values are summed and sent in whole cache lines. */
enum { LS_LINE_FLOATS = 16 };

/* The top of the fixed tree over grains. Term `right` is added to term `left`, which then stands
 * for both. */
typedef struct ls_join {
    size_t left, right;
} ls_join;

/* Writes the count - 1 joins of blocks that lie side by side, given the first grain of each. */
void ls_tree_joins(const size_t *firsts, size_t count, ls_join *joins);

/* Sums at least one term, and overwrites them all. `total` may be one of them. */
void ls_tree_sum(float *const *terms, const ls_join *joins, size_t count, size_t lines,
                 float *total);

/* `sum` may be either operand. */
void ls_add_lines(const float *left, const float *right, size_t lines, float *sum);

enum { LS_MOST_REDUCE_ENTRIES = 16 };

typedef enum ls_algorithm {
    LS_REDUCE_TREE,
    LS_REDUCE_RING,
    LS_REDUCE_HALVING,
    LS_REDUCE_ON_ONE,
    LS_REDUCE_TWO_LEVEL
} ls_algorithm;

/* A tensor takes the first entry whose limit, in elements, it is within. The last has SIZE_MAX. */
typedef struct ls_reduce_entry {
    ls_algorithm algorithm;
    size_t shards, limit;
} ls_reduce_entry;

typedef struct ls_reduce_list {
    ls_reduce_entry entries[LS_MOST_REDUCE_ENTRIES];
    size_t count;
} ls_reduce_list;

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
size_t ls_reduce_piece_lines(ls_algorithm algorithm, size_t comm_size);

/* Writes every piece's steps, and sets `scratch_lines`. */
ls_status ls_reduce_write_steps(ls_all_reduce *reduce, ls_error *err);

#endif
