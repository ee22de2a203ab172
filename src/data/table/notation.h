/* Decides whether a column of words holds numbers, and reads them. The decimal mark is decided for
 * each file by itself. */
#ifndef LS_DATA_TABLE_NOTATION_H
#define LS_DATA_TABLE_NOTATION_H

#include "data/table/table.h"

/* What a column says by itself, from its count of cells with each sign. */
ls_decimal ls_decimal_shown(const size_t signs[LS_SIGN_COUNT]);

/* Fills the cells of `numbers`, a column of doubles, and its currency. A cell that is no number, or
 * too large for a float, is an error. With `bad_rows` it marks its row instead, and the first to do
 * so leaves its message in `err`. A mix of units is always an error. */
ls_status ls_read_words(const ls_table *table, const ls_column *column, ls_column *numbers,
                        bool *bad_rows, ls_error *err);

ls_status ls_refuse_huge(const ls_table *table, const ls_column *column, size_t cell,
                         ls_error *err);

/* Whether the cell is neither missing nor anything like a number. */
bool ls_is_no_number(const ls_table *table, ls_text text);

/* Whether the column holds numbers, but for a few mistakes, and they are not codes such as 00501.
 */
ls_status ls_guess_numeric(const ls_table *table, const ls_column *column, bool *out,
                           ls_error *err);

#endif
