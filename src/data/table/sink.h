/* Lets a reader pass its rows on a chunk at a time, so that no table grows large. */
#ifndef LS_DATA_TABLE_SINK_H
#define LS_DATA_TABLE_SINK_H

#include "data/table/table.h"

typedef struct ls_sink {
    ls_status (*take)(void *context, ls_table *chunk, ls_error *err);
    void *context;
} ls_sink;

bool ls_table_fills_chunk(const ls_table *table);

static inline bool ls_table_is_full(const ls_table *table)
{
    return table->sink && ls_table_fills_chunk(table);
}

/* Gives the rows to the sink, and leaves the columns empty. A reader calls it between rows. */
ls_status ls_table_pass_on(ls_table *table, ls_error *err);

#endif
