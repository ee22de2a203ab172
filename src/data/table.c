#include "data/table.h"

#include <stdlib.h>

typedef struct origin {
    const char *file;
    size_t row, line;
} origin;

static void release_cells(ls_column *column)
{
    if (!column || column->borrowed) return;
    ls_buffer_release(&column->cells);
    ls_dictionary_release(&column->words);
}

void ls_table_release(ls_table *table)
{
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        for (ls_column *form = ls_table_column_at(table, i); form; form = form->split) {
            release_cells(form->numbers);
            release_cells(form->categories);
            release_cells(form);
        }
    }
    ls_dictionary_release(&table->names);
    ls_buffer_release(&table->columns);
    ls_buffer_release(&table->origins);
    ls_arena_release(&table->arena);
    *table = (ls_table){0};
}

ls_column *ls_table_add_column(ls_table *table, ls_text name, ls_cell_type type, size_t width)
{
    ls_column *column = LS_NEW(&table->arena, ls_column, 1);
    if (!column || !ls_buffer_reserve(&table->columns, sizeof(ls_column *))) return NULL;
    const int32_t index = ls_dictionary_add(&table->names, name);
    if (index < 0) return NULL;
    *column = (ls_column){ls_dictionary_at(&table->names, (size_t)index).bytes, type, width};
    (void)ls_buffer_append(&table->columns, &column, sizeof(ls_column *));
    return column;
}

ls_column *ls_table_find(const ls_table *table, const char *name)
{
    const int32_t index = ls_dictionary_find(&table->names, ls_text_of(name));
    return index < 0 ? NULL : ls_table_column_at(table, (size_t)index);
}

ls_status ls_table_require(const ls_table *table, const char *name, const char *role,
                           ls_status status, ls_column **out, ls_error *err)
{
    *out = ls_table_find(table, name);
    if (*out) return LS_OK;
    ls_error_set(err, status, "%s has no column '%s' (%s)", ls_table_name(table), name, role);
    if (table->from_idx && strcmp(name, "label") == 0) {
        ls_error_append(err, "; give the IDX file of its labels with --labels, or --eval-labels");
        return status;
    }
    const size_t count = ls_table_column_count(table);
    const char **names = calloc(count + 1, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ls_table_column_at(table, i)->name;
    if (names) ls_error_suggest(err, name, names, count);
    free((void *)names);
    return status;
}

static const origin *origin_of(const ls_table *table, size_t row)
{
    const origin *origins = table->origins.data;
    for (size_t i = table->origins.size / sizeof *origins; i-- > 0;)
        if (origins[i].row <= row) return &origins[i];
    return NULL;
}

bool ls_table_set_origin(ls_table *table, const char *file, size_t line)
{
    const origin *last = origin_of(table, table->rows), next = {file, table->rows, line};
    if (last && last->file == file && last->line + (next.row - last->row) == line) return true;
    return ls_buffer_append(&table->origins, &next, sizeof next);
}

const char *ls_table_file_of(const ls_table *table, size_t row)
{
    const origin *from = origin_of(table, row);
    return from ? from->file : NULL;
}

const char *ls_table_name(const ls_table *table)
{
    return table->origins.size > 0 ? ((const origin *)table->origins.data)->file : "the data";
}

void ls_cell_error(const ls_table *table, const ls_column *column, size_t cell, ls_error *err,
                   const char *format, ...)
{
    va_list values;
    va_start(values, format);
    ls_error_vset(err, LS_BAD_DATA, format, values);
    va_end(values);
    const size_t row = cell / column->width;
    const origin *from = origin_of(table, row);
    if (!from)
        ls_error_prefix(err, "row %zu (from 0), column '%s'", row, column->name);
    else if (from->line == 0)
        ls_error_prefix(err, "%s, row %zu, column '%s'", from->file, row - from->row + 1,
                        column->name);
    else
        ls_error_prefix(err, "%s, line %zu, column '%s'", from->file, from->line + row - from->row,
                        column->name);
}
