/* Cases of several tasks. */
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/cluster.h"
#include "lockstep/testing.h"
#include "support/testing.h"

static ls_test_runner *runner;
static ls_test_cases *cases;

/* What the tasks and the main process can all see. */
static struct shared_page {
    atomic_int calls, arrivals, escapes;
    _Atomic(pid_t) ids[16];
    char token[80];
} * shared_page;

static int set_up(void **state __attribute__((unused)))
{
    shared_page =
        mmap(NULL, sizeof *shared_page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    runner = ls_test_runner_create();
    cases = ls_test_cases_create();
    /* Orphans come to us, so that tear_down sees them. Crashes leave no core files. */
    return !runner || !cases || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
           setrlimit(RLIMIT_CORE, &(struct rlimit){0}) != 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    ls_test_runner_destroy(runner);
    ls_test_cases_destroy(cases);
    const bool childless = waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD;
    return munmap(shared_page, sizeof *shared_page) != 0 || !childless;
}

#define FRESH(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define BODY(name)                                                                   \
    static ls_status name(void *context __attribute__((unused)), ls_test_case *test, \
                          ls_error *why __attribute__((unused)))
#define COMBINE(key, ...) ls_test_cases_combine(cases, key, LS_TEST_LIST(__VA_ARGS__))
#define PLACE(...) ls_test_cases_combine_distributions(cases, "on", LS_TEST_LIST(__VA_ARGS__))
#define RUN(function) ls_test_run(runner, cases, function, NULL, &err)

static void expect(size_t index, ls_test_outcome outcome, const char *reason)
{
    const char *got = ls_test_result_reason(runner, index);
    REQUIRE(got);
    if (ls_test_result_outcome(runner, index) != outcome || !strstr(got, reason))
        FAIL("case %zu: outcome %d, '%s'", index, ls_test_result_outcome(runner, index), got);
}

static bool is_chief(const ls_test_case *test)
{
    return strcmp(ls_test_case_task_type(test), "chief") == 0;
}

static void hang(void)
{
    (void)sleep(120);
}

/* Keeps the port until every task has bound its own. */
BODY(take_place)
{
    ls_cluster cluster = {0};
    OK(ls_cluster_resolve(NULL, &cluster, &err));
    assert_string_equal(cluster.self->job, ls_test_case_task_type(test));
    assert_int_equal(cluster.self->index, ls_test_case_task_index(test));
    assert_int_equal(cluster.trainer_count,
                     ls_test_case_int(test, "has_chief") + ls_test_case_int(test, "num_workers"));
    assert_int_equal(cluster.server_count, ls_test_case_int(test, "num_ps"));
    assert_string_equal(cluster.self->host, "127.0.0.1");
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtol(cluster.self->port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    const int own = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(own, (const struct sockaddr *)&address, sizeof address) == 0);

    const char *token = getenv("LOCKSTEP_JOB_TOKEN");
    REQUIRE(token && strlen(token) == 64);
    if (cluster.self == cluster.trainers) {
        assert_string_not_equal(shared_page->token, token);
        memcpy(shared_page->token, token, 65);
    }
    ls_cluster_release(&cluster);
    OK(ls_test_case_barrier(test, &err));
    assert_string_equal(shared_page->token, token);
    shared_page->calls++;
    REQUIRE(close(own) == 0);
    return LS_OK;
}

TEST(each_task_has_its_place_port_and_token)
{
    PLACE("MultiWorkerMirrored2x2CPUs", "MultiWorkerMirrored8x1CPU", "ParameterServer3Worker2PS");
    ls_test_cases *plain = ls_test_cases_create();
    ls_test_cases_combine(plain, "num_workers", LS_TEST_LIST("2"));
    ls_test_cases_join(cases, plain);
    ls_test_cases_destroy(plain);
    OK(RUN(take_place));
    assert_int_equal(shared_page->calls, 2 + 9 + 6 + 2);
}

BODY(run_alone)
{
    ls_cluster cluster = {0};
    OK(ls_cluster_resolve(NULL, &cluster, &err));
    REQUIRE(!cluster.source && !ls_test_case_task_type(test) && ls_test_case_task_index(test) == 0);
    ls_cluster_release(&cluster);
    REFUSED(ls_test_case_barrier(test, &err), LS_INVALID_ARGUMENT, "the main process");
    REFUSED(ls_test_case_kill(test, "worker", 0, &err), LS_INVALID_ARGUMENT, "the main process");
    shared_page->ids[0] = getpid();
    return LS_OK;
}

TEST(one_task_runs_here_and_sees_no_cluster)
{
    REQUIRE(setenv("TF_CONFIG", "stray", 1) == 0 && setenv("RANK", "3", 1) == 0);
    PLACE("Default", "Collective2CPUs");
    OK(RUN(run_alone));
    assert_int_equal(shared_page->ids[0], getpid());
    assert_string_equal(getenv("TF_CONFIG"), "stray");
    assert_string_equal(getenv("RANK"), "3");
    REQUIRE(unsetenv("TF_CONFIG") == 0 && unsetenv("RANK") == 0);
}

static jmp_buf framework;
static pid_t main_process;

static void exit_handler(void)
{
    if (getpid() != main_process) shared_page->escapes++;
}

BODY(obey)
{
    const char *order = ls_test_case_text(test, ls_test_case_task_type(test));
    if (!order || strcmp(order, "pass") == 0) return LS_OK;
    if (strcmp(order, "skip") == 0) return ls_test_case_skip(test, "not today");
    if (strcmp(order, "misread") == 0) return (ls_status)ls_test_case_int(test, "absent");
    if (strcmp(order, "wait") == 0) return ls_test_case_barrier(test, why);
    if (strcmp(order, "hang") == 0) hang();
    if (strcmp(order, "freeze") == 0) (void)raise(SIGSTOP);
    if (strcmp(order, "crash") == 0) (void)raise(SIGSEGV);
    if (strcmp(order, "jump") == 0) longjmp(framework, 1);
    if (strcmp(order, "exit") == 0) exit(0);
    if (strcmp(order, "quit") == 0) _exit(0);
    if (strcmp(order, "assert quietly") == 0) REQUIRE(unsetenv("CMOCKA_TEST_ABORT") == 0);
    if (strncmp(order, "assert", 6) == 0) assert_string_equal(order, "meant to fail");
    return ls_fail(why, LS_DIVERGED, "it broke");
}

TEST(a_failure_outweighs_a_skip_and_a_skip_a_pass)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    COMBINE("chief", "pass", "skip");
    COMBINE("worker", "pass", "skip", "fail");
    REFUSED(RUN(obey), LS_DIVERGED, "2 of 6 cases failed");
    expect(0, LS_TEST_PASSED, "");
    expect(1, LS_TEST_SKIPPED, "not today");
    expect(2, LS_TEST_FAILED, "worker 0: it broke");
    expect(3, LS_TEST_SKIPPED, "not today");
    expect(5, LS_TEST_FAILED, "worker 0: it broke");
}

