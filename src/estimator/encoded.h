/* Labelled rows, encoded for a model. The feeds are the features, the label and the weight. */
#ifndef LS_ESTIMATOR_ENCODED_H
#define LS_ESTIMATOR_ENCODED_H

#include "data/examples.h"
#include "estimator/spec.h"

/* Starts as {0}. Release the examples after a failure too. */
typedef struct ls_encoded {
    ls_examples examples;
    double *labels;  /* a class's number, or a regression's label in its own units */
    double *weights; /* NULL if every row counts the same */
} ls_encoded;

ls_status ls_encoded_encode(const ls_spec *spec, ls_table *table, ls_encoded *dataset,
                            ls_error *err);
ls_status ls_encoded_load(const ls_spec *spec, const ls_data *data, ls_encoded *dataset,
                          ls_error *err);

/* Encodes the data into examples that are already laid out, with its label and any weight. */
ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err);

#endif
