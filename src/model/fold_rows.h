/* The rows of a cross-validation. Every step gives its batch to all the folds' networks, and a row
 * weighs nothing in a fold that does not train on it.
 *
 * So a record has more feeds after the heads': for each fold the row's weight, and then the row's
 * label means, which model/mean_rows.h fills. */
#ifndef LS_MODEL_FOLD_ROWS_H
#define LS_MODEL_FOLD_ROWS_H

#include "model/mean_rows.h"

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_fold_rows {
    ls_encoded *held; /* by fold; their labels lie end to end */
    size_t count;
    ls_arena arena;
} ls_fold_rows;

/* Gives every row to train on, and in `pooled` the labels of all the folds' validation rows. */
ls_status ls_fold_rows_encode(const ls_spec *spec, const ls_chunks *chunks,
                              const ls_mean_rows *means, ls_encoded *training, ls_encoded *pooled,
                              ls_fold_rows *out, ls_error *err);
void ls_fold_rows_release(ls_fold_rows *rows);

#endif
