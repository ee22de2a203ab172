#include "comm/task_group.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "comm/connection/address.h"
#include "comm/connection/tls.h"

enum { MOST_SECONDS = 300 };

void pause_for(double seconds)
{
    (void)ls_poll(NULL, 0, seconds);
}

bool prepare_network(void)
{
    (void)alarm(MOST_SECONDS);
    (void)setenv("LOCKSTEP_JOB_TOKEN", "the tests' own secret", 1);
    (void)unsetenv("LOCKSTEP_TRANSPORT");
    (void)unsetenv("UCX_NET_DEVICES");
    ls_tls_context *context = NULL;
    const ls_status status = ls_tls_context_create(&context, &err);
    ls_tls_context_destroy(context);
    if (status != LS_OK) printf("Skipped: %s\n", err.message);
    return status == LS_OK;
}

void require_ucx(void)
{
#ifndef LS_HAVE_UCX
    skip();
#endif
}

static const char *numbered(const char *prefix, size_t number)
{
    char *text = scratch_memory(64, 1);
    (void)snprintf(text, 64, "%s%zu", prefix, number);
    return text;
}

/* A socket that is bound but does not listen keeps other programs off the port, and not an
 * endpoint. */
ls_member member_at(const char *host, size_t index)
{
    ls_member member = {"worker", index, numbered("/job:worker/task:", index), host, "0"};
    ls_address found[LS_MOST_ADDRESSES];
    REQUIRE(ls_member_resolve(&member, found, &err) > 0);
    const int reserver = ls_stream_socket(found);
    socklen_t size = ls_address_size(found);
    if (reserver < 0 || bind(reserver, &found->any, size) != 0) return (ls_member){0};
    REQUIRE(getsockname(reserver, &found->any, &size) == 0);
    member.port = numbered("", ls_address_port(found));
    return member;
}

task_group task_group_of(carrier by, size_t size, double timeout)
{
    task_group all = {by, size, timeout};
    for (size_t rank = 0; rank < size && by != THREADS; rank++)
        all.members[rank] = member_at("127.0.0.1", rank);
    all.shared_page = mmap(NULL, sizeof *all.shared_page, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(all.shared_page != MAP_FAILED); // NOLINT(performance-no-int-to-ptr)
    return all;
}

ls_status join_task_group(task *self, ls_error *why)
{
    const task_group *all = self->task_group;
    if (!self->endpoint)
        LS_TRY(ls_endpoint_open(&all->members[self->rank], all->members, all->timeout,
                                &self->endpoint, why));
    return ls_comm_join(self->endpoint, all->members, all->size, self->rank, &self->comm, why);
}

typedef struct task_start {
    task task;
    job *work;
    bool joins;
} task_start;

static void *run_task_start(void *argument)
{
    task_start *own = argument;
    task *self = &own->task;
    struct shared_page *shared_page = self->task_group->shared_page;
    ls_error why = {0};
    ls_status status = own->joins ? join_task_group(self, &why) : LS_OK;
    if (status == LS_OK) status = own->work(self, &why);
    shared_page->results[self->rank] = status == LS_OK ? (ls_error){0} : why;
    shared_page->finished[self->rank] = true;
    ls_comm_leave(self->comm, status == LS_OK ? NULL : &why);
    ls_endpoint_close(self->endpoint);
    ls_arena_release(&self->arena);
    shared_page->gone[self->rank] = true;
    return NULL;
}

static void run_threads(task_group *all, job *work)
{
    const size_t size = all->size;
    ls_comm *comms[MOST_TASKS];
    task_start starts[MOST_TASKS];
    pthread_t threads[MOST_TASKS];
    (void)alarm(MOST_SECONDS);
    OK(ls_comm_create_local(size, all->timeout, comms, &err));
    for (size_t rank = 0; rank < size; rank++) {
        starts[rank] = (task_start){{all, rank, .comm = comms[rank]}, work};
        REQUIRE(pthread_create(&threads[rank], NULL, run_task_start, &starts[rank]) == 0);
    }
    for (size_t rank = 0; rank < size; rank++)
        REQUIRE(pthread_join(threads[rank], NULL) == 0);
}

static pid_t start_process(task_start own)
{
    (void)fflush(NULL);
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child > 0) return child;
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)alarm(MOST_SECONDS / 3);
    /* cmocka's handlers would carry on with the next test. */
    const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LS_COUNT(crashes); i++)
        (void)signal(crashes[i], SIG_DFL);
    const carrier by = own.task.task_group->carrier;
    if (by == TLS || (by == MIXED && own.task.rank % 2))
        (void)setenv("LOCKSTEP_TRANSPORT", "tls", 1);
    if (by == UCX_TCP) (void)setenv("LOCKSTEP_TRANSPORT", "ucx", 1);
    /* Shared memory must not heed it. */
    (void)setenv("UCX_TLS", "tcp", 1);
    join_clock();
    (void)run_task_start(&own);
    leave_clock();
    exit(0);
}

static void run_processes(task_group *all, job *work, bool joins)
{
    const size_t size = all->size;
    pid_t children[MOST_TASKS];
    int endings[MOST_TASKS];
    hold_clock();
    leave_clock();
    for (size_t rank = 0; rank < size; rank++) {
        ls_error_set(&all->shared_page->results[rank], LS_INTERRUPTED, "it was killed");
        children[rank] = start_process((task_start){{all, rank}, work, joins});
    }
    for (size_t rank = 0; rank < size; rank++)
        REQUIRE(waitpid(children[rank], &endings[rank], WUNTRACED) == children[rank]);
    for (size_t rank = 0; rank < size; rank++) {
        if (!WIFSTOPPED(endings[rank])) continue;
        REQUIRE(kill(children[rank], SIGKILL) == 0);
        REQUIRE(waitpid(children[rank], &endings[rank], 0) == children[rank]);
    }
    for (size_t rank = 0; rank < size; rank++)
        if (endings[rank] != 0 && endings[rank] != SIGKILL)
            FAIL("rank %zu ended with wait status %d", rank, endings[rank]);
}

void run_comm(task_group *all, job *work)
{
    if (all->carrier == THREADS)
        run_threads(all, work);
    else
        run_processes(all, work, true);
}

void run_apart(task_group *all, job *work)
{
    run_processes(all, work, false);
}

void all_succeeded(const task_group *all)
{
    for (size_t rank = 0; rank < all->size; rank++)
        if (all->shared_page->results[rank].status != LS_OK)
            FAIL("rank %zu of %zu: %s", rank, all->size, all->shared_page->results[rank].message);
}
