/* Keeps an old model's fitted encodings for a warm start. What lockstep chooses for a table changes
 * with its rows, and the old weights would then no longer fit or mean the same. `old` is the
 * description of that model's columns. */
#ifndef LS_DATA_FIT_OLD_COLUMNS_H
#define LS_DATA_FIT_OLD_COLUMNS_H

#include "data/schema/schema.h"

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_kept_ids {
    json_t *by_key;      /* the vocabulary or hash column that goes on reading each category */
    json_t *label_means; /* a list of the columns of those that go on */
    json_t *report;      /* of data/fit/growth.h */
} ls_kept_ids;

/* Before the columns are fitted: finds the ids that the schema's categories can keep, and grows
 * their vocabularies. */
ls_status ls_keep_old_ids(const ls_schema *schema, const json_t *old, bool with_label_means,
                          ls_kept_ids *kept, ls_error *err);
void ls_kept_ids_release(ls_kept_ids *kept);

/* Afterwards: gives fitted columns each number's old curves, each category's old way in, and any
 * label means that were kept. */
ls_status ls_keep_old_columns(const ls_data_options *options, const json_t *old,
                              const ls_kept_ids *kept, json_t *columns, ls_error *err);

#endif
