/* Which rows each step takes: a function of the seed, the step, the row count and the batch size,
 * and for a ranking loss of the rows' queries. */
#ifndef LS_DATA_ENCODE_ROW_ORDER_H
#define LS_DATA_ENCODE_ROW_ORDER_H

#include "base/numbers.h"
#include "data/table/table.h"

typedef struct ls_row_order {
    ls_rows rows;
    size_t batch_size;
    uint64_t seed;
    bool shuffled;
    /* NULL, or every row's number under 32 bits of its query's hash, sorted. Batches are then made
     * of runs of these. */
    const uint64_t *by_query;
} ls_row_order;

/* An epoch ends with a short batch, if the rows do not divide evenly. */
static inline size_t ls_epoch_steps(const ls_row_order *order)
{
    return ls_ceil_div(order->rows.count, order->batch_size);
}

/* Writes the `wanted` places of the step's batch, and returns the count of all its rows. */
size_t ls_rows_of_step(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows);

/* An epoch of many rows is a run of windows of this many steps, a power of two. Each window takes
 * whole blocks of neighbouring rows, so that it can be read from a disk in long runs. */
size_t ls_gathered_rows_steps(size_t batch_size);

#endif
