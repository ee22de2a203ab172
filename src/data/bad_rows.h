/* Finds the bad rows that only a whole table shows. A reader has dealt with the others. */
#ifndef LS_DATA_BAD_ROWS_H
#define LS_DATA_BAD_ROWS_H

#include "data/readers.h"

/* What the columns are whose text the filter does not keep. A model knows, and a schema guesses. */
typedef enum ls_other_columns { LS_OTHERS_MAY_BE_NUMBERS, LS_OTHERS_ARE_NUMBERS } ls_other_columns;

/* Refuses a row of totals. Under --on-bad-row skip it leaves that out instead, and so too each row
 * with a missing label or with text in a column of numbers. Rows from memory stay, as an input_fn's
 * batch must. `settings` may be NULL. */
ls_status ls_sift_rows(ls_table *table, const ls_settings *settings, ls_text_filter filter,
                       ls_other_columns others, ls_error *err);

#endif
