/* Runs a model over rows, without training it. */
#ifndef LS_SCORE_SCORE_H
#define LS_SCORE_SCORE_H

#include <pthread.h>

#include "distribute/runtime/exec_context.h"
#include "lockstep/predictions.h"
#include "model/encoded.h"
#include "model/network.h"

/* Plans on this process's CPUs, kept from one call to the next, as making one costs many times more
 * than running it on a row. Each serves one thread at a time, so there come to be as many as have
 * run at once. */
typedef struct ls_plan_cache ls_plan_cache;

/* NULL when out of memory. */
ls_plan_cache *ls_plan_cache_create(void);
void ls_plan_cache_destroy(ls_plan_cache *cache);

/* A model, and where to run it. All is borrowed. */
typedef struct ls_scorer {
    const ls_spec *spec;
    ls_weights *weights;
    const ls_exec_context *exec; /* if it is not started, each call starts the threads it needs */
    ls_plan_cache *cache;        /* or NULL; it needs weights in memory, and no started context */
    ls_progress_hook progress;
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

/* Makes room for the scores of all the examples, and fills those of `rows`. */
ls_status ls_score_rows(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_range rows,
                        ls_scores *scores, ls_error *err);

/* Workers each take a share of the rows, and all get every score, checked to be finite. */
ls_status ls_score(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_scores *scores,
                   ls_error *err);

/* Exact, weighted metrics, which do not depend on the order of the rows. */

/* Scores the rows, and gives an object of metrics. An undefined one is null. */
ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, json_t **out, ls_error *err);

typedef struct ls_ranked_row {
    float score;
    bool positive;
    double weight;
} ls_ranked_row;

typedef struct ls_areas {
    double roc;              /* the chance that a positive outranks a negative; a tie counts half */
    double precision_recall; /* average precision, over every distinct score */
} ls_areas;

/* Sorts the rows. An area is NaN where it lacks a class, or a score is NaN. */
ls_areas ls_areas_under_curves(ls_ranked_row *rows, size_t count);

/* Permutation importance: how much worse a model does when one column tells it nothing. */

/* Adds the list "importance" to the object. It scores about `budget` rows in all, but enough for
 * each column, and may thin the table out to do so. */
ls_status ls_rank_columns(ls_scorer scorer, ls_table *table, uint64_t budget, json_t *report,
                          ls_error *err);

/* The metrics of all the rows. If `ranks_columns`, they get the list "importance", from a sample.
 */
ls_status ls_evaluate_chunks(ls_scorer scorer, const ls_chunks *chunks, bool ranks_columns,
                             json_t **out, ls_error *err);

/* Scores every row. */
ls_status ls_predict(ls_scorer scorer, const ls_chunks *chunks, ls_predictions **out,
                     ls_error *err);

#endif
