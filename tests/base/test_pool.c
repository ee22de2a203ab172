#include <time.h>

#include "base/os/cgroup.h"
#include "base/os/cores.h"
#include "base/os/file.h"
#include "base/os/pool.h"
#include "support/testing.h"

enum { THREADS = 19, ROUNDS = 500 };

typedef struct handover {
    ls_pool *pool;
    size_t slots[THREADS], wrong[THREADS];
} handover;

/* Plain stores, which only the barrier orders. */
static void pass_round(void *context, size_t thread)
{
    handover *shared = context;
    for (size_t round = 1; round <= ROUNDS; round++) {
        /* Long enough for the others to give up yielding and sleep. */
        if (thread == 3 && round % 100 == 0) (void)nanosleep(&(struct timespec){0, 30000000}, NULL);
        shared->slots[thread] = round;
        ls_pool_barrier(shared->pool, thread);
        shared->wrong[thread] += shared->slots[(thread + 1) % THREADS] != round;
        ls_pool_barrier(shared->pool, thread);
    }
}

TEST(a_barrier_orders_more_threads_than_cores)
{
    handover shared = {0};
    OK(ls_pool_create(THREADS, &shared.pool, &err));
    ls_pool_run(shared.pool, pass_round, &shared);
    ls_pool_destroy(shared.pool);
    for (size_t thread = 0; thread < THREADS; thread++)
        assert_true(shared.slots[thread] == ROUNDS && shared.wrong[thread] == 0);
}

static void mark(void *context, ls_range share)
{
    for (size_t i = share.first; i < share.first + share.count; i++)
        ((int *)context)[i]++;
}

TEST(shares_cover_everything_once)
{
    int marks[20] = {0};
    ls_pool *pool = NULL;
    OK(ls_pool_create(THREADS, &pool, &err));
    for (size_t total = 0; total <= 20; total++)
        ls_pool_share(pool, total, mark, marks);
    ls_pool_destroy(pool);
    for (int i = 0; i < 20; i++)
        assert_int_equal(marks[i], 20 - i);
}

TEST(the_tightest_quota_of_any_ancestor_counts)
{
    const char *root = scratch_path("cgroup");
    OK(ls_make_directories(scratch_path("cgroup/pod/job"), &err));
    OK(ls_make_directories(scratch_path("cgroup/cpu"), &err));
    const char *unified = scratch_text("unified", "0::/pod/job\n");
    (void)scratch_text("cgroup/pod/job/cpu.max", "max 100000\n");
    assert_int_equal(ls_cgroup_cores(unified, root), SIZE_MAX);
    (void)scratch_text("cgroup/pod/cpu.max", "250000 100000\n");
    assert_int_equal(ls_cgroup_cores(unified, root), 3);

    const char *legacy = scratch_text("legacy", "5:cpuset:/\n4:cpu,cpuacct:/docker/hidden\n");
    (void)scratch_text("cgroup/cpu/cpu.cfs_period_us", "100000\n");
    (void)scratch_text("cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(ls_cgroup_cores(legacy, root), SIZE_MAX);
    (void)scratch_text("cgroup/cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(ls_cgroup_cores(legacy, root), 1);
}

RUN_TESTS(CASE(a_barrier_orders_more_threads_than_cores), CASE(shares_cover_everything_once),
          CASE(the_tightest_quota_of_any_ancestor_counts))
