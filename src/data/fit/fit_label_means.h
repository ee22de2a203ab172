/* Chooses the categories, and the pairs of them, that get label means. It reads no label. */
#ifndef LS_DATA_FIT_FIT_LABEL_MEANS_H
#define LS_DATA_FIT_FIT_LABEL_MEANS_H

#include "data/schema/schema.h"

/* The `initial_scale` of a table whose rare rows get too few steps to shed their first noise. */
#define LS_SMALL_START 0.1

/* Whether a canned model could have any, before the fields are profiled. */
bool ls_may_add_label_means(const ls_schema *schema);

/* Adds to the fitted columns, in the manner of ls_json_push. Each category gets so many means, and
 * a count, and its embedding may become narrower. */
json_t *ls_add_label_means(json_t *columns, const ls_schema *schema, size_t means);

bool ls_has_label_means(const ls_features *features);

/* The same of a description of the features, which may be NULL; and whether they were first fitted
 * by time, in place of folds. */
bool ls_lists_label_means(const json_t *description);
bool ls_lists_means_by_time(const json_t *description);

#endif
