/* Chooses feature columns for a table, from its training rows alone. */
#ifndef LS_DATA_FIT_H
#define LS_DATA_FIT_H

#include "data/schema.h"

/* Of the numbers that are present. */
typedef struct ls_moments {
    size_t count;
    double mean, deviation, largest_size;
} ls_moments;

/* A deviation too small to divide by is given as 1. */
ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows);

/* Gives a description for ls_features_parse. A column that turns out to be of no use becomes
 * ignored. If none is left, it fails but still gives one. */
ls_status ls_fit_columns(ls_schema *schema, ls_rows rows, const ls_settings *settings, json_t **out,
                         ls_error *err);

/* The column's words that `rows` hold at least `least` times, in bytewise order. */
json_t *ls_sorted_words(const ls_column *categories, ls_rows rows, size_t least);

#endif
