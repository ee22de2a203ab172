/* The types of Arrow's schema, and the values of its arrays. Debian has no library for its IPC
 * format. The numbers here are those of Arrow's Schema.fbs. */
#ifndef SERVE_ROWS_ARROW_ARRAYS_H
#define SERVE_ROWS_ARROW_ARRAYS_H

#include "rows/binary.h"
#include "rows/flat.h"

typedef enum arrow_kind {
    ARROW_OTHER, /* its values cannot be read, but it can be passed over */
    ARROW_NULL,
    ARROW_NUMBER,
    ARROW_BOOLEAN,
    ARROW_DATE,
    ARROW_TIMESTAMP,
    ARROW_TEXT,
    ARROW_TEXT_VIEW,
    ARROW_LIST,
    ARROW_FIXED_LIST,
    ARROW_STRUCT
} arrow_kind;

typedef struct arrow_type {
    arrow_kind kind;
    size_t buffer_count; /* and a view has more, as each batch says */
    size_t size;         /* the bytes of a value or an offset, or the items of a fixed list */
    binary_kind number;
    int64_t ticks; /* in a date's day, or in a timestamp's second */
    bool is_universal;
} arrow_type;

/* Of a Field's values, and of its dictionary's keys. False for a layout that is not known. */
bool arrow_type_of(flat field, arrow_type *out);
bool arrow_key_type_of(flat encoding, arrow_type *out);

/* A field, with its buffers in the latest batch. */
typedef struct arrow_array {
    arrow_type type;
    span name;
    size_t extent;                  /* its descendants follow it in their list: so many */
    struct arrow_array *dictionary; /* its values, if it holds keys; or NULL */
    int64_t dictionary_id;
    uint64_t length;
    span body;
    span places; /* of its buffers in the body: pairs of an offset and a length */
} arrow_array;

/* Adds the values of one row to the column's open row. */
bool arrow_put_row(batch *to, batch_column *column, const arrow_array *array, uint64_t row);

#endif
