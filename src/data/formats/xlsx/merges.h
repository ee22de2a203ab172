/* The cells of a sheet that are merged downwards, as pandas merges the repeats in an index. */
#ifndef LS_DATA_FORMATS_XLSX_MERGES_H
#define LS_DATA_FORMATS_XLSX_MERGES_H

#include "data/formats/xlsx/book.h"

typedef struct ls_xlsx_merge {
    uint32_t row, column, last_row; /* from 1 */
} ls_xlsx_merge;

/* Fills `merges`, in the order of their first cells. A sheet lists them after its rows, so this
 * takes a pass of its own. */
ls_status ls_xlsx_read_merges(const ls_xlsx_book *book, const char *member, ls_buffer *merges,
                              ls_error *err);

/* The last row of the merge that starts at a cell, or 0 if none does. */
size_t ls_xlsx_merged_until(const ls_buffer *merges, size_t row, size_t column);

#endif
