/* Adds cells of text to a column. They are kept as numbered words, which loses nothing. A column of
 * many distinct numbers is kept as doubles instead, with enough beside them to spell each again if
 * a later word makes it categorical. */
#ifndef LS_DATA_TABLE_TEXT_CELLS_H
#define LS_DATA_TABLE_TEXT_CELLS_H

#include "data/table/table.h"

/* A cell's place in a scanner's text. */
typedef struct ls_cell_span {
    uint32_t start, length;
} ls_cell_span;

/* Starts as {table, column}. One thread at a time may use it. */
typedef struct ls_filler {
    const ls_table *table;
    ls_column *column;
    struct ls_recent_word *recent;
    size_t recent_count;
} ls_filler;

/* `text` is a scanner's. All of these give false when out of memory. */
bool ls_filler_add(ls_filler *filler, const char *text, const ls_cell_span *cells, size_t count);
void ls_filler_release(ls_filler *filler);

/* These change how any reader's column is stored. As LS_CELL_TEXT, the numbers keep their
 * spellings. */
bool ls_column_store_numbers(ls_column *column, const double *by_word, ls_cell_type type);
bool ls_column_store_words(ls_column *column);

/* Makes a column of text one of words, and keeps it so. */
bool ls_column_keep_words(ls_column *column);

/* Of a column of LS_CELL_TEXT: the bytes of the spelling that starts at `offset`. */
size_t ls_spelling_size(const ls_column *column, size_t offset);

/* Adds missing cells to a column of words or doubles, until it has that many. */
bool ls_column_pad(ls_column *column, size_t rows);

#endif
