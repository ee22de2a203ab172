#include "data/load/split.h"

#include <stdlib.h>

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
