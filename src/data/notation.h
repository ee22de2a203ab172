/* Reads a column of words as numbers. Its decimal mark is decided for each file by itself. */
#ifndef LS_DATA_NOTATION_H
#define LS_DATA_NOTATION_H

#include "data/formatted.h"
#include "data/table.h"

/* What a column says by itself, from its count of cells with each sign. */
ls_decimal ls_decimal_shown(const size_t signs[LS_SIGN_COUNT]);

/* Fills a number for each cell. One that is no number, or too large for a float, is an error. With
 * `bad_rows` it marks its row instead, and the first to do so leaves its message in `err`. */
ls_status ls_read_words(const ls_table *table, const ls_column *column, double *numbers,
                        bool *bad_rows, ls_error *err);

ls_status ls_refuse_huge(const ls_table *table, const ls_column *column, size_t cell,
                         ls_error *err);

#endif
