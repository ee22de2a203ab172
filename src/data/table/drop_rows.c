#include <stdlib.h>

#include "data/table/table.h"
#include "data/table/text_cells.h"

/* Into cells and words of its own, without the marked rows. */
static bool copy_other_cells(const bool *marked, size_t rows, const ls_column *from, ls_column *to)
{
    const size_t row_size = from->cells.size / rows;
    int32_t *renumbered = calloc(ls_dictionary_size(&from->words) + 1, sizeof *renumbered);
    bool whole = renumbered && ls_buffer_reserve(&to->cells, from->cells.size);
    for (size_t row = 0; whole && row < rows; row++)
        if (!marked[row])
            (void)ls_buffer_append(&to->cells, (const char *)from->cells.data + row * row_size,
                                   row_size);
    for (size_t row = 0, at = 0; whole && from->type == LS_CELL_TEXT && row < rows; row++) {
        const size_t size = ls_spelling_size(from, at);
        whole = marked[row] ||
                ls_buffer_append(&to->spellings, (const char *)from->spellings.data + at, size);
        at += size;
    }
    int32_t *cells = to->cells.data;
    for (size_t i = 0; whole && from->type == LS_CELL_WORD && i < to->cells.size / sizeof *cells;
         i++) {
        if (cells[i] < 0) continue;
        int32_t *plus_one = &renumbered[cells[i]];
        if (*plus_one == 0)
            *plus_one =
                1 + ls_dictionary_add(&to->words, ls_dictionary_at(&from->words, (size_t)cells[i]));
        cells[i] = *plus_one - 1;
        whole = cells[i] >= 0;
    }
    free(renumbered);
    return whole;
}

bool ls_table_drop_rows(ls_table *table, const bool *marked)
{
    ls_table kept = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        ls_column old = *column;
        *column = (ls_column){.name = old.name,
                              .type = old.type,
                              .width = old.width,
                              .unnamed = old.unnamed,
                              .stays_words = old.stays_words,
                              .joined_by = old.joined_by,
                              .unreadable = old.unreadable,
                              .split = old.split};
        whole = copy_other_cells(marked, table->rows, &old, column);
        if (old.borrowed) continue;
        ls_buffer_release(&old.cells);
        ls_buffer_release(&old.spellings);
        ls_dictionary_release(&old.words);
    }
    for (size_t row = 0; whole && row < table->rows; row++) {
        if (marked[row]) continue;
        ls_row_origin origin = ls_table_origin(table, row);
        origin.row = kept.rows++;
        whole = ls_table_add_origin(&kept, origin);
    }
    ls_buffer_release(&table->origins);
    table->origins = kept.origins;
    table->rows = kept.rows;
    return whole;
}
