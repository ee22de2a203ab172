/* Runs a network over rows, and hands its outputs over a block at a time, so that neither the rows
 * nor the outputs need be held whole. */
#ifndef LS_SCORE_SCORING_H
#define LS_SCORE_SCORING_H

#include <stdatomic.h>

#include "data/io/shared_pool.h"
#include "score/plans.h"

/* One call's threads, for its plans and for all else that it does. It must not move. */
typedef struct ls_scoring_threads {
    ls_scorer scorer; /* with the context below */
    ls_exec_context exec;
    ls_shared_pool shared;
    bool borrowed;
} ls_scoring_threads;

/* `rows` is 0 if it is not known. Release the threads after a failure too. */
ls_status ls_scoring_threads_open(ls_scorer scorer, size_t rows, ls_scoring_threads *threads,
                                  ls_error *err);
void ls_scoring_threads_release(ls_scoring_threads *threads);

/* It starts from ls_scoring_of. Release it after a failure too, and before its threads. */
typedef struct ls_scoring {
    ls_plan_request request;
    ls_shared_pool *shared;
    uint64_t total; /* of the rows, for progress; 0 if it is not known */

    const ls_network *network; /* these two are set by ls_scoring_prepare */
    size_t thread_count;

    ls_buffer plans; /* of pointers: one for each thread, or one for all */
    size_t block_rows;
    ls_buffer texts; /* of ls_buffer */
    ls_range window; /* the rows whose outputs these are, if there is one plan for all */
    ls_buffer outputs[LS_MOST_OUTPUTS];
    _Atomic uint64_t done;
    uint64_t told;
} ls_scoring;

/* A network, unless NULL, takes the place of the mode's. */
static inline ls_scoring ls_scoring_of(ls_scoring_threads *threads, ls_mode mode,
                                       const ls_network *network, uint64_t total)
{
    return (ls_scoring){.request = {.scorer = threads->scorer, .mode = mode, .network = network},
                        .shared = &threads->shared,
                        .total = total};
}

void ls_scoring_release(ls_scoring *scoring);

typedef struct ls_row_source {
    const ls_examples *examples; /* their layout and their count; and with no `fill`, the records */
    ls_status (*fill)(void *context, ls_range rows, char *records,
                      ls_error *err); /* on any thread */
    void *context;
    size_t first_row; /* of the data, for messages */
} ls_row_source;

/* The outputs of a block of rows. */
typedef struct ls_scored {
    ls_range rows; /* from the first of the run */
    const ls_network *network;
    const float *outputs[LS_MOST_OUTPUTS];
    size_t thread;
    ls_buffer *text; /* empty, if the taker emits */
} ls_scored;

/* `row` is among the block's. */
static inline const float *ls_scored_at(const ls_scored *block, size_t output, size_t row)
{
    return block->outputs[output] + row * block->network->outputs[output]->columns;
}

typedef struct ls_score_taker {
    /* Gets the blocks on any threads, in any order. */
    ls_status (*take)(void *context, const ls_scored *block, ls_error *err);
    /* NULL, or gets the text that each left, in order, on the caller's thread. */
    ls_status (*emit)(void *context, const ls_buffer *text, ls_error *err);
    void *context;
} ls_score_taker;

/* Starts as many as so many rows are worth, unless some have been. */
ls_status ls_scoring_start_threads(ls_scoring *scoring, size_t rows, ls_error *err);

/* Comes before the runs of each source. */
ls_status ls_scoring_prepare(ls_scoring *scoring, const ls_examples *examples, ls_error *err);

/* A source's runs must follow each other from its first row on. The mode's logits are checked to be
 * finite, and an error is that of the first bad block. Among workers it is collective: each scores
 * a share, and all take every row, wherever their runs end. */
ls_status ls_scoring_run(ls_scoring *scoring, ls_row_source source, ls_range rows,
                         ls_score_taker taker, ls_error *err);

/* Checks that any other workers are about to score the same. */
ls_status ls_scoring_agree(const ls_scoring *scoring, const ls_examples *examples, ls_error *err);

#endif
