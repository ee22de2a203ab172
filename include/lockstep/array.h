/* The values that a custom loop passes around: a matrix, and a matrix for each replica. */
#ifndef LOCKSTEP_ARRAY_H
#define LOCKSTEP_ARRAY_H

#include <stddef.h>
#include <stdint.h>

#include "lockstep/status.h"

/* A row-major matrix of floats or of ids. It may have no rows, and never changes. */
typedef struct ls_array ls_array;

/* Both copy the values; NULL gives zeros. They return NULL when out of memory, which whichever call
 * takes the array then reports. */
LS_API ls_array *ls_array_create(size_t rows, size_t columns, const float *values);
LS_API ls_array *ls_array_create_ids(size_t rows, size_t columns, const int32_t *ids);
LS_API void ls_array_destroy(ls_array *array);

LS_API size_t ls_array_rows(const ls_array *array);
LS_API size_t ls_array_columns(const ls_array *array);

/* NULL for an array of the other kind. */
LS_API const float *ls_array_values(const ls_array *array);
LS_API const int32_t *ls_array_ids(const ls_array *array);

/* A distributed value: an array for each replica. */
typedef struct ls_value ls_value;

LS_API void ls_value_destroy(ls_value *value);

/* The local results: the arrays of this process's replicas, in order. They are borrowed, and NULL
 * for a replica that gave none. */
LS_API size_t ls_value_local_count(const ls_value *value);
LS_API const ls_array *ls_value_local(const ls_value *value, size_t index);

typedef enum ls_reduction { LS_REDUCE_SUM = 0, LS_REDUCE_MEAN = 1 } ls_reduction;
typedef enum ls_axis { LS_NO_AXIS = -1, LS_AXIS_ROWS = 0, LS_AXIS_COLUMNS = 1 } ls_axis;

#endif
