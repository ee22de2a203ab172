/* Runs a model over rows, without training it. */
#ifndef LS_SCORE_SCORE_H
#define LS_SCORE_SCORE_H

#include "distribute/runtime/exec_context.h"
#include "model/network.h"

/* A model, and where to run it. All is borrowed, and nothing but the exec context or the plans is
 * changed.
 */
typedef struct ls_scorer {
    const ls_spec *spec;
    ls_weights *weights;
    const ls_exec_context *exec;
    struct ls_plan_cache
        *plans; /* if not NULL, ls_predict uses these in place of an exec context */
} ls_scorer;

/* The network's outputs for each row. Release the arena after a failure too. */
typedef struct ls_scores {
    float *outputs[LS_MOST_OUTPUTS];
    size_t widths[LS_MOST_OUTPUTS];
    const char *names[LS_MOST_OUTPUTS];
    size_t count;
    bool own_losses; /* the model_fn replaced the task's */
    ls_arena arena;
} ls_scores;

ls_status ls_scores_make_room(const ls_network *network, size_t rows, ls_scores *scores,
                              ls_error *err);

/* A logit that is not finite gives LS_DIVERGED. */
ls_status ls_scores_check_finite(const ls_scores *scores, size_t rows, ls_error *err);

/* More threads than one for this many rows would only wait for each other. */
enum { LS_SCORED_ROWS_PER_THREAD = 256 };

/* Workers each take a share of the rows, and all get every score, checked to be finite. */
ls_status ls_score(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_scores *scores,
                   ls_error *err);

#endif
