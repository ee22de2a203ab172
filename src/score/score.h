/* Runs a model over rows, without training it. */
#ifndef LS_SCORE_SCORE_H
#define LS_SCORE_SCORE_H

#include "distribute/runtime/exec_context.h"
#include "lockstep/predictions.h"
#include "model/fold_rows.h"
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
    ls_heads *calibrated; /* NULL, or the spec's, which an evaluation fits to its rows */
    bool may_sample;      /* a retrieval's rows, if ranking them all would take long */
} ls_scorer;

/* Scores the rows, and gives an object of exact, weighted metrics, which do not depend on the order
 * of the rows. An undefined one is null. */
ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, json_t **out, ls_error *err);

/* The metrics of all the validation rows, each scored by its own fold alone. They have the list
 * `folds`, with each one's main metrics, and the `standard_error` of those. */
ls_status ls_evaluate_out_of_fold(ls_scorer scorer, const ls_fold_rows *folds,
                                  const ls_encoded *pooled, json_t **out, ls_error *err);

/* Permutation importance: how much worse a model does when one column tells it nothing. */

/* Adds the list "importance" to the object. That costs about as much as scoring `budget` rows, but
 * takes enough rows for each column, and may thin the table out. */
ls_status ls_rank_columns(ls_scorer scorer, ls_table *table, uint64_t budget, json_t *report,
                          ls_error *err);

/* The metrics of all the rows. If `ranks_columns`, they get the list "importance", from a sample.
 */
ls_status ls_evaluate_chunks(ls_scorer scorer, const ls_chunks *chunks, bool ranks_columns,
                             json_t **out, ls_error *err);

/* Both score every row as it is read. They are as ls_model_predict and ls_model_write_predictions.
 */
ls_status ls_predict(ls_scorer scorer, const ls_data *data, ls_predictions **out, ls_error *err);

typedef struct ls_csv_target {
    FILE *stream; /* or NULL */
    const char *name;
    unsigned options;
} ls_csv_target;

ls_status ls_predict_to_csv(ls_scorer scorer, const ls_data *data, ls_csv_target to, json_t **out,
                            ls_error *err);

#endif
