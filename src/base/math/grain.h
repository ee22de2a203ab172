/* A grain is a run of a batch's rows that is always summed in order, on one thread. Its size
 * depends only on the batch's, which is what makes sums the same in any placement. */
#ifndef LS_BASE_MATH_GRAIN_H
#define LS_BASE_MATH_GRAIN_H

#include "base/numbers.h"

enum { LS_LARGEST_GRAIN = 64 };

/* The rows in a grain, for a full batch or a fixed tensor of this many rows. */
static inline size_t ls_grain_rows(size_t rows)
{
    return ls_min(LS_LARGEST_GRAIN, (size_t)1 << ls_ceil_log2(ls_ceil_div(rows, 8)));
}

#endif
