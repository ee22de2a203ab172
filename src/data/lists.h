/* Lists that are written in one cell, such as "red|green". */
#ifndef LS_DATA_LISTS_H
#define LS_DATA_LISTS_H

#include "data/table.h"

/* Replaces `*column` by one with a cell for each item, as wide as the longest list. The table owns
 * it. With a NULL separator, or cells that are already apart, nothing changes. Lists that a
 * reader joined are always split, where it joined them. */
ls_status ls_split_lists(ls_table *table, ls_column **column, const char *separator, ls_error *err);

bool ls_holds_separator(const ls_column *column, const char *separator);

/* Whether the cells are plainly short lists: they combine a few items in many ways. */
ls_status ls_looks_like_lists(const ls_column *column, const char *separator, bool *out,
                              ls_error *err);

#endif
