/* Finds the columns that a model cannot learn from, and those that will probably not train as the
 * user means. */
#ifndef LS_DATA_FIT_COLUMN_CHECKS_H
#define LS_DATA_FIT_COLUMN_CHECKS_H

#include "data/fit/label_stats.h"

/* Makes those of the first kind ignored, each with its reason, unless they are keys of `kept`. */
void ls_filter_columns(ls_schema *schema, const json_t *kept);

/* The field must be the current column of `stats`: for dates, as their times. */
void ls_warn_of_leak(ls_field *field, const ls_label_stats *stats, bool is_time);

/* Looks at each hash column in a description of features. */
ls_status ls_warn_of_hash_sizes(ls_schema *schema, const json_t *description, ls_error *err);

#endif
