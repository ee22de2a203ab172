#include "data/table/sink.h"

#include "data/table/text_cells.h"

/* Each column of a chunk has a cost of its own, which a wide table must spread over some rows. */
enum { CHUNK_BYTES = 8 << 20, LEAST_ROWS = 64 };

bool ls_table_fills_chunk(const ls_table *table)
{
    return table->rows >= LEAST_ROWS && ls_table_bytes(table) >= CHUNK_BYTES;
}

ls_status ls_table_pass_on(ls_table *table, ls_error *err)
{
    const bool more = ls_table_is_full(table);
    ls_row_origin next = ls_table_origin(table, table->rows);
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        if (!ls_column_pad(ls_table_column_at(table, i), table->rows)) return ls_fail_memory(err);
    LS_TRY(table->sink->take(table->sink->context, table, err));
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        column->cells.size = column->spellings.size = 0;
        ls_dictionary_clear(&column->words);
        /* If the sink took the cells, the next chunk will need about as many. */
        if (more && !ls_buffer_reserve(&column->cells,
                                       table->rows * column->width * ls_cell_size(column->type)))
            return ls_fail_memory(err);
    }
    table->first_row += table->rows;
    table->rows = table->origins.size = next.row = 0;
    return ls_table_add_origin(table, next) ? LS_OK : ls_fail_memory(err);
}
