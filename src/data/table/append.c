#include "data/table/append.h"

static bool append_cells(ls_column *column, const ls_column *more)
{
    if (more->type != LS_CELL_WORD)
        return ls_buffer_append(&column->cells, more->cells.data, more->cells.size);
    for (size_t cell = 0; cell < more->cells.size / sizeof(int32_t); cell++) {
        const int32_t word = ls_dictionary_add(&column->words, ls_text_at(more, cell));
        if (word < 0 || !ls_buffer_append(&column->cells, &word, sizeof word)) return false;
    }
    return true;
}

ls_status ls_table_append(ls_table *table, const ls_table *more, ls_error *err)
{
    const size_t count = ls_table_column_count(more);
    if (table->rows > 0 && count != ls_table_column_count(table))
        return ls_fail(err, LS_BAD_DATA, "these rows have %zu columns, and earlier ones had %zu",
                       count, ls_table_column_count(table));
    if (more->rows > LS_MOST_ROWS - table->rows)
        return ls_fail(err, LS_BAD_DATA, "there are more than %d rows", LS_MOST_ROWS);
    for (size_t i = 0; i < count; i++) {
        const ls_column *from = ls_table_column_at(more, i);
        ls_column *to = ls_table_find_exact(table, from->name);
        if (table->rows > 0 && (!to || to->type != from->type || to->width != from->width))
            return ls_fail(
                err, LS_BAD_DATA,
                "column '{column:%s}' was absent from earlier rows, or had another type or width",
                from->name);
        if (!to) to = ls_table_add_column(table, ls_text_of(from->name), from->type, from->width);
        if (!to || !append_cells(to, from)) return ls_fail_memory(err);
    }
    table->rows += more->rows;
    return LS_OK;
}
