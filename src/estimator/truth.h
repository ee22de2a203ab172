/* Reads labels and weights, as exactly as the data has them. */
#ifndef LS_ESTIMATOR_TRUTH_H
#define LS_ESTIMATOR_TRUTH_H

#include "estimator/head.h"

/* What one head is measured against, before any rounding. */
typedef struct ls_truth {
    double *labels;  /* `label_width` for each row: a class's number, 0 or 1, or a quantity */
    double *weights; /* NULL if every row counts the same */
} ls_truth;

/* Into the table's arena. Rows that are only scored may go without weights. */
ls_status ls_truth_read(const ls_head *head, ls_table *table, bool needs_weights, ls_truth *truth,
                        ls_error *err);

#endif
