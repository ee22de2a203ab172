/* A column of numbers that stays in the caller's memory, and becomes cells a chunk at a time. */
#ifndef LS_DATA_TABLE_BORROWED_NUMBERS_H
#define LS_DATA_TABLE_BORROWED_NUMBERS_H

#include "base/numbers.h"
#include "lockstep/data.h"

/* Rows whose values lie at even distances, such as those of one Arrow batch. */
typedef struct ls_number_run {
    ls_range rows; /* of the data */
    const char *values;
    ptrdiff_t stride;
    const uint8_t *validity; /* Arrow's bits, from `first_bit` on; NULL if all are there */
    size_t first_bit;
    const int32_t *positions; /* if not NULL, only these `count` rows have values, and others 0 */
    size_t count;
} ls_number_run;

typedef struct ls_borrowed_numbers {
    ls_number_type type;
    size_t width;
    const ls_number_run *runs; /* in order, with no gaps */
    size_t run_count;
} ls_borrowed_numbers;

static inline size_t ls_number_size(ls_number_type type)
{
    return type >= LS_NUMBER_FLOAT32 ? (type == LS_NUMBER_FLOAT32 ? 4 : 8) : (size_t)1 << type % 4;
}

/* Whether a double holds each of them. Whole numbers from 2^53 on must be read as text. */
bool ls_borrowed_numbers_fit(const ls_borrowed_numbers *numbers);

/* Writes `width` cells for each of the rows. */
void ls_borrowed_numbers_read(const ls_borrowed_numbers *numbers, ls_range rows, double *out);

#endif
