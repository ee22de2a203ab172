/* Chooses validation rows whose score predicts that of new data. The split allows for whatever
 * would inflate the score: copies of a row, groups, time, and a rare class. */
#ifndef LS_DATA_HOLDOUT_HOLDOUT_H
#define LS_DATA_HOLDOUT_HOLDOUT_H

#include "data/schema/schema.h"

/* What the model is to learn from. */
typedef struct ls_holdout_view {
    const ls_chunks *chunks;
    ls_table *sample;
    const ls_field *fields; /* only their names, kinds, roles and forms are read */
    size_t count;
    const ls_field *label; /* the first head's, or NULL */
} ls_holdout_view;

typedef struct ls_holdout_options {
    const ls_data_options *data;
    double share;
    uint64_t seed;
    json_t *plan; /* as --holdout gives it, or NULL */
} ls_holdout_options;

/* Holds out the share. If it had to make a plan, it gives that too. */
ls_status ls_holdout_plan(const ls_holdout_view *view, const ls_holdout_options *how,
                          ls_split *split, json_t **plan, ls_error *err);

/* Holds out the same rows again. Without a plan, they are drawn at random. */
ls_status ls_holdout_draw(const ls_chunks *chunks, const ls_holdout_options *how, ls_split *split,
                          ls_error *err);

#endif
