/* A table as a message. It keeps where the rows came from, which numbers and errors depend on. */
#ifndef LS_DATA_PACK_H
#define LS_DATA_PACK_H

#include "base/wire.h"
#include "data/table.h"

/* No column may be of LS_CELL_TEXT. */
void ls_table_pack(const ls_table *table, ls_writer *writer);

/* Into an empty table, checking every length and word. False when out of memory; anything else that
 * is wrong fails the reader. */
bool ls_table_unpack(ls_reader *reader, ls_table *table);

#endif
