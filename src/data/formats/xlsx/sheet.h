/* Writes a worksheet as a grid, each row on the line of its number. */
#ifndef LS_DATA_FORMATS_XLSX_SHEET_H
#define LS_DATA_FORMATS_XLSX_SHEET_H

#include "data/formats/xlsx/book.h"

/* Fills `merges`, in the order of their first cells. A sheet lists them after its rows, so this
 * takes a pass of its own. */
ls_status ls_xlsx_read_merges(const ls_xlsx_book *book, const char *member, ls_buffer *merges,
                              ls_error *err);

/* Starts with the first five set. */
typedef struct ls_xlsx_sheet {
    const ls_xlsx_book *book;
    const char *name;
    size_t skipped_rows;     /* at the top, which come out blank */
    size_t width;            /* that short rows are padded to */
    const ls_buffer *merges; /* from ls_xlsx_read_merges, or NULL */

    size_t widest, filled_rows; /* so far */
    size_t further_cells;       /* those that are not the first in their row */

    ls_xml xml;
    ls_buffer *grid;
    uint64_t written;
    size_t lines, row, row_start; /* the lines ended; the current row, from 1; where that starts */
    size_t column, fields;        /* the current cell, from 1; those that its row has in the grid */
    char type;                    /* the letter of its `t`, with f for a formula's text */
    ls_number_format format;
    bool has_formula;
    size_t formulas, zero_formulas;
    ls_xlsx_string value;
    ls_buffer merged_cells; /* by column, the last that was merged downwards */
} ls_xlsx_sheet;

/* The archive must be at the sheet's member. Close it after a failure too. */
ls_status ls_xlsx_sheet_open(ls_xlsx_sheet *sheet, ls_error *err);
void ls_xlsx_sheet_close(ls_xlsx_sheet *sheet);

ls_byte_source ls_xlsx_sheet_grid(ls_xlsx_sheet *sheet);

#endif
