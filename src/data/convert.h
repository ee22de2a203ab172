/* What a cell means. Text is kept as it was written; here it becomes a number or a category, by the
 * same rules whatever it was read from. */
#ifndef LS_DATA_CONVERT_H
#define LS_DATA_CONVERT_H

#include "data/table.h"

/* Reads a number, with NaN for the spellings of missing and an infinity for "inf". */
bool ls_cell_number(const ls_table *table, ls_text text, double *out);

/* The error for text in a column that has to be numbers. */
ls_status ls_refuse_text(const ls_table *table, const ls_column *column, size_t cell, ls_text text,
                         ls_error *err);

/* The column as numbers that fit a float, with NaN for those that equal the table's `missing`. The
 * table owns the result. */
ls_status ls_as_numbers(ls_table *table, ls_column *column, const ls_column **out, ls_error *err);

/* The column as words without surrounding spaces, a blank being missing. */
ls_status ls_as_categories(ls_table *table, ls_column *column, const ls_column **out,
                           ls_error *err);

#endif