TEST(a_failure_in_a_worker_can_be_expected)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    COMBINE("worker", "fail", "crash", "pass", "misread");
    ls_test_cases_expect_failure(cases, "known");
    REFUSED(RUN(obey), LS_CONFLICT, "2 of 4 cases failed");
    expect(0, LS_TEST_FAILED_AS_EXPECTED, "known: worker 0: it broke");
    expect(1, LS_TEST_FAILED_AS_EXPECTED, "signal 11");
    expect(2, LS_TEST_FAILED, "passed, but was expected to fail");
    expect(3, LS_TEST_FAILED, "worker 0: the case has no whole number");
}

TEST(no_task_gets_back_into_the_program)
{
    main_process = getpid();
    REQUIRE(atexit(exit_handler) == 0);
    if (setjmp(framework) != 0) {
        shared_page->escapes++;
        _exit(0);
    }
    PLACE("MultiWorkerMirrored2x1CPU");
    COMBINE("worker", "crash", "jump", "exit", "quit", "assert", "assert quietly", "pass");
    REFUSED(RUN(obey), LS_CONFLICT, "6 of 7 cases failed");
    expect(0, LS_TEST_FAILED, "worker 0: was killed by signal 11");
    expect(1, LS_TEST_FAILED, "worker 0: an assertion or an exception jumped out");
    expect(2, LS_TEST_FAILED, "worker 0: exited with code 0");
    expect(3, LS_TEST_FAILED, "worker 0: exited with code 0");
    expect(5, LS_TEST_FAILED, "worker 0: an assertion or an exception jumped out");
    expect(6, LS_TEST_PASSED, "");
    assert_int_equal(shared_page->escapes, 0);
}

TEST(a_failure_does_not_wait_for_the_timeout)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    COMBINE("chief", "wait", "hang");
    COMBINE("worker", "fail");
    REFUSED(RUN(obey), LS_DIVERGED, "2 of 2 cases failed");
    expect(0, LS_TEST_FAILED, "worker 0: it broke; chief 0: worker 0 ended before the barrier");
    assert_string_equal(ls_test_result_reason(runner, 1), "worker 0: it broke");
}

TEST(joining_times_out)
{
    ls_test_runner_set(runner, "join_timeout", 1);
    PLACE("MultiWorkerMirrored2x1CPU");
    COMBINE("chief", "wait");
    COMBINE("worker", "hang", "freeze");
    ls_test_cases_expect_failure(cases, "no excuse");
    REFUSED(RUN(obey), LS_CONFLICT, "2 of 2 cases failed");
    expect(1, LS_TEST_FAILED, "worker 0: did not finish in 1 s");
}

BODY(march)
{
    for (int round = 1; round <= 50; round++) {
        shared_page->arrivals++;
        LS_TRY(ls_test_case_barrier(test, why));
        assert_in_range(shared_page->arrivals, 4 * round, 4 * round + 3);
    }
    return LS_OK;
}

TEST(the_barrier_holds_every_task)
{
    PLACE("MultiWorkerMirrored4x1CPU");
    OK(RUN(march));
}

