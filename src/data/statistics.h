/* Summaries of a column over some rows, which do not depend on their order. */
#ifndef LS_DATA_STATISTICS_H
#define LS_DATA_STATISTICS_H

#include "base/json.h"
#include "data/table.h"

/* Of the numbers that are present. */
typedef struct ls_moments {
    size_t count;
    double mean, deviation, largest_size;
    bool constant;
} ls_moments;

/* A deviation too small to divide by is given as 1. */
ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows);

/* The column's words that `rows` hold at least `least` times, in bytewise order. */
json_t *ls_sorted_words(const ls_column *categories, ls_rows rows, size_t least);

#endif
