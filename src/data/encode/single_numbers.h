/* Encodes a column of one number a row, many rows at a time. The bits are those of
 * ls_bound_transform_encode, whose searches among the knots mispredict a branch at every step. */
#ifndef LS_DATA_ENCODE_SINGLE_NUMBERS_H
#define LS_DATA_ENCODE_SINGLE_NUMBERS_H

#include "data/encode/bound_transform.h"

static inline bool ls_has_single_numbers(const ls_bound_transform *bound)
{
    const ls_transform *transform = bound->transform;
    return transform->type == LS_NUMERIC_COLUMN && transform->width == 1 &&
           bound->values->width == 1 && transform->normalizer.count == 0 &&
           transform->knots.count != 1;
}

/* Each row's feed is `stride` bytes after the last. A failure cuts `rows` short, before the bad
 * one.
 */
ls_status ls_encode_single_numbers(const ls_bound_transform *bound, ls_range *rows, char *out,
                                   size_t stride, ls_error *err);

#endif
