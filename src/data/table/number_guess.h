/* Tells numbers from categories, where the user has not. */
#ifndef LS_DATA_TABLE_NUMBER_GUESS_H
#define LS_DATA_TABLE_NUMBER_GUESS_H

#include "data/table/table.h"

/* Whether the cell is neither missing nor anything like a number. */
bool ls_is_no_number(const ls_table *table, ls_text text);

/* Whether the column holds numbers, but for a few mistakes, and they are not codes such as 00501.
 */
ls_status ls_guess_numeric(const ls_table *table, const ls_column *column, bool *out,
                           ls_error *err);

#endif
