/* Hands cells from one table to another, without copying them. */
#ifndef LS_DATA_TABLE_MOVE_H
#define LS_DATA_TABLE_MOVE_H

#include "base/wire.h"
#include "data/table/table.h"

/* Replaces the cells of `to`, and its type. The words can then be neither searched nor added to.
 * Both give false when out of memory. */
bool ls_column_move(ls_column *from, ls_column *to);

/* Gives an empty table the rows. Borrowed columns are copied, and those with a `source` are left
 * out. `room` is scratch, which the caller releases. */
bool ls_table_move(ls_table *from, ls_table *to, ls_writer *room);

/* Whether cells that were moved into it keep it from taking more rows. */
bool ls_table_is_sealed(const ls_table *table);

#endif
