/* Converts cells, which are kept as they were written, to numbers or categories, by the same rules
 * for every format. */
#ifndef LS_DATA_TABLE_CONVERT_H
#define LS_DATA_TABLE_CONVERT_H

#include "data/table/table.h"

/* Whether it is one of the ways in which programs write a missing value. "none" is not, as it is a
 * common category. */
bool ls_spells_missing(ls_text text);

/* Reads a plain number, with NaN for the spellings of missing and an infinity for "inf". */
bool ls_cell_number(const ls_table *table, ls_text text, double *out);

/* Whether it is a whole number with a zero before it, such as a postcode. */
static inline bool ls_is_zero_padded(ls_text text)
{
    return text.length > 1 && text.bytes[0] == '0' && ls_take_digits(&text).length > 0 &&
           text.length == 0;
}

/* The number that --missing gives, as the column would hold it, or else NaN, which equals none. */
double ls_missing_number(const ls_table *table, const ls_column *column);

/* Turns a column of LS_CELL_TEXT into doubles, once no more rows will come. The two calls below do
 * this themselves. */
void ls_settle_column(ls_column *column);

/* The column as numbers that fit a float, with NaN for those that equal the table's `missing`. The
 * table owns the result. */
ls_status ls_as_numbers(ls_table *table, ls_column *column, const ls_column **out, ls_error *err);

/* Reads a whole number with all its 64 bits. */
bool ls_cell_integer(ls_text text, int64_t *out);

/* The column as words without spaces around them, a blank being missing. */
ls_status ls_as_categories(ls_table *table, ls_column *column, const ls_column **out,
                           ls_error *err);

/* The cells of a column of numbers or categories that are missing. */
size_t ls_count_missing(const ls_column *column);

#endif
