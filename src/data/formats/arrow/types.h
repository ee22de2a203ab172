/* Arrow's format strings, and where a value of each lies in an array's buffers. */
#ifndef LS_DATA_FORMATS_ARROW_TYPES_H
#define LS_DATA_FORMATS_ARROW_TYPES_H

#include "data/formats/typed_cells.h"
#include "lockstep/arrow.h"

typedef enum ls_arrow_kind {
    LS_ARROW_UNKNOWN,
    LS_ARROW_NULL,
    LS_ARROW_BOOLEAN,
    LS_ARROW_SIGNED,
    LS_ARROW_UNSIGNED,
    LS_ARROW_FLOAT,
    LS_ARROW_DECIMAL,
    LS_ARROW_DURATION,
    LS_ARROW_INTERVAL,
    LS_ARROW_DAYS,
    LS_ARROW_TIME,
    LS_ARROW_BYTES,
    LS_ARROW_FIXED_BYTES,
    LS_ARROW_BYTES_VIEW,
    LS_ARROW_LIST, /* from here on, they have children */
    LS_ARROW_FIXED_LIST,
    LS_ARROW_LIST_VIEW,
    LS_ARROW_STRUCT
} ls_arrow_kind;

typedef struct ls_arrow_type {
    ls_arrow_kind kind;
    size_t size; /* the bytes of a value or an offset, or the items of a fixed list */
    int scale;   /* decimal places */
    ls_time_form form;
} ls_arrow_type;

ls_arrow_type ls_arrow_type_of(const char *format);

/* Whether the array has the buffers and children that its type needs. It may be NULL. */
bool ls_arrow_is_sound(ls_arrow_type type, const struct ArrowArray *array);

/* These take a sound array, and an index below its length. The last two need a value that is not
 * null, and give false if an offset points outside its buffer or child. */
bool ls_arrow_is_null(ls_arrow_type type, const struct ArrowArray *array, size_t index);
bool ls_arrow_value(ls_arrow_type type, const struct ArrowArray *array, size_t index,
                    ls_spelling *room, ls_typed_value *out);
bool ls_arrow_items(ls_arrow_type type, const struct ArrowArray *array, size_t index,
                    ls_range *out);

/* A dictionary's key, likewise. It is negative if it is null, or if it fits no int64. */
int64_t ls_arrow_key(ls_arrow_type type, const struct ArrowArray *array, size_t index);

#endif
