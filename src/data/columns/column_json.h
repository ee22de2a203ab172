/* The types of feature column, the keys that each may have, and checked reads of their values. */
#ifndef LS_DATA_COLUMNS_COLUMN_JSON_H
#define LS_DATA_COLUMNS_COLUMN_JSON_H

#include "base/json.h"

typedef enum ls_column_type {
    /* These read the data. */
    LS_NUMERIC_COLUMN,
    LS_BUCKETIZED_COLUMN,
    LS_IDENTITY_COLUMN,
    LS_VOCABULARY_COLUMN,
    LS_HASH_COLUMN,
    LS_CROSSED_COLUMN,
    LS_PAIR_COLUMN, /* the words of two columns, for their label means */
    LS_RAW_COLUMN,  /* a key of a cross, as the data has it */
    LS_WEIGHTED_COLUMN,
    /* These turn ids into numbers. */
    LS_EMBEDDING_COLUMN,
    LS_SHARED_EMBEDDING_COLUMN,
    LS_INDICATOR_COLUMN,
    LS_LABEL_MEANS_COLUMN,
    LS_COLUMN_TYPE_COUNT
} ls_column_type;

const char *ls_column_type_name(ls_column_type type);

/* The column that an embedding, an indicator or label means are `of`; or else the column itself. */
static inline json_t *ls_inner_column(json_t *column)
{
    json_t *inner = json_object_get(column, "of");
    return inner ? inner : column;
}

/* The same where there may be several, as in a shared embedding. */
static inline size_t ls_member_count(json_t *column)
{
    return json_is_array(ls_inner_column(column)) ? json_array_size(ls_inner_column(column)) : 1;
}

static inline json_t *ls_member_at(json_t *column, size_t index)
{
    json_t *inner = ls_inner_column(column);
    return json_is_array(inner) ? json_array_get(inner, index) : inner;
}

/* Also checks that the column has no key that its type lacks. */
ls_status ls_column_type_of(json_t *column, ls_column_type *type, ls_error *err);

/* Finds a word among the choices, or suggests one. `what` says what kind of word it is. */
ls_status ls_column_word(const char *what, const char *word, const char *const *choices,
                         size_t count, size_t *out, ls_error *err);

/* These leave `*out` alone if the key is absent. A count must then be in range as it stands. */
ls_status ls_column_choice(const json_t *column, const char *key, const char *const *choices,
                           size_t count, size_t *out, ls_error *err);
ls_status ls_column_flag(const json_t *column, const char *key, bool *out, ls_error *err);
ls_status ls_column_number(const json_t *column, const char *key, double least, double *out,
                           ls_error *err);
ls_status ls_column_count(const json_t *column, const char *key, size_t least, size_t most,
                          size_t *out, ls_error *err);

/* The count of values in the column's `shape`, which is 1 if it has none. */
ls_status ls_column_width(const json_t *column, size_t *out, ls_error *err);

#endif
