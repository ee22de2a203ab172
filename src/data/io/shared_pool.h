/* Threads that the stages of one call take turns with. They start when a stage first has work for
 * them, so a small call starts none. */
#ifndef LS_DATA_IO_SHARED_POOL_H
#define LS_DATA_IO_SHARED_POOL_H

#include "base/os/parallel.h"

/* Starts as {most}. Its owner destroys the pool. */
typedef struct ls_shared_pool {
    size_t most;
    ls_pool *pool; /* NULL while the caller's thread is the only one */
} ls_shared_pool;

/* It never grows, so a stage that may be followed by more work should want SIZE_MAX. */
static inline ls_status ls_shared_pool_start(ls_shared_pool *shared, size_t wanted, ls_error *err)
{
    const size_t threads = ls_min(wanted, shared->most);
    return shared->pool || threads <= 1 ? LS_OK : ls_pool_create(threads, &shared->pool, err);
}

static inline size_t ls_threads_of(const ls_pool *pool)
{
    return pool ? ls_pool_threads(pool) : 1;
}

#endif
