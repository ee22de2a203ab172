/* Warnings about columns that will train, but probably not as the user means. */
#ifndef LS_DATA_FIT_COLUMN_WARNINGS_H
#define LS_DATA_FIT_COLUMN_WARNINGS_H

#include "data/fit/label_stats.h"

/* The field must be the evidence's current column: for dates, as their times. */
void ls_doubt_leak(ls_field *field, const ls_evidence *evidence, bool is_time);

/* Looks at each hash column in a description of features. */
ls_status ls_doubt_sizes(ls_schema *schema, const json_t *description, ls_error *err);

#endif
