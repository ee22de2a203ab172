/* Chooses feature columns for a table, from its training rows alone. */
#ifndef LS_DATA_FIT_FIT_H
#define LS_DATA_FIT_FIT_H

#include "data/holdout/folds.h"

typedef struct ls_fit_options {
    bool for_custom_model;
    const ls_folds *folds;  /* or NULL; each gets its own columns, wherever the label shapes them */
    size_t label_means;     /* how many a category could have, or 0 */
    const json_t *kept_ids; /* by key, the columns of ids that an old model gives; or NULL */
} ls_fit_options;

/* Gives a description for ls_features_parse: of the columns that the options list, or else of
 * fitted ones. A field that turns out to be of no use becomes ignored, and a doubtful one gets a
 * warning. If none is left, it fails but still gives a description. A custom model gets standard
 * scores and embeddings, whose widths its author can foresee. */
ls_status ls_fit_columns(ls_schema *schema, ls_fit_options how, json_t **out, ls_error *err);

#endif
