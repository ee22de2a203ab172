/* Labelled rows, encoded for a model by ls_spec_recipe. */
#ifndef LS_ESTIMATOR_ENCODED_H
#define LS_ESTIMATOR_ENCODED_H

#include "estimator/spec.h"

/* What one head is measured against, before any rounding. */
typedef struct ls_truth {
    double *labels;  /* `label_width` for each row: a class's number, 0 or 1, or a quantity */
    double *weights; /* NULL if every row counts the same */
} ls_truth;

/* Starts as {0}. Release the examples after a failure too. */
typedef struct ls_encoded {
    ls_examples examples;
    ls_truth *truths; /* by head */
    size_t skipped_rows;
    const char *first_skipped; /* the error that one of them would have been */
} ls_encoded;

ls_status ls_encoded_encode(const ls_spec *spec, ls_table *table, ls_shuffle shuffle,
                            ls_encoded *dataset, ls_error *err);
ls_status ls_encoded_load(const ls_spec *spec, const ls_data *data, ls_encoded *dataset,
                          ls_error *err);

/* Encodes the data into examples that are already laid out, with its labels and any weights. */
ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err);

/* A head for which each of the rows has a weight of 0, or NULL. */
const ls_head *ls_weightless_head(const ls_spec *spec, const ls_encoded *dataset, ls_rows rows);

#endif
