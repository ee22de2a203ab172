/* Warnings about columns that will train, but probably not as the user means. */
#ifndef LS_DATA_FIT_COLUMN_WARNINGS_H
#define LS_DATA_FIT_COLUMN_WARNINGS_H

#include "data/fit/label_stats.h"

/* The field must be the current column of `stats`: for dates, as their times. */
void ls_warn_of_leak(ls_field *field, const ls_label_stats *stats, bool is_time);

/* Looks at each hash column in a description of features. */
ls_status ls_warn_of_hash_sizes(ls_schema *schema, const json_t *description, ls_error *err);

#endif
