#include "strategy/array.h"

#include <stdlib.h>
#include <string.h>

ls_array *ls_array_allocate(size_t rows, size_t columns, bool holds_ids)
{
    if (rows > INT32_MAX || columns > INT32_MAX) return NULL;
    ls_array *array = calloc(1, sizeof *array + rows * columns * sizeof(float));
    if (!array) return NULL;
    array->self = array;
    atomic_init(&array->owners, 1);
    array->rows = rows;
    array->columns = columns;
    array->holds_ids = holds_ids;
    return array;
}

static ls_array *create(size_t rows, size_t columns, bool holds_ids, const void *cells)
{
    ls_array *array = ls_array_allocate(rows, columns, holds_ids);
    if (array && cells) memcpy(array->cells, cells, rows * columns * sizeof(float));
    return array;
}

ls_array *ls_array_create(size_t rows, size_t columns, const float *values)
{
    return create(rows, columns, false, values);
}

ls_array *ls_array_create_ids(size_t rows, size_t columns, const int32_t *ids)
{
    return create(rows, columns, true, ids);
}

ls_array *ls_array_share(const ls_array *array)
{
    if (!array) return NULL;
    atomic_fetch_add(&array->self->owners, 1);
    return array->self;
}

void ls_array_destroy(ls_array *array)
{
    if (array && atomic_fetch_sub(&array->owners, 1) == 1) free(array);
}

size_t ls_array_rows(const ls_array *array)
{
    return array ? array->rows : 0;
}

size_t ls_array_columns(const ls_array *array)
{
    return array ? array->columns : 0;
}

const float *ls_array_values(const ls_array *array)
{
    return array && !array->holds_ids ? array->cells : NULL;
}

const int32_t *ls_array_ids(const ls_array *array)
{
    return array && array->holds_ids ? (const void *)array->cells : NULL;
}

ls_value *ls_value_allocate(size_t count)
{
    ls_value *value = calloc(1, sizeof *value + count * sizeof(ls_array *));
    if (value) value->count = count;
    return value;
}

void ls_value_destroy(ls_value *value)
{
    for (size_t i = 0; i < ls_value_local_count(value); i++)
        ls_array_destroy(value->arrays[i]);
    free(value);
}

size_t ls_value_local_count(const ls_value *value)
{
    return value ? value->count : 0;
}

const ls_array *ls_value_local(const ls_value *value, size_t index)
{
    return index < ls_value_local_count(value) ? value->arrays[index] : NULL;
}

/* Also gives the size of the axis, over all replicas. */
static ls_status check_shapes(const ls_value *all, ls_axis axis, size_t *total, ls_error *err)
{
    if (axis < LS_NO_AXIS || axis > LS_AXIS_COLUMNS)
        return ls_refuse(err, "unknown axis %d", (int)axis);
    const ls_array *first = all->arrays[0];
    *total = 0;
    for (size_t i = 0; i < all->count; i++) {
        const ls_array *each = all->arrays[i];
        if (!each) return ls_refuse(err, "replica %zu gave no array", i);
        if (each->holds_ids != first->holds_ids)
            return ls_refuse(err, "only one of replica 0 and replica %zu gave ids", i);
        if ((axis != LS_AXIS_ROWS && each->rows != first->rows) ||
            (axis != LS_AXIS_COLUMNS && each->columns != first->columns))
            return ls_refuse(
                err, "replica %zu gave an array of [%zu, %zu], and replica 0 one of [%zu, %zu]", i,
                each->rows, each->columns, first->rows, first->columns);
        *total += axis == LS_AXIS_ROWS ? each->rows : axis == LS_AXIS_COLUMNS ? each->columns : 1;
    }
    return LS_OK;
}

static void add_array(double *sums, const ls_array *array, ls_axis axis)
{
    const size_t row_step = axis == LS_AXIS_ROWS ? 0 : axis == LS_AXIS_COLUMNS ? 1 : array->columns;
    const size_t column_step = axis != LS_AXIS_COLUMNS;
    for (size_t row = 0; row < array->rows; row++)
        for (size_t column = 0; column < array->columns; column++)
            sums[row * row_step + column * column_step] +=
                (double)array->cells[row * array->columns + column];
}

ls_status ls_value_reduce(const ls_value *all, ls_reduction reduction, ls_axis axis, ls_array **out,
                          ls_error *err)
{
    size_t total = 0;
    if ((unsigned)reduction > LS_REDUCE_MEAN)
        return ls_refuse(err, "unknown reduction %d", (int)reduction);
    LS_TRY(check_shapes(all, axis, &total, err));
    const ls_array *first = all->arrays[0];
    if (first->holds_ids) return ls_refuse(err, "ids can be gathered, but not reduced");
    ls_array *result = ls_array_allocate(axis == LS_AXIS_ROWS ? 1 : first->rows,
                                         axis == LS_AXIS_COLUMNS ? 1 : first->columns, false);
    double *sums = result ? calloc(ls_array_size(result) + 1, sizeof *sums) : NULL;
    if (!sums) {
        ls_array_destroy(result);
        return ls_fail_memory(err);
    }
    for (size_t i = 0; i < all->count; i++)
        add_array(sums, all->arrays[i], axis);
    for (size_t i = 0; i < ls_array_size(result); i++)
        result->cells[i] = (float)(sums[i] / (double)(reduction == LS_REDUCE_MEAN ? total : 1));
    free(sums);
    *out = result;
    return LS_OK;
}

ls_status ls_value_join(const ls_value *all, ls_axis axis, ls_array **out, ls_error *err)
{
    size_t total = 0;
    if (axis == LS_NO_AXIS) return ls_refuse(err, "gathering needs an axis");
    LS_TRY(check_shapes(all, axis, &total, err));
    const ls_array *first = all->arrays[0];
    const bool by_rows = axis == LS_AXIS_ROWS;
    ls_array *result = ls_array_allocate(by_rows ? total : first->rows,
                                         by_rows ? first->columns : total, first->holds_ids);
    if (!result) return ls_fail_memory(err);
    float *corner = result->cells;
    for (size_t i = 0; i < all->count; i++) {
        const ls_array *each = all->arrays[i];
        for (size_t row = 0; row < each->rows; row++)
            memcpy(corner + row * result->columns, each->cells + row * each->columns,
                   each->columns * sizeof(float));
        corner += by_rows ? ls_array_size(each) : each->columns;
    }
    *out = result;
    return LS_OK;
}

ls_status ls_value_aggregate(const ls_value *all, ls_aggregation aggregation, ls_array **out,
                             ls_error *err)
{
    if (aggregation == LS_AGGREGATE_SUM || aggregation == LS_AGGREGATE_MEAN)
        return ls_value_reduce(all,
                               aggregation == LS_AGGREGATE_SUM ? LS_REDUCE_SUM : LS_REDUCE_MEAN,
                               LS_NO_AXIS, out, err);
    size_t total = 0;
    LS_TRY(check_shapes(all, LS_NO_AXIS, &total, err));
    const ls_array *first = all->arrays[0];
    for (size_t i = 1; aggregation == LS_AGGREGATE_NONE && i < all->count; i++)
        if (memcmp((const void *)all->arrays[i]->cells, (const void *)first->cells,
                   ls_array_size(first) * sizeof(float)) != 0)
            return ls_refuse(err,
                             "replica %zu has other values than replica 0, and there is no "
                             "aggregation to combine them",
                             i);
    *out = ls_array_share(first);
    return LS_OK;
}
