/* Finds bad rows that a reader cannot: missing labels, and text in a column of numbers. */
#ifndef LS_DATA_LOAD_BAD_ROWS_H
#define LS_DATA_LOAD_BAD_ROWS_H

#include "data/columns/features.h"
#include "data/load/chunks.h"

/* What the columns are whose text the filter does not keep. A model knows, and a schema guesses. */
typedef enum ls_other_columns { LS_OTHERS_MAY_BE_NUMBERS, LS_OTHERS_ARE_NUMBERS } ls_other_columns;

typedef struct ls_row_filter {
    const ls_data_options *options;
    ls_text_filter filter;
    ls_other_columns others;
    const ls_features *features; /* those known so far, which say where lists are split */
    const json_t *weighed;       /* heads, if a row that weighs 0 for them all is to be left out */
    const ls_table *guide;       /* has the same columns, and shows what they hold */
} ls_row_filter;

/* Leaves out the marked rows, and counts them as skipped for that reason. */
ls_status ls_skip_rows(ls_table *table, const bool *marked, const ls_error *why, ls_error *err);

/* Leaves out each row with a missing label or with text in a column of numbers. */
ls_status ls_filter_rows(ls_table *table, const ls_row_filter *how, ls_error *err);

#endif
