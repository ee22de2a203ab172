#include "base/pool.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/arena.h"
#include "base/barrier.h"
#include "base/float_mode.h"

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
        ls_pool_barrier(pool);
    }
}

static ls_status start_workers(ls_pool *pool, size_t threads, ls_error *err)
{
    /* Workers block every signal, which leaves the program's handlers on its own threads. */
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    int failure = 0;
    while (pool->threads < threads && !failure) {
        worker *next = &pool->workers[pool->threads];
        *next = (worker){.pool = pool, .index = pool->threads};
        failure = pthread_create(&next->thread, NULL, work, next);
        pool->threads += !failure;
    }
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (!failure) return LS_OK;
    return ls_fail(err, LS_OUT_OF_MEMORY,
                   "could start only %zu of %zu threads (%s); lower --threads", pool->threads,
                   threads, strerror(failure));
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

void ls_pool_run(ls_pool *pool, ls_pool_job *job, void *context)
{
    pool->job = job;
    pool->context = context;
    ls_signal_raise(&pool->posted);
    job(context, 0);
    ls_pool_barrier(pool);
}

void ls_pool_barrier(ls_pool *pool)
{
    ls_barrier_wait(&pool->barrier, pool->threads);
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
    shared_job shared = {total, pool->threads, job, context};
    ls_pool_run(pool, run_share, &shared);
}
