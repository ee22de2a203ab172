/* The parts that --history gives to columns of the data. */
#ifndef LS_DATA_COLUMNS_HISTORIES_H
#define LS_DATA_COLUMNS_HISTORIES_H

#include "canned/history.h"
#include "data/columns/options.h"

static inline const char *ls_history_at(const ls_data_options *options, size_t index)
{
    return json_string_value(json_array_get(options->histories, index));
}

/* The first history whose list is this column, or NULL. */
static inline const char *ls_history_with_list(const ls_data_options *options, const char *column)
{
    for (size_t i = 0; i < json_array_size(options->histories); i++)
        if (ls_history_has_list(ls_history_at(options, i), column))
            return ls_history_at(options, i);
    return NULL;
}

static inline bool ls_is_history_item(const ls_data_options *options, const char *column)
{
    for (size_t i = 0; i < json_array_size(options->histories); i++)
        if (ls_is_named(ls_history_item(ls_history_at(options, i)), column)) return true;
    return false;
}

static inline bool ls_is_in_history(const ls_data_options *options, const char *column)
{
    return ls_history_with_list(options, column) || ls_is_history_item(options, column);
}

#endif
