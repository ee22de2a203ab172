#include "base/os/pool.h"

#include "base/arena.h"
#include "base/math/float_mode.h"
#include "base/os/barrier.h"
#include "base/os/thread.h"

typedef struct worker {
    ls_pool *pool;
    size_t index;
    pthread_t thread;
} worker;

struct ls_pool {
    ls_signal posted;
    ls_barrier barrier;
    ls_pool_job *job; /* NULL tells the workers to end */
    void *context;
    size_t threads; /* those running, with the caller */
    worker *workers;
    ls_arena arena;
};

static void *work(void *argument)
{
    const worker *self = argument;
    ls_pool *pool = self->pool;
    (void)ls_float_mode_enter();
    for (unsigned jobs = 0;; jobs++) {
        ls_signal_wait(&pool->posted, jobs);
        if (!pool->job) return NULL;
        pool->job(pool->context, self->index);
        ls_pool_barrier(pool, self->index);
    }
}

static ls_status start_workers(ls_pool *pool, size_t threads, ls_error *err)
{
    for (; pool->threads < threads; pool->threads++) {
        worker *next = &pool->workers[pool->threads];
        *next = (worker){.pool = pool, .index = pool->threads};
        if (ls_thread_start(&next->thread, work, next, err) == LS_OK) continue;
        ls_error_append(err, "; only %zu of %zu started, so lower --threads or --replicas",
                        pool->threads, threads);
        return LS_OUT_OF_MEMORY;
    }
    return LS_OK;
}

ls_status ls_pool_create(size_t threads, ls_pool **out, ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    ls_pool *pool = LS_NEW(&arena, ls_pool, 1);
    worker *workers = LS_NEW(&arena, worker, threads);
    if (!pool || !workers) {
        ls_arena_release(&arena);
        return ls_fail_memory(err);
    }
    pool->arena = arena;
    pool->workers = workers;
    pool->threads = 1;
    const ls_status status = start_workers(pool, threads, err);
    if (status == LS_OK)
        *out = pool;
    else
        ls_pool_destroy(pool);
    return status;
}

void ls_pool_destroy(ls_pool *pool)
{
    if (!pool) return;
    pool->job = NULL;
    ls_signal_raise(&pool->posted);
    for (size_t i = 1; i < pool->threads; i++)
        (void)pthread_join(pool->workers[i].thread, NULL);
    ls_arena arena = pool->arena;
    ls_arena_release(&arena);
}

size_t ls_pool_threads(const ls_pool *pool)
{
    return pool->threads;
}

void ls_pool_disable_spinning(ls_pool *pool)
{
    atomic_store(&pool->posted.no_spin, true);
    atomic_store(&pool->barrier.opened.no_spin, true);
}

void ls_pool_run(ls_pool *pool, ls_pool_job *job, void *context)
{
    pool->job = job;
    pool->context = context;
    ls_signal_raise(&pool->posted);
    job(context, 0);
    ls_pool_barrier(pool, 0);
}

void ls_pool_barrier(ls_pool *pool, size_t thread)
{
    ls_barrier_wait(&pool->barrier, thread, pool->threads);
}

typedef struct shared_job {
    size_t total, threads;
    ls_pool_share_job *job;
    void *context;
} shared_job;

static void run_share(void *context, size_t thread)
{
    const shared_job *shared = context;
    const ls_range share = ls_share(shared->total, shared->threads, thread);
    if (share.count > 0) shared->job(shared->context, share);
}

void ls_pool_share(ls_pool *pool, size_t total, ls_pool_share_job *job, void *context)
{
    shared_job shared = {.total = total, .threads = pool->threads, .job = job, .context = context};
    ls_pool_run(pool, run_share, &shared);
}
