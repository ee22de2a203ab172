/* How to read the data and fit its columns. job/table.c explains each option. What was
 * not given is 0 or NULL, and all is borrowed. */
#ifndef LS_DATA_COLUMNS_OPTIONS_H
#define LS_DATA_COLUMNS_OPTIONS_H

#include "base/json.h"
#include "base/optional.h"
#include "data/io/budget.h"
#include "data/table/dates.h"

typedef enum ls_model_tower { LS_DEEP, LS_WIDE, LS_TOWER_COUNT } ls_model_tower;
typedef enum ls_decimal_mark { LS_ANY_MARK, LS_POINT_MARK, LS_COMMA_MARK } ls_decimal_mark;
typedef enum ls_numeric_encoding {
    LS_AUTO_NUMBERS,
    LS_STANDARD_NUMBERS,
    LS_RAW_NUMBERS
} ls_numeric_encoding;

typedef struct ls_data_options {
    ls_budget budget;

    ls_optional header, skip_lines;
    json_t *names;
    const char *delimiter, *encoding, *sheet, *missing, *list_separator;
    ls_decimal_mark decimal;
    ls_date_order date_order;
    bool quoting, skips_bad_rows;
    size_t eval_batch_size, eval_steps; /* of the rows to score that an input_fn gives */

    json_t *ignore, *categorical, *numeric, *text, *keep; /* lists of columns */
    const char *group, *time, *query;
    json_t *sides[2], *side_keys[2]; /* of data/columns/sides.h */
    json_t *inputs;
    json_t *targets; /* of data/columns/targets.h */
    double weight_unit;

    bool has_tower[LS_TOWER_COUNT];
    json_t *columns[LS_TOWER_COUNT]; /* each tower's feature columns, if they are not inferred */
    size_t embedding_dim, hash_buckets, max_vocabulary;
    json_t *histories; /* of canned/history.h */
    size_t history_length;
    ls_numeric_encoding numeric_encoding;
    bool compat;
} ls_data_options;

static inline bool ls_is_named(const char *name, const char *column)
{
    return name && strcmp(name, column) == 0;
}

static inline bool ls_is_listed(const json_t *names, const char *column)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (ls_is_named(json_string_value(json_array_get(names, i)), column)) return true;
    return false;
}

static inline bool ls_has_given_columns(const ls_data_options *options)
{
    return options->columns[LS_DEEP] || options->columns[LS_WIDE];
}

static inline const char *ls_list_separator(const ls_data_options *options)
{
    return options->list_separator ? options->list_separator : "|";
}

#endif
