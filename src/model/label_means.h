/* Label means: for a category, how far the mean label of its rows lies from that of all rows, and
 * how many rows that rests on.
 *
 * A row must never see its own label there. So while a run cross-validates, each fold's network
 * gets them as inputs of each row, worked out from that fold's training rows but for the row's own
 * part. The model itself looks them up in a table, which is worked out from all the rows. */
#ifndef LS_MODEL_LABEL_MEANS_H
#define LS_MODEL_LABEL_MEANS_H

#include "model/spec.h"

/* The scope of the tables, each of which has its feature's name. */
#define LS_LABEL_MEANS_SCOPE "label_means/"

/* How many means describe this label, or 0 if it has no such summary. */
size_t ls_label_mean_count(const ls_head *head);

/* Refuses given columns of label means that this new run could not fill. */
ls_status ls_check_label_means(const ls_spec *spec, bool has_folds, ls_error *err);

/* One feature's. Each row of either has the feature's `dimension`. */
typedef struct ls_label_means {
    const ls_feature *feature;
    float *table; /* by id */
    float *
        held_table; /* the same from the last fold's training rows, to rank columns on its others */
    float *inputs;  /* by row, and then by fold; the caller frees these */
} ls_label_means;

/* Fills them from all the run's rows. The table is in the arena. */
ls_status ls_label_means_fit(const ls_spec *spec, const ls_examples *rows, const ls_folds *folds,
                             ls_arena *arena, ls_label_means *means, ls_error *err);

#endif
