/* The memory that one input of a graph reads. The data layers fill it, and the back ends read it.
 */
#ifndef LS_GRAPH_FEED_H
#define LS_GRAPH_FEED_H

#include <stddef.h>
#include <stdint.h>

/* Stored rows for one input of the graph: int32 ids, floats, or bytes to multiply by `byte_scale`.
 */
typedef struct ls_feed {
    const void *data;
    size_t stride;    /* bytes from one row to the next */
    float byte_scale; /* 0 unless the values are bytes */
} ls_feed;

static inline const void *ls_feed_row(const ls_feed *feed, uint32_t stored_row)
{
    return (const char *)feed->data + stored_row * feed->stride;
}

#endif
