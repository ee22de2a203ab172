/* Threads that stay alive between jobs. One caller at a time. */
#ifndef LS_BASE_OS_POOL_H
#define LS_BASE_OS_POOL_H

#include <stddef.h>

#include "base/numbers.h"
#include "lockstep/status.h"

typedef struct ls_pool ls_pool;

/* The caller counts as one of the threads, so a pool of one starts none. */
ls_status ls_pool_create(size_t threads, ls_pool **out, ls_error *err);
void ls_pool_destroy(ls_pool *pool);
size_t ls_pool_threads(const ls_pool *pool);

/* For when other threads need the same cores. One that yields keeps its core looking busy, so the
 * system would run them in place of those that have work. */
void ls_pool_disable_spinning(ls_pool *pool);

/* Calls `job` once on every thread, the caller being thread 0, and waits for all. */
typedef void ls_pool_job(void *context, size_t thread);
void ls_pool_run(ls_pool *pool, ls_pool_job *job, void *context);

/* Inside a job: waits until every thread has come here. */
void ls_pool_barrier(ls_pool *pool, size_t thread);

/* Gives each thread an even share of `total` things. */
typedef void ls_pool_share_job(void *context, ls_range share);
void ls_pool_share(ls_pool *pool, size_t total, ls_pool_share_job *job, void *context);

#endif
