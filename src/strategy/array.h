#ifndef LS_STRATEGY_ARRAY_H
#define LS_STRATEGY_ARRAY_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "lockstep/array.h"

/* It never changes once it is handed over, so its owners share it. */
struct ls_array {
    ls_array *self;
    atomic_size_t owners;
    size_t rows, columns;
    bool holds_ids; /* the cells are then int32 */
    float cells[];
};

struct ls_value {
    size_t count;
    ls_array *arrays[];
};

/* Zeroed. All three give NULL when out of memory, and the last for NULL too. */
ls_array *ls_array_allocate(size_t rows, size_t columns, bool holds_ids);
ls_value *ls_value_allocate(size_t count);
ls_array *ls_array_share(const ls_array *array);

static inline size_t ls_array_size(const ls_array *array)
{
    return array->rows * array->columns;
}

#endif
