/* Runs one function as several tasks: threads of a local communicator, or forked processes on
 * loopback. */
#ifndef TESTS_COMM_TASK_GROUP_H
#define TESTS_COMM_TASK_GROUP_H

#include <stdatomic.h>

#include "comm/collective/communicator.h"
#include "comm/fake_clock.h"
#include "support/testing.h"

enum { MOST_TASKS = 9 };

/* A timeout that no test reaches, since a task ends itself sooner. With it, passing proves that a
 * fault was noticed at once. */
#define NEVER 3600.0

/* For the tests that wait one out, on the fake clock. */
#define BRIEF 4.0
#define BRIEF_TEXT "4 s"

/* In a build without UCX, shared memory is TLS too. MIXED has TLS for the odd ranks. */
typedef enum carrier { THREADS, SHARED_MEMORY, TLS, MIXED, UCX_TCP } carrier;

typedef struct task_group {
    carrier carrier;
    size_t size;
    double timeout;
    const void *input;
    ls_member members[MOST_TASKS];
    struct shared_page {
        ls_error results[MOST_TASKS];
        atomic_bool finished[MOST_TASKS]; /* its job has returned */
        atomic_bool gone[MOST_TASKS];     /* and it has left */
        atomic_int flag;                  /* the job's own */
    } * shared_page;                      /* all tasks see it */
} task_group;

typedef struct task {
    const task_group *task_group;
    size_t rank;
    ls_endpoint *endpoint;
    ls_comm *comm;
    ls_arena arena;
} task;

/* It cannot use cmocka, so it fails by returning, and then leaves the communicator with that
 * reason. */
typedef ls_status job(task *self, ls_error *why);

#define EXPECT(condition)                                                              \
    do {                                                                               \
        if (!(condition))                                                              \
            return ls_fail(why, LS_BAD_DATA, "line %d: not %s", __LINE__, #condition); \
    } while (0)

/* Each member gets a port, which stays reserved until the tests end. */
task_group task_group_of(carrier by, size_t size, double timeout);
ls_member member_at(const char *host, size_t index);

/* A process that stops itself is killed once the others have ended. They start with any fake
 * clock held. */
void run_comm(task_group *all, job *work);
void run_apart(task_group *all, job *work); /* processes with no endpoint or communicator yet */

/* Opens the task's endpoint, unless it has one, and joins as the task group says. */
ls_status join_task_group(task *self, ls_error *why);

void all_succeeded(const task_group *all);
#define FAILED(all, rank, wanted, text) \
    (err = (all)->shared_page->results[rank], REFUSED(err.status, wanted, text))

/* The first such field of `err` is this text. */
#define FIELD(field, wanted)                                     \
    do {                                                         \
        char found[200];                                         \
        REQUIRE(ls_error_get(&err, field, found, sizeof found)); \
        assert_string_equal(found, wanted);                      \
    } while (0)

/* In real time. To the fake clock it is a wait. */
void pause_for(double seconds);
#define AWAIT(condition) \
    while (!(condition)) \
    pause_for(0.002)

/* Like RUN_TESTS, but skips the program in a build that lacks what it needs. */
#define RUN_NETWORK_TESTS(...)                                           \
    int main(void)                                                       \
    {                                                                    \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                 \
        if (!prepare_network()) return 77;                               \
        return cmocka_run_group_tests(tests, NULL, remove_scratch) != 0; \
    }
bool prepare_network(void);

/* Skips the test in a build without it. */
void require_ucx(void);

#endif
