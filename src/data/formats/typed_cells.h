/* Fills a table from a format that has types. Each value becomes the cell that a CSV file would
 * hold for it, so that one set of rules gives cells their meaning, whatever they came from. */
#ifndef LS_DATA_FORMATS_TYPED_CELLS_H
#define LS_DATA_FORMATS_TYPED_CELLS_H

#include <math.h>

#include "data/formats/formats.h"
#include "data/values/typed_text.h"

/* Any bytes or, if `text.bytes` is NULL, a number, with NaN for missing. */
typedef struct ls_typed_value {
    ls_text text;
    double number;
} ls_typed_value;

static inline ls_typed_value ls_no_value(void)
{
    return (ls_typed_value){.number = (double)NAN};
}

/* Text if a double could not hold all its digits. */
static inline ls_typed_value ls_unsigned_value(uint64_t size, bool negative, ls_spelling *room)
{
    if (size >> 53) return (ls_typed_value){ls_spell_integer(size, negative, room)};
    return (ls_typed_value){.number = negative ? -(double)size : (double)size};
}

static inline ls_typed_value ls_signed_value(int64_t value, ls_spelling *room)
{
    return ls_unsigned_value(value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0, room);
}

typedef struct ls_cell_maker {
    ls_table *table;
    ls_text_filter filter;
    const char *separator;
    ls_buffer list, escaped;
    size_t items;  /* in the list */
    bool is_mixed; /* one of them holds the separator */
} ls_cell_maker;

ls_cell_maker ls_cell_maker_for(ls_table *table, const ls_data_options *options,
                                ls_text_filter filter);
void ls_cell_maker_release(ls_cell_maker *maker);

/* The count of cells that a column has so far. */
static inline size_t ls_cells_made(const ls_column *column)
{
    return column->cells.size / (column->type == LS_CELL_WORD ? sizeof(int32_t) : sizeof(double));
}

/* Adds a cell to a column that began as LS_CELL_WORD of width 1. */
ls_status ls_put_value(ls_cell_maker *maker, ls_column *column, ls_typed_value value,
                       ls_error *err);

/* The same for up to LS_DICTIONARY_BATCH texts and a column of words, but faster. */
ls_status ls_put_texts(ls_cell_maker *maker, ls_column *column, const ls_text *texts, size_t count,
                       ls_error *err);

/* Gathers items, and then adds them as one cell, joined by the list separator. */
ls_status ls_put_item(ls_cell_maker *maker, ls_typed_value item, ls_error *err);
ls_status ls_put_list(ls_cell_maker *maker, ls_column *column, ls_error *err);

/* Notes on a column that it has a list of several items, or one whose item holds the separator. */
ls_status ls_note_lists(ls_table *table, ls_column *column, const char *separator, bool several,
                        bool is_mixed, ls_error *err);

/* Adds missing cells until the column has one for each of the table's rows. */
ls_status ls_put_missing(ls_cell_maker *maker, ls_column *column, ls_error *err);

#endif
