/* What a column holds in all the rows: its range, or its commonest values. */
#ifndef LS_INSPECT_VALUES_H
#define LS_INSPECT_VALUES_H

#include "data/schema/schema.h"

/* Adds to the field's entry of ls_schema_describe whichever of `least`, `greatest`, `mean` and
 * `common_values` apply. */
ls_status ls_describe_values(const ls_schema *schema, const ls_field *field, json_t *entry,
                             ls_error *err);

#endif
