/* Labelled rows, encoded for a model. The feeds are the features, the label and the weight. */
#ifndef LS_ESTIMATOR_DATASET_H
#define LS_ESTIMATOR_DATASET_H

#include "data/examples.h"
#include "estimator/spec.h"

/* Starts as {0}. Release the examples after a failure too. */
typedef struct ls_dataset {
    ls_examples examples;
    double *labels;  /* a class's number, or a regression's label in its own units */
    double *weights; /* NULL if every row counts the same */
} ls_dataset;

ls_status ls_dataset_encode(const ls_spec *spec, ls_table *table, ls_dataset *dataset,
                            ls_error *err);
ls_status ls_dataset_load(const ls_spec *spec, const ls_data *data, ls_dataset *dataset,
                          ls_error *err);

/* The row count and a hash of each column, as the model sees them. NULL when out of memory. */
json_t *ls_dataset_fingerprint(const ls_spec *spec, const ls_dataset *dataset);

#endif
