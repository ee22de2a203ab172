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
