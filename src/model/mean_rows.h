/* Label means as inputs of the training rows. They follow the heads' feeds, in the order of their
 * features. In folds, each fold has a set of its own, after its weight of the row. */
#ifndef LS_MODEL_MEAN_ROWS_H
#define LS_MODEL_MEAN_ROWS_H

#include "model/encoded.h"
#include "model/label_means.h"

/* Starts as {0}. Release its arena after a failure too. */
typedef struct ls_mean_rows {
    ls_label_means *list;
    size_t count;
    ls_folds parts; /* of the training rows alone */
    bool in_folds;
    ls_recipe recipe; /* the spec's, with those feeds */
    ls_arena arena;
} ls_mean_rows;

/* The parts are of all the rows, and are the folds if the job cross-validates. The tables start as
 * zeros. */
ls_status ls_mean_rows_open(const ls_spec *spec, const ls_folds *parts, size_t rows,
                            const ls_split *split, ls_mean_rows *out, ls_error *err);

/* Fits each as ls_label_means_fit does, and fills the feeds: of the training rows, and in folds of
 * each one's validation rows. */
ls_status ls_mean_rows_feed(const ls_spec *spec, const ls_mean_rows *means, bool counted,
                            const ls_examples *training, const ls_encoded *by_fold, ls_error *err);

#endif
