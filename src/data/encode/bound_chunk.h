/* All of a model's transforms, bound to one chunk. Any number of threads can then encode its rows,
 * a block at a time. */
#ifndef LS_DATA_ENCODE_BOUND_CHUNK_H
#define LS_DATA_ENCODE_BOUND_CHUNK_H

#include "data/encode/examples.h"
#include "data/io/shared_pool.h"

typedef struct ls_bind_request {
    const ls_features *features;
    const ls_date_order *date_orders; /* by key, or NULL */
    const ls_shuffle *shuffles;       /* by transform, or NULL */
    bool counts_drift;
    ls_pool *pool; /* or NULL */
} ls_bind_request;

/* It lies in the chunk's arena. Release it before that, after a failure too. */
typedef struct ls_bound_chunk {
    ls_bound_transform *transforms;
    size_t count;
    ls_drift drift;
    ls_table *parts; /* of the columns, one for each turn of the pool */
    size_t part_count;
} ls_bound_chunk;

ls_status ls_chunk_bind(ls_table *chunk, ls_bind_request how, ls_bound_chunk *out, ls_error *err);
void ls_bound_chunk_release(ls_bound_chunk *bound);

/* Widens the extents, which are by transform, to fit these rows. */
void ls_bound_chunk_measure(const ls_bound_chunk *bound, ls_extent *extents);

/* Writes the features of these rows into as many records. An error is that of the first bad row. */
ls_status ls_bound_chunk_encode(const ls_bound_chunk *bound, const ls_examples *layout,
                                ls_range rows, char *records, ls_error *err);

/* Where one transform's values go. */
typedef struct ls_feed_place {
    char *first;
    size_t stride, width;
} ls_feed_place;

/* The same for one transform. A failure cuts `rows` short, before the bad one. */
ls_status ls_encode_feed(const ls_bound_transform *bound, ls_range *rows, ls_feed_place to,
                         ls_error *err);

#endif
