/* Label means: for a category, how far the mean label of its rows lies from that of all rows, and
 * how many rows that rests on.
 *
 * A row must never see its own label there. So a network in training gets them as inputs of each
 * row, worked out from its training rows but for the row's own part. The model itself looks them up
 * in a table, which is worked out from all the rows.
 *
 * The table's formulas can be inverted, so it is also the store of counts that a later run adds to.
 * Each run's labels are measured against its own mean, so that a drift is not put down to the ids.
 */
#ifndef LS_MODEL_LABEL_MEANS_H
#define LS_MODEL_LABEL_MEANS_H

#include "model/spec.h"

/* The scope of the tables, each of which has its feature's name. */
#define LS_LABEL_MEANS_SCOPE "label_means/"

/* How many means describe this label, or 0 if it has no such summary. */
size_t ls_label_mean_count(const ls_head *head);

/* Refuses any given columns of label means, for a new run that cannot fill them in. */
ls_status ls_refuse_label_means(const ls_features *features, ls_error *err);

/* One feature's. Each row of either has the feature's `dimension`. */
typedef struct ls_label_means {
    const ls_feature *feature;
    float *table;      /* by id; it starts with what earlier runs counted, or with zeros */
    float *held_table; /* the same without the last fold's validation rows, to rank columns on */
} ls_label_means;

/* The rows to train on, and the part of each. */
typedef struct ls_parted_rows {
    const ls_examples *examples;
    const ls_folds *parts;
    bool in_folds; /* or else every network trains on every part, with the same inputs */
} ls_parted_rows;

static inline size_t ls_input_sets(ls_parted_rows rows)
{
    return rows.in_folds ? rows.parts->count : 1;
}

/* Clears the table for the ids that these rows have. */
ls_status ls_label_means_forget(const ls_spec *spec, const ls_examples *rows,
                                const ls_label_means *means, ls_error *err);

/* Adds the rows to the table, unless they are `counted` there already. Either way it gives the same
 * inputs, by row and then by set, in memory that starts as zeros. */
ls_status ls_label_means_fit(const ls_spec *spec, ls_parted_rows rows, bool counted,
                             const ls_label_means *means, float *inputs, ls_error *err);

#endif
