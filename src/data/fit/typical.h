/* A column's typical values, which explanations compare a row with. They describe each column by
 * itself, so no row can be put together again from them. */
#ifndef LS_DATA_FIT_TYPICAL_H
#define LS_DATA_FIT_TYPICAL_H

#include "data/schema/schema.h"

/* Gives `quantiles`, which are in days for dates, or the shares of the `common` words, in an
 * object. It is empty for lists and arrays. */
ls_status ls_find_typical_values(const ls_schema *schema, const ls_field *field, json_t **out,
                                 ls_error *err);

#endif
