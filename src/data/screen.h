/* Leaves out the columns that a model cannot learn from, each with its reason. */
#ifndef LS_DATA_SCREEN_H
#define LS_DATA_SCREEN_H

#include "data/schema.h"

ls_status ls_screen_fields(ls_schema *schema, ls_rows rows, ls_error *err);

/* How often training must see a category for it to enter the vocabulary. Rarer ones share the
 * unknown slot, which teaches that slot what a new value is like. */
size_t ls_least_count(const ls_schema *schema, const ls_field *field, ls_rows rows);

static inline bool ls_is_input(const ls_field *field)
{
    return field->kind != LS_IGNORED && !field->target && !field->is_weight;
}

#endif
