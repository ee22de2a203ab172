/* Numbers as Arrow and binary tensors hold them: little-endian, and at any alignment. */
#ifndef SERVE_ROWS_BINARY_H
#define SERVE_ROWS_BINARY_H

#include "rows/batch.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie");

typedef enum binary_kind {
    BINARY_SIGNED,
    BINARY_UNSIGNED,
    BINARY_FLOAT,
    BINARY_BOOLEAN
} binary_kind;

typedef struct binary_type {
    binary_kind kind;
    size_t size; /* 1, 2, 4 or 8 bytes, and for a float 4 or 8 */
} binary_type;

static inline uint64_t unsigned_at(const char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline int64_t signed_at(const char *bytes, size_t size)
{
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((unsigned_at(bytes, size) ^ sign) - sign);
}

/* Adds the value that a CSV file would hold for it: an id keeps its digits, and 0.1F is 0.1. */
bool batch_put_binary(batch *to, batch_column *column, binary_type type, const char *bytes);

#endif
