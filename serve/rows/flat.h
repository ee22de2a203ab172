/* Reads FlatBuffers, which hold Arrow's metadata, and trusts none of their offsets. What is absent
 * or out of bounds reads as a default, so lookups chain. */
#ifndef SERVE_ROWS_FLAT_H
#define SERVE_ROWS_FLAT_H

#include "base/common.h"

/* A table, or a vector. */
typedef struct flat {
    span whole;
    size_t at; /* 0 if it is absent */
} flat;

flat flat_root(span bytes);

/* A table's fields are numbered from 0 as its schema lists them, and a union takes two. */
int64_t flat_integer(flat table, size_t field, size_t size, int64_t fallback);
flat flat_child(flat table, size_t field);

/* The bytes of a vector whose items have that size, or of a string. */
span flat_items(flat vector, size_t item_size);

/* Of a vector of tables. */
size_t flat_count(flat vector);
flat flat_at(flat vector, size_t index);

#endif
