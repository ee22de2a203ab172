/* How the rows of a variable are cut into slices. The first slices take any rows that are left
 * over. */
#ifndef LS_BASE_PARTITION_H
#define LS_BASE_PARTITION_H

#include <stdbool.h>

#include "base/numbers.h"

/* A slice holds a run of ids or, `by_mod`, every `count`th. */
typedef struct ls_partition {
    size_t rows, count;
    bool by_mod;
} ls_partition;

typedef struct ls_slice_row {
    size_t slice, row;
} ls_slice_row;

static inline size_t ls_slice_size(ls_partition partition, size_t slice)
{
    return partition.rows / partition.count + (slice < partition.rows % partition.count);
}

static inline size_t ls_slice_id(ls_partition partition, size_t slice, size_t row)
{
    if (partition.by_mod) return row * partition.count + slice;
    return slice * (partition.rows / partition.count) +
           ls_min(slice, partition.rows % partition.count) + row;
}

static inline ls_slice_row ls_locate_id(ls_partition partition, size_t id)
{
    if (partition.count <= 1) return (ls_slice_row){.slice = 0, .row = id};
    if (partition.by_mod)
        return (ls_slice_row){.slice = id % partition.count, .row = id / partition.count};
    const size_t least = partition.rows / partition.count,
                 longer = partition.rows % partition.count;
    if (id < longer * (least + 1))
        return (ls_slice_row){.slice = id / (least + 1), .row = id % (least + 1)};
    return (ls_slice_row){.slice = (id - longer) / least, .row = (id - longer) % least};
}

/* How many of the slice's ids are below this one. */
static inline size_t ls_slice_rows_before(ls_partition partition, size_t slice, size_t id)
{
    const size_t first = ls_slice_id(partition, slice, 0);
    if (id <= first) return 0;
    return partition.by_mod ? ls_ceil_div(id - first, partition.count)
                            : ls_min(id - first, ls_slice_size(partition, slice));
}

/* The slice's rows that hold any of these ids. */
static inline ls_range ls_slice_rows_of(ls_partition partition, size_t slice, ls_range ids)
{
    const size_t first = ls_slice_rows_before(partition, slice, ids.first);
    return (ls_range){first, ls_slice_rows_before(partition, slice, ids.first + ids.count) - first};
}

#endif
