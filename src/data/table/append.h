/* Joins tables end to end. */
#ifndef LS_DATA_TABLE_APPEND_H
#define LS_DATA_TABLE_APPEND_H

#include "data/table/table.h"

/* Copies the rows of `more` to the end of `table`. The first rows decide the columns, and later
 * ones must have the same. */
ls_status ls_table_append(ls_table *table, const ls_table *more, ls_error *err);

#endif
