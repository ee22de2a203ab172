#include "data/split.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/permutation.h"

ls_status ls_split_draw(size_t rows, double fraction, uint64_t seed, ls_split *split, ls_error *err)
{
    *split = (ls_split){0};
    if (fraction == 0 || rows < 2) return LS_OK;
    const size_t count = ls_min(ls_max((size_t)(fraction * (double)rows + 0.5), 1), rows - 1);
    split->held = malloc(count * sizeof *split->held);
    if (!split->held) return ls_fail_memory(err);
    const ls_permutation lottery =
        ls_permutation_draw(ls_random_key_for(seed, LS_FOR_VALIDATION_SPLIT, 0), 0, rows);
    for (size_t row = 0; row < rows; row++)
        if (ls_permutation_at(&lottery, row) < count) split->held[split->count++] = (uint32_t)row;
    return LS_OK;
}

void ls_split_release(ls_split *split)
{
    free(split->held);
    *split = (ls_split){0};
}

size_t ls_held_before(const ls_split *split, size_t row)
{
    size_t low = 0;
    for (size_t high = split->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (split->held[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
