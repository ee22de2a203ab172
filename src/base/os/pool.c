/* Threads wait by spinning briefly, then yielding, then sleeping, so that a wait is cheap both with
 * a core for each thread and with many threads on one. */
#include "base/os/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/math/float_mode.h"
#include "base/os/thread.h"

/* A count that threads wait to see move. Starts as {0}. */
typedef struct wake_signal {
    alignas(LS_CACHE_LINE) atomic_uint count;
    atomic_uint sleepers;
    atomic_bool no_spin; /* waiters sleep almost at once */
} wake_signal;

enum { BARRIER_GROUP = 8, BARRIER_GROUPS = 32 };

typedef struct arrivals {
    alignas(LS_CACHE_LINE) atomic_size_t count;
} arrivals;

/* Many threads arrive in groups, so that they do not queue for one cache line. Starts as {0}. */
typedef struct thread_barrier {
    arrivals all, groups[BARRIER_GROUPS];
    wake_signal opened;
} thread_barrier;

enum { SPINS = 50, YIELDS = 2000, NO_SPIN_YIELDS = 20 };

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* What a thread wrote before raising the signal is visible to those that waited for it. */
static void signal_raise(wake_signal *signal)
{
    atomic_fetch_add(&signal->count, 1);
    if (atomic_load(&signal->sleepers) > 0)
        (void)syscall(SYS_futex, &signal->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void signal_wait(wake_signal *signal, unsigned seen)
{
    const unsigned yields =
        atomic_load_explicit(&signal->no_spin, memory_order_relaxed) ? NO_SPIN_YIELDS : YIELDS;
    for (unsigned tries = 0; atomic_load(&signal->count) == seen; tries++) {
        if (tries < SPINS) {
            relax();
        } else if (tries < SPINS + yields) {
            (void)sched_yield();
        } else {
            atomic_fetch_add(&signal->sleepers, 1);
            (void)syscall(SYS_futex, &signal->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            atomic_fetch_sub(&signal->sleepers, 1);
        }
    }
}

static bool arrives_last(arrivals *at, size_t expected)
{
    if (atomic_fetch_add(&at->count, 1) + 1 < expected) return false;
    atomic_store_explicit(&at->count, 0, memory_order_relaxed);
    return true;
}

static void barrier_wait(thread_barrier *barrier, size_t party, size_t parties)
{
    if (parties == 1) return;
    const size_t size = ls_max(BARRIER_GROUP, ls_ceil_div(parties, BARRIER_GROUPS));
    const size_t group = party / size;
    const unsigned seen = atomic_load(&barrier->opened.count);
    if (arrives_last(&barrier->groups[group], ls_min(size, parties - group * size)) &&
        (parties <= size || arrives_last(&barrier->all, ls_ceil_div(parties, size))))
        signal_raise(&barrier->opened);
    else
        signal_wait(&barrier->opened, seen);
}

typedef struct worker {
    ls_pool *pool;
    size_t index;
    pthread_t thread;
} worker;

struct ls_pool {
    wake_signal posted;
    thread_barrier barrier;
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
        signal_wait(&pool->posted, jobs);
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
    signal_raise(&pool->posted);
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
    signal_raise(&pool->posted);
    job(context, 0);
    ls_pool_barrier(pool, 0);
}

void ls_pool_barrier(ls_pool *pool, size_t thread)
{
    barrier_wait(&pool->barrier, thread, pool->threads);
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
