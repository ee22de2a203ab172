/* A label's classes, which files spell in their own ways: "Yes", "yes" or "yes.". */
#ifndef LS_DATA_SCHEMA_CLASSES_H
#define LS_DATA_SCHEMA_CLASSES_H

#include "base/json.h"
#include "data/schema/schema.h"
#include "data/table/table.h"

/* Replaces the labels by a column, which the table owns, where each class has one spelling: the
 * first that is no slip. Two that are both common in one file may be two classes, and are refused.
 */
ls_status ls_merge_classes(ls_table *table, const ls_column **labels, ls_error *err);

/* The words that the column's cells hold, in order. With `rare_last`, the second of two is the one
 * that a reader would call positive. NULL when out of memory. */
json_t *ls_list_classes(const ls_column *labels, bool rare_last);

/* Gives 0 or 1 for the class that the user's name spells, or else -1. False when out of memory. */
bool ls_which_of_two(const char *const classes[2], const char *name, int32_t *out);

/* Refuses a label whose classes are probably not what the user means. */
ls_status ls_check_label(const ls_table *table, const ls_field *label, ls_error *err);

#endif
