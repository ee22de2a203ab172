#include "comm/crew.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "comm/connection/token.h"
#include "comm/transport/ucx.h"

enum { MOST_SECONDS = 300 };

void pause_for(double seconds)
{
    (void)poll(NULL, 0, (int)(1e3 * seconds));
}

bool prepare_network(bool needs_ucx)
{
    (void)alarm(MOST_SECONDS);
    (void)setenv("LOCKSTEP_JOB_TOKEN", "the tests' own", 1);
    (void)unsetenv("UCX_NET_DEVICES");
    ls_token token;
    if ((!needs_ucx || ls_ucx_check_built(&err) == LS_OK) && ls_token_read(&token, &err) == LS_OK)
        return true;
    printf("Skipped: %s\n", err.message);
    return false;
}

static const char *numbered(const char *prefix, size_t number)
{
    char *text = scratch_memory(64, 1);
    (void)snprintf(text, 64, "%s%zu", prefix, number);
    return text;
}

/* A socket that is bound but does not listen keeps other programs off the port, and not a node. */
ls_member member_at(const char *host, size_t index)
{
    ls_member member = {"worker", index, numbered("/job:worker/task:", index), host, "0"};
    ls_address found[LS_MOST_ADDRESSES];
    REQUIRE(ls_member_resolve(&member, found, &err) > 0);
    const int holder = ls_stream_socket(found);
    socklen_t size = ls_address_size(found);
    if (holder < 0 || bind(holder, &found->any, size) != 0) return (ls_member){0};
    REQUIRE(getsockname(holder, &found->any, &size) == 0);
    member.port = numbered("", ls_address_port(found));
    return member;
}

crew crew_of(carrier by, size_t size, double timeout)
{
    crew all = {by, size, timeout};
    for (size_t rank = 0; rank < size && by != THREADS; rank++)
        all.members[rank] = member_at("127.0.0.1", rank);
    all.board =
        mmap(NULL, sizeof *all.board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(all.board != MAP_FAILED); // NOLINT(performance-no-int-to-ptr)
    return all;
}

ls_status join_crew(task *self, ls_error *why)
{
    const crew *all = self->crew;
    if (!self->node)
        LS_TRY(
            ls_node_open(&all->members[self->rank], all->members, all->timeout, &self->node, why));
    return ls_team_join(self->node, all->members, all->size, self->rank, &self->team, why);
}

typedef struct errand {
    task task;
    job *work;
    bool joins;
} errand;

static void *run_errand(void *argument)
{
    errand *own = argument;
    task *self = &own->task;
    struct board *board = self->crew->board;
    ls_error why = {0};
    ls_status status = own->joins ? join_crew(self, &why) : LS_OK;
    if (status == LS_OK) status = own->work(self, &why);
    board->results[self->rank] = status == LS_OK ? (ls_error){0} : why;
    board->finished[self->rank] = true;
    ls_team_leave(self->team, status == LS_OK ? NULL : &why);
    ls_node_close(self->node);
    ls_arena_release(&self->arena);
    board->gone[self->rank] = true;
    return NULL;
}

static void run_threads(crew *all, job *work)
{
    const size_t size = all->size;
    ls_team *teams[MOST_TASKS];
    errand errands[MOST_TASKS];
    pthread_t threads[MOST_TASKS];
    (void)alarm(MOST_SECONDS);
    OK(ls_team_create_local(size, all->timeout, teams, &err));
    for (size_t rank = 0; rank < size; rank++) {
        errands[rank] = (errand){{all, rank, .team = teams[rank]}, work};
        REQUIRE(pthread_create(&threads[rank], NULL, run_errand, &errands[rank]) == 0);
    }
    for (size_t rank = 0; rank < size; rank++)
        REQUIRE(pthread_join(threads[rank], NULL) == 0);
}

static pid_t start_process(errand own)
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
    if (own.task.crew->carrier == TCP) (void)setenv("UCX_TLS", "tcp", 1);
    (void)run_errand(&own);
    exit(0);
}

static void run_processes(crew *all, job *work, bool joins)
{
    const size_t size = all->size;
    pid_t children[MOST_TASKS];
    int endings[MOST_TASKS];
    for (size_t rank = 0; rank < size; rank++) {
        ls_error_set(&all->board->results[rank], LS_INTERRUPTED, "it was killed");
        children[rank] = start_process((errand){{all, rank}, work, joins});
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

void run_team(crew *all, job *work)
{
    if (all->carrier == THREADS)
        run_threads(all, work);
    else
        run_processes(all, work, true);
}

void run_apart(crew *all, job *work)
{
    run_processes(all, work, false);
}

void all_succeeded(const crew *all)
{
    for (size_t rank = 0; rank < all->size; rank++)
        if (all->board->results[rank].status != LS_OK)
            FAIL("rank %zu of %zu: %s", rank, all->size, all->board->results[rank].message);
}
