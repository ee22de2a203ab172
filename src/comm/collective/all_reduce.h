/* Sums tensors over a communicator's ranks. It is planned once, and a round allocates nothing. */
#ifndef LS_COMM_COLLECTIVE_ALL_REDUCE_H
#define LS_COMM_COLLECTIVE_ALL_REDUCE_H

#include "base/numbers.h"
#include "comm/collective/communicator.h"

enum { LS_MOST_BLOCKS = 64 };

/* Cuts a run of grains into the largest whole subtrees of the tree over `total`, and counts them.
 */
size_t ls_aligned_blocks(ls_range run, size_t total, ls_range blocks[LS_MOST_BLOCKS]);

typedef struct ls_reduce_options {
    const char *algorithms;          /* the text of --all-reduce */
    size_t packs;                    /* 0 for none */
    size_t small_bytes, small_group; /* small-gradient aggregation; 0 for none */
} ls_reduce_options;

/* Checks the options without a communicator. `fixed_order` tells whether they keep the same bits.
 */
ls_status ls_reduce_options_check(const ls_reduce_options *options, bool *fixed_order,
                                  ls_error *err);

typedef struct ls_all_reduce ls_all_reduce;

/* `sizes` count floats. runs[r] is rank r's grains, perhaps none; in order, they cover all. */
ls_status ls_all_reduce_create(ls_comm *comm, const ls_reduce_options *options, const size_t *sizes,
                               size_t count, const ls_range *runs, ls_all_reduce **out,
                               ls_error *err);
void ls_all_reduce_destroy(ls_all_reduce *reduce);

/* Where the caller writes the sum of one of its aligned blocks, and where the total appears. They
 * never move, and start on a cache line. The total may overwrite a block's sum. */
float *ls_all_reduce_input(const ls_all_reduce *reduce, size_t tensor, size_t block);
float *ls_all_reduce_output(const ls_all_reduce *reduce, size_t tensor);

/* Starts a round over the first `grains`, at least 1. Blocks that start beyond them are skipped.
 * Other collectives, and rounds of other all-reduces, may run before it is finished. */
ls_status ls_all_reduce_begin(ls_all_reduce *reduce, size_t grains, ls_error *err);

/* Says that the first `ready` tensors are written, moves the exchange on, and never waits. */
ls_status ls_all_reduce_advance(ls_all_reduce *reduce, size_t ready, ls_error *err);

/* Takes all tensors as written, and waits for their totals. */
ls_status ls_all_reduce_finish(ls_all_reduce *reduce, ls_error *err);

#endif
