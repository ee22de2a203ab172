/* A table as bytes, for a message or the cache. It keeps where the rows came from, which numbers
 * and errors depend on. A table is its frame, which is all but the columns, and then those. */
#ifndef LS_DATA_TABLE_PACK_H
#define LS_DATA_TABLE_PACK_H

#include "base/wire.h"
#include "data/table/table.h"

void ls_table_pack(const ls_table *table, ls_writer *writer);
void ls_frame_pack(const ls_table *table, ls_writer *writer);
void ls_column_pack(const ls_column *column, ls_writer *writer);

/* The first two fill an empty table. All check every length and word, and give false when out of
 * memory; anything else that is wrong fails the reader. A column's words cannot be searched. */
bool ls_table_unpack(ls_reader *reader, ls_table *table);
bool ls_frame_unpack(ls_reader *reader, ls_table *table);
bool ls_column_unpack(ls_reader *reader, ls_table *table);

#endif
