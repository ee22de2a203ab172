#ifndef LS_STRATEGY_ARRAY_H
#define LS_STRATEGY_ARRAY_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"
#include "lockstep/array.h"
#include "lockstep/variable.h"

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

/* Makes one array of every replica's. Sums run in doubles, in the order of replicas and then rows,
 * so one along an axis does not depend on where that axis was cut. */

ls_status ls_value_reduce(const ls_value *all, ls_reduction reduction, ls_axis axis, ls_array **out,
                          ls_error *err);
ls_status ls_value_join(const ls_value *all, ls_axis axis, ls_array **out, ls_error *err);
ls_status ls_value_aggregate(const ls_value *all, ls_aggregation aggregation, ls_array **out,
                             ls_error *err);

#endif
