/* Decides what a column holds: numbers, categories, dates, lists or free text. The options decide
 * where they name the column, and otherwise the sample's cells do. */
#ifndef LS_DATA_SCHEMA_KINDS_H
#define LS_DATA_SCHEMA_KINDS_H

#include "data/schema/schema.h"

/* The schema's ls_text_filter: whether the options show that the column is not a quantity. */
bool ls_schema_keeps_text(const void *context, const char *column);

/* Takes a field that has its name and roles, and its column in the sample. */
ls_status ls_choose_kind(ls_schema *schema, ls_field *field, ls_column *column, ls_error *err);

#endif
