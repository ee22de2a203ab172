/* The statistics of the training data that a model stores, to detect drift and to explain rows. */
#ifndef LS_DATA_FIT_SUMMARY_H
#define LS_DATA_FIT_SUMMARY_H

#include "data/schema/schema.h"

/* Adds `seen` to a description of feature columns: for each input, a range, some shares and its
 * typical values. */
ls_status ls_summarize_inputs(const ls_schema *schema, json_t *description, ls_error *err);

/* The vocabulary's one word for a missing value, if the column has no empty cells; or NULL. */
const char *ls_missing_word(const ls_field *field);

#endif
