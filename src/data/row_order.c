#include "data/row_order.h"

#include "base/permutation.h"

size_t ls_rows_of_step(const ls_row_order *order, uint64_t step, ls_range wanted, uint32_t *rows)
{
    const size_t steps = ls_epoch_steps(order), first = step % steps * order->batch_size;
    const size_t count = ls_min(order->batch_size, order->rows.count - first);
    const ls_permutation shuffle = ls_permutation_draw(
        ls_random_key_for(order->seed, LS_FOR_ROW_ORDER, 0), step / steps, order->rows.count);
    for (size_t i = wanted.first; i < ls_min(wanted.first + wanted.count, count); i++) {
        const size_t place = order->shuffled ? ls_permutation_at(&shuffle, first + i) : first + i;
        rows[i] = (uint32_t)ls_rows_at(order->rows, place);
    }
    return count;
}

void ls_split_rows(size_t count, size_t held_out, uint64_t seed, uint32_t *list)
{
    const ls_permutation lottery =
        ls_permutation_draw(ls_random_key_for(seed, LS_FOR_VALIDATION_SPLIT, 0), 0, count);
    uint32_t *next[] = {list, list + (count - held_out)};
    for (size_t row = 0; row < count; row++)
        *next[ls_permutation_at(&lottery, row) < held_out]++ = (uint32_t)row;
}
