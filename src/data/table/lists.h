/* Lists that are written in one cell, such as "red|green", and free text as a list of its words. */
#ifndef LS_DATA_TABLE_LISTS_H
#define LS_DATA_TABLE_LISTS_H

#include "base/text/text.h"
#include "data/table/table.h"

enum { LS_LONGEST_LIST = 1 << 16 };

/* Replaces `*column` by one with a cell for each item, as wide as the longest list. The table owns
 * it. With a NULL separator, or cells that are already apart, nothing changes. Lists that a
 * reader joined are always split, where it joined them. */
ls_status ls_split_lists(ls_table *table, ls_column **column, ls_list_form form, ls_error *err);

bool ls_holds_separator(const ls_column *column, const char *separator);

static inline bool ls_is_bracketed(ls_text cell)
{
    cell = ls_text_trim(cell);
    return ls_take_prefix(&cell, "[") && ls_take_suffix(&cell, "]");
}

/* Splits one cell after another. Starts as {.form, .items}. */
typedef struct ls_list_splitter {
    ls_list_form form;
    ls_dictionary *items;
    ls_buffer numbers; /* of int32_t: each cell's items so far, end to end */
    ls_buffer room, term;
} ls_list_splitter;

/* False when out of memory. */
bool ls_split_cell(ls_list_splitter *splitter, ls_text cell);
void ls_list_splitter_release(ls_list_splitter *splitter);

#endif