BODY(die_and_return)
{
    const size_t life = ls_test_case_restart_count(test);
    if (!is_chief(test)) {
        shared_page->ids[life] = getpid();
        if (life == 1) return ls_test_case_restart(test, "worker", 0, why);
        OK(ls_test_case_barrier(test, &err));
        if (life == 0) hang();
        return LS_OK;
    }
    REFUSED(ls_test_case_kill(test, "worker", 1, &err), LS_INVALID_ARGUMENT, "no task worker 1");
    OK(ls_test_case_barrier(test, &err));
    OK(ls_test_case_kill(test, "worker", 0, &err));
    REQUIRE(kill(shared_page->ids[0], 0) < 0 && errno == ESRCH);
    OK(ls_test_case_barrier(test, &err)); /* alone */
    OK(ls_test_case_restart(test, "worker", 0, &err));
    return ls_test_case_barrier(test, why);
}

TEST(tasks_can_be_killed_and_restarted)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    OK(RUN(die_and_return));
    REQUIRE(shared_page->ids[1] != shared_page->ids[0] &&
            shared_page->ids[2] != shared_page->ids[1] && shared_page->ids[2]);
}

static int cases_run_here;

BODY(tell_process)
{
    if (!ls_test_case_task_type(test)) {
        cases_run_here++;
    } else if (is_chief(test)) {
        const int turn = shared_page->calls++;
        shared_page->ids[turn] = getpid();
        shared_page->arrivals = cases_run_here;
        if (turn == 2) return LS_DIVERGED;
    }
    return LS_OK;
}

TEST(the_pool_lasts_until_a_failure_or_a_case_in_this_process)
{
    PLACE("MultiWorkerMirrored2x1CPU", "MultiWorkerMirrored4x1CPU", "Default",
          "MultiWorkerMirrored2x2CPUs");
    COMBINE("turn", "1", "2");
    REFUSED(RUN(tell_process), LS_DIVERGED, "chief 0: failed with no message");
    _Atomic(pid_t) *ids = shared_page->ids;
    REQUIRE(ids[0] == ids[1] && ids[1] == ids[2] && ids[2] != ids[3]);
    REQUIRE(ids[3] != ids[4] && ids[4] == ids[5] && shared_page->arrivals == 2);
    ls_test_runner_set(runner, "pool", 0);
    OK(RUN(tell_process));
    REQUIRE(ids[5] != ids[6] && ids[6] != ids[7]);
}

BODY(be_the_client)
{
    shared_page->calls++;
    REQUIRE(ls_test_case_task_index(test) == 0);
    LS_TRY(ls_test_case_restart(test, "worker", 1, why));
    return ls_test_case_barrier(test, why);
}

TEST(only_the_client_of_remote_devices_runs_the_function)
{
    PLACE("OneDeviceOnWorker1CPU", "MirroredRemoteCPUs");
    OK(RUN(be_the_client));
    assert_int_equal(shared_page->calls, 2);
}

BODY(leave_a_child)
{
    const pid_t child = fork();
    if (child == 0) {
        hang();
        _exit(0);
    }
    shared_page->ids[is_chief(test)] = child;
    return LS_OK;
}

static void expect_killed(pid_t id)
{
    int how = 0;
    REQUIRE(id > 0 && waitpid(id, &how, 0) == id && WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL);
}

TEST(what_a_task_starts_is_ended_with_it)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    OK(RUN(leave_a_child));
    expect_killed(shared_page->ids[0]);
    expect_killed(shared_page->ids[1]);
}

/* The runner may die before it answers the worker. To return then would start the sanitizer's leak
 * check, whose helper process the kill would orphan. */
BODY(kill_the_runner)
{
    shared_page->ids[is_chief(test)] = getpid();
    (void)ls_test_case_barrier(test, why);
    if (is_chief(test)) (void)kill(shared_page->ids[2], SIGKILL);
    hang();
    return LS_OK;
}

TEST(tasks_die_with_the_runner)
{
    PLACE("MultiWorkerMirrored2x1CPU");
    const pid_t program = fork();
    if (program == 0) {
        shared_page->ids[2] = getpid();
        _exit((int)RUN(kill_the_runner));
    }
    expect_killed(program);
    expect_killed(shared_page->ids[0]);
    expect_killed(shared_page->ids[1]);
}

RUN_TESTS(FRESH(each_task_has_its_place_port_and_token),
          FRESH(one_task_runs_here_and_sees_no_cluster),
          FRESH(a_failure_outweighs_a_skip_and_a_skip_a_pass),
          FRESH(a_failure_in_a_worker_can_be_expected), FRESH(no_task_gets_back_into_the_program),
          FRESH(a_failure_does_not_wait_for_the_timeout), FRESH(joining_times_out),
          FRESH(the_barrier_holds_every_task), FRESH(tasks_can_be_killed_and_restarted),
          FRESH(the_pool_lasts_until_a_failure_or_a_case_in_this_process),
          FRESH(only_the_client_of_remote_devices_runs_the_function),
          FRESH(what_a_task_starts_is_ended_with_it), FRESH(tasks_die_with_the_runner))
