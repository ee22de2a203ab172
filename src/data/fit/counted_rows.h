/* Tells whether rows are among those of a model's earlier runs. Counted twice in label means, a row
 * would see its own label in training; and held out from a network that has learnt it, it flatters.
 *
 * The record has the `columns` that rows are known by, and for each of the latest runs one of its
 * `samples` of rows. Each is a hash, or else a list of that and a mask of the folds whose networks
 * did not train on the row. */
#ifndef LS_DATA_FIT_COUNTED_ROWS_H
#define LS_DATA_FIT_COUNTED_ROWS_H

#include "data/columns/features.h"
#include "data/holdout/folds.h"

/* A run holds rows out by its folds if it has any, and otherwise by its split. */
typedef struct ls_run_rows {
    const ls_chunks *chunks;
    const ls_budget *budget;
    const ls_split *split;
    const ls_folds *folds;
} ls_run_rows;

typedef enum ls_novelty { LS_CANNOT_TELL, LS_NEW_ROWS, LS_COUNTED_ROWS } ls_novelty;

/* In each of these, the `earlier` record may be NULL. */

/* Of all the rows, wherever the split or the folds will put them. */
ls_status ls_judge_rows(ls_run_rows rows, const json_t *earlier, ls_novelty *out, ls_error *err);

/* Whether held-out rows are scored by a network that has trained on them. */
ls_status ls_holds_out_learnt_rows(ls_run_rows rows, const json_t *earlier, bool *out,
                                   ls_error *err);

/* Gives a record that has these rows too. The label may be NULL. */
ls_status ls_record_counted_rows(ls_run_rows rows, const ls_features *features, const char *label,
                                 const json_t *earlier, json_t **out, ls_error *err);

#endif
