/* Tells whether two rows, of any files, are of the same user or item. */
#ifndef LS_DATA_TABLE_IDENTITIES_H
#define LS_DATA_TABLE_IDENTITIES_H

#include "base/json.h"
#include "data/table/table.h"

/* Gives a hash of each row's cells in the listed columns, in the table's arena. Spellings that
 * cannot be two values, such as 3 and 3.0, have one hash; but an id keeps its case and all its
 * digits. `role` says who asked for a column that is absent. */
ls_status ls_identify_rows(ls_table *table, const json_t *columns, const char *role, uint64_t **out,
                           ls_error *err);

#endif
