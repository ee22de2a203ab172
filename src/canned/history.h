/* A history is a list column that is pooled by attention. --history writes each as LIST=ITEM, or as
 * LIST alone if no one column asks. */
#ifndef LS_CANNED_HISTORY_H
#define LS_CANNED_HISTORY_H

#include <string.h>

#include "canned/canned.h"

/* NULL if there is none. */
static inline const char *ls_history_item(const char *history)
{
    const char *sign = strrchr(history, '=');
    return sign ? sign + 1 : NULL;
}

/* The name of the list is so many bytes at the start. */
static inline size_t ls_history_list_length(const char *history)
{
    const char *sign = strrchr(history, '=');
    return sign ? (size_t)(sign - history) : strlen(history);
}

static inline bool ls_history_has_list(const char *history, const char *column)
{
    return strlen(column) == ls_history_list_length(history) &&
           strncmp(history, column, strlen(column)) == 0;
}

/* Replaces the numbers of each history's feature column. */
ls_status ls_attend_to_histories(ls_network *network, const ls_model_options *options,
                                 ls_error *err);

#endif
