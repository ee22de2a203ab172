/* Every score comes from a plan: a network, and a loop that runs it on a window of rows. With a
 * cache, a plan has one thread and a small window, so a large call runs several side by side. Any
 * other has all the call's threads and devices. No op here mixes rows, so all give the same bits.
 */
#ifndef LS_SCORE_PLANS_H
#define LS_SCORE_PLANS_H

#include "distribute/runtime/loop.h"
#include "score/score.h"

/* All is borrowed. */
typedef struct ls_plan_request {
    ls_scorer scorer; /* its context is started, unless it has a cache */
    ls_mode mode;
    const ls_network *network; /* in place of the mode's, unless NULL; its plans are not kept */
} ls_plan_request;

typedef struct ls_scoring_plan {
    ls_network network;
    size_t window_rows;  /* the most that it takes at once */
    size_t block_rows;   /* as many as one thread should work on at a time */
    size_t output_bytes; /* of a row */
    ls_buffer room;      /* for the caller's records */

    struct ls_scoring_plan *next;
    ls_weights *weights;
    ls_exec_context exec;
    bool owns_graph, has_one_thread, reusable;
    ls_row_order order;
    ls_loop *loop;
    ls_examples window; /* its own feeds and widths, to which lists are padded */
    ls_buffer padded;
} ls_scoring_plan;

/* Leaves `*slot`, which may be NULL, as one that takes records of this layout. Any model_fn runs
 * on the caller's thread. Give it back after a failure too. */
ls_status ls_scoring_plan_fit(const ls_plan_request *how, const ls_examples *layout,
                              ls_scoring_plan **slot, ls_error *err);
void ls_scoring_plan_give_back(const ls_plan_request *how, ls_scoring_plan *self);

typedef struct ls_row_window {
    const ls_examples *layout;
    const char *records;
    size_t rows;
} ls_row_window;

/* The drain gets their outputs in order. */
ls_status ls_scoring_plan_run(ls_scoring_plan *self, ls_row_window rows, ls_drain *drain,
                              void *context, ls_error *err);

#endif
