/* A feature transform, bound to the columns of one chunk of rows. It encodes those rows. */
#ifndef LS_DATA_ENCODE_BOUND_TRANSFORM_H
#define LS_DATA_ENCODE_BOUND_TRANSFORM_H

#include "data/columns/transform.h"
#include "data/table/table.h"

/* Where a row has no value. An unknown value is -1, which a cross still takes. */
#define LS_ABSENT INT64_MIN

/* Reads one column's rows in another order. {0} shuffles nothing. */
typedef struct ls_shuffle {
    const char *column;
    const uint32_t *rows;
} ls_shuffle;

typedef struct ls_bind_options {
    ls_shuffle shuffle;
    const ls_date_order *date_orders; /* by the number of a key, or NULL for each transform's own */
} ls_bind_options;

typedef struct ls_bound_transform {
    const ls_transform *transform;
    const ls_table *table;
    const ls_column *values;
    const uint32_t *order; /* or NULL */
    size_t width;          /* the most values that a row gives */
    bool shared;           /* every row has the same cells in its column */
    int64_t *by_word;      /* what each of the column's words becomes */
    bool *unknown;         /* by word: a vocabulary lacks it */
    size_t unknown_cells;
    int64_t blank;                       /* what an empty cell becomes, but not padding */
    struct ls_bound_transform *children; /* a cross's keys, or the ids that weights go with */
    int64_t *ids;                        /* of the latest row */
} ls_bound_transform;

/* All its memory is in the arena. */
ls_status ls_transform_bind(ls_table *table, const ls_transform *transform, ls_bind_options options,
                            ls_arena *arena, ls_bound_transform *bound, ls_error *err);

/* Writes the row's `width` values for the feed: floats, or ids padded with -1. */
ls_status ls_bound_transform_encode(const ls_bound_transform *bound, size_t row, void *out,
                                    size_t width, ls_error *err);

static inline float ls_transform_scale(const ls_transform *transform)
{
    return (float)(1 / transform->deviation);
}

static inline size_t ls_bound_transform_first_cell(const ls_bound_transform *bound, size_t row)
{
    return (bound->order ? bound->order[row] : row) * bound->values->width;
}

#endif
