#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "comm/collective/all_reduce.h"
#include "comm/task_group.h"

static ls_status join_again_and_again(task *self, ls_error *why)
{
    dice from = {self->rank};
    for (size_t round = 0; round < 12; round++) {
        pause_for(0.02 * (double)roll(&from, 2));
        LS_TRY(join_task_group(self, why));
        size_t word = self->rank == round % 3 ? round : SIZE_MAX;
        LS_TRY(ls_comm_broadcast(self->comm, round % 3, &word, sizeof word, why));
        EXPECT(word == round);
        ls_comm_leave(self->comm, NULL);
        self->comm = NULL;
        /* The others dial the endpoint that is about to close. */
        pause_for(0.03 * (double)roll(&from, 2));
        if (roll(&from, 4) == 0) continue;
        ls_endpoint_close(self->endpoint);
        self->endpoint = NULL;
    }
    return LS_OK;
}

TEST(tasks_join_again_at_their_own_pace)
{
    task_group all = task_group_of(SHARED_MEMORY, 3, NEVER);
    all.members[2].host = all.members[2].port = NULL;
    run_apart(&all, join_again_and_again);
    all_succeeded(&all);
}

static ls_status recover(task *self, ls_error *why)
{
    for (size_t culprit = 0; culprit < 3; culprit++) {
        LS_TRY(join_task_group(self, why));
        self->task_group->shared_page->flag++;
        AWAIT((size_t)self->task_group->shared_page->flag >= 3 * (culprit + 1));
        if (self->rank != culprit) EXPECT(ls_comm_barrier(self->comm, NULL) == LS_DIVERGED);
        ls_comm_leave(self->comm, &(ls_error){LS_DIVERGED, "the loss is NaN"});
        self->comm = NULL;
    }
    LS_TRY(join_task_group(self, why));
    return ls_comm_barrier(self->comm, why);
}

TEST(a_failed_communicator_does_not_affect_the_next)
{
    task_group all = task_group_of(TLS, 3, NEVER);
    run_apart(&all, recover);
    all_succeeded(&all);
}

static ls_status sum_for_ever(task *self, size_t victim, ls_error *why)
{
    const ls_range runs[] = {{0, 1}, {1, 1}, {2, 1}, {3, 1}};
    ls_all_reduce *reduce = NULL;
    ls_status status = ls_all_reduce_create(self->comm, &(ls_reduce_options){"tree"},
                                            &(size_t){1 << 19}, 1, runs, &reduce, why);
    for (size_t round = 0; status == LS_OK; round++) {
        status = ls_all_reduce_begin(reduce, ls_comm_size(self->comm), why);
        if (status == LS_OK) status = ls_all_reduce_advance(reduce, 1, why);
        if (round == 1 && self->rank == victim) (void)raise(SIGKILL);
        if (status == LS_OK) status = ls_all_reduce_finish(reduce, why);
    }
    ls_all_reduce_destroy(reduce);
    return status;
}

/* Task 1 dies in mid-round, and then task 2, so the ranks of the rest change. */
static ls_status close_ranks(task *self, ls_error *why)
{
    const task_group *all = self->task_group;
    ls_member members[MOST_TASKS] = {all->members[0]};
    for (size_t victim = 1; victim <= 2; victim++) {
        const size_t count = all->size - victim;
        EXPECT(sum_for_ever(self, victim, why) == LS_IO_ERROR);
        EXPECT(strstr(why->message, all->members[victim].name));
        ls_comm_leave(self->comm, NULL);
        memcpy(&members[1], &all->members[victim + 1], (count - 1) * sizeof *members);
        LS_TRY(ls_comm_join(self->endpoint, members, count, self->rank ? self->rank - victim : 0,
                            &self->comm, why));
    }
    return ls_comm_barrier(self->comm, why);
}

TEST(survivors_form_a_new_communicator_on_their_endpoints)
{
    for (carrier by = SHARED_MEMORY; by <= MIXED; by++) {
        task_group all = task_group_of(by, 4, NEVER);
        run_comm(&all, close_ranks);
        all.size = 1;
        all_succeeded(&all);
        assert_int_equal(all.shared_page->results[3].status, LS_OK);
    }
}

static ls_status greet(task *self, ls_error *why)
{
    return ls_comm_barrier(self->comm, why);
}

TEST(a_communicator_forms_over_ipv6)
{
    task_group all = task_group_of(TLS, 2, NEVER);
    all.members[0] = member_at("::1", 0);
    all.members[1].host = NULL;
    if (!all.members[0].port) skip();
    run_comm(&all, greet);
    all_succeeded(&all);
}

static ls_status join_unless_absent(task *self, ls_error *why)
{
    struct shared_page *shared_page = self->task_group->shared_page;
    shared_page->flag++;
    if (self->rank == 2) {
        AWAIT(shared_page->flag == 4 && shared_page->gone[3]);
        run_clock();
        return LS_OK;
    }
    if (self->rank == 3) (void)setenv("LOCKSTEP_JOB_TOKEN", "another long token", 1);
    return join_task_group(self, why);
}

TEST(the_timeout_names_those_who_never_came)
{
    task_group all = task_group_of(TLS, 4, BRIEF);
    run_apart(&all, join_unless_absent);
    for (size_t rank = 0; rank < 2; rank++) {
        FAILED(&all, rank, LS_IO_ERROR, "/job:worker/task:2, /job:worker/task:3 did not join");
        FAILED(&all, rank, LS_IO_ERROR, "127.0.0.1 was turned away");
        FIELD(LS_ERROR_PEER, "/job:worker/task:2");
        FIELD(LS_ERROR_OPTION, "timeout");
    }
    FAILED(&all, 3, LS_CONFLICT, "another LOCKSTEP_JOB_TOKEN");
}

typedef struct claim {
    size_t count, rank;
} claim;

static ls_status join_as(task *self, claim own, ls_error *why)
{
    const task_group *all = self->task_group;
    LS_TRY(ls_endpoint_open(&all->members[self->rank], NULL, all->timeout, &self->endpoint, why));
    return ls_comm_join(self->endpoint, all->members, own.count, own.rank, &self->comm, why);
}

static ls_status join_as_claimed(task *self, ls_error *why)
{
    return join_as(self, ((const claim *)self->task_group->input)[self->rank], why);
}

static void check_claims(size_t size, const claim *claims, const char *text)
{
    task_group all = task_group_of(TLS, size, NEVER);
    all.members[2].name = all.members[1].name;
    all.input = claims;
    run_apart(&all, join_as_claimed);
    for (size_t rank = 0; rank < size; rank++)
        FAILED(&all, rank, LS_CONFLICT, text);
}

TEST(tasks_that_disagree_are_refused_by_name)
{
    check_claims(2, (claim[]){{2, 0}, {3, 1}},
                 "task:1 counts 3 tasks in the job, but /job:worker/task:0 counts 2");
    check_claims(2, (claim[]){{4, 0}, {4, 3}}, "task:1 claims rank 3, which belongs to");
    check_claims(3, (claim[]){{3, 0}, {3, 1}, {3, 1}}, "task:1 at 127.0.0.1 claim rank 1");
}

static ls_status come_too_late(task *self, ls_error *why)
{
    struct shared_page *shared_page = self->task_group->shared_page;
    if (self->rank == 2) AWAIT(shared_page->flag);
    LS_TRY(join_as(self, (claim){2, self->rank > 0}, why));
    shared_page->flag = 1;
    AWAIT(shared_page->gone[2]);
    return ls_comm_barrier(self->comm, why);
}

TEST(a_latecomer_is_refused_and_harms_nobody)
{
    task_group all = task_group_of(TLS, 3, NEVER);
    run_apart(&all, come_too_late);
    FAILED(&all, 2, LS_CONFLICT,
           "no place for /job:worker/task:2, as its worker group is complete");
    all.size = 2;
    all_succeeded(&all);
}

static ls_status join_with_a_setting(task *self, ls_error *why)
{
    const char *const *setting = self->task_group->input;
    if (self->rank == 1) (void)setenv(setting[0], setting[1], 1);
    return join_task_group(self, why);
}

static void check_setting(carrier by, const char *name, const char *value, ls_status status,
                          const char *text)
{
    task_group all = task_group_of(by, 2, NEVER);
    all.input = (const char *[]){name, value};
    run_apart(&all, join_with_a_setting);
    for (size_t rank = 0; rank < 2; rank++)
        FAILED(&all, rank, status, text);
}

TEST(all_hear_why_a_task_could_not_start_its_transport)
{
    check_setting(TLS, "LOCKSTEP_TRANSPORT", "tcp", LS_INVALID_ARGUMENT,
                  "task:1: LOCKSTEP_TRANSPORT is 'tcp'; give auto, tls or ucx");
    require_ucx();
    check_setting(UCX_TCP, "UCX_TLS", "none_such", LS_IO_ERROR, "task:1: cannot start UCX");
    check_setting(TLS, "LOCKSTEP_TRANSPORT", "ucx", LS_CONFLICT,
                  "task:1 has LOCKSTEP_TRANSPORT=ucx, but /job:worker/task:0 has not");
}

static size_t count_network_sockets(void)
{
    size_t count = 0;
    for (int each = 0; each < 1024; each++) {
        int family = 0;
        (void)getsockopt(each, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        count += family == AF_INET || family == AF_INET6;
    }
    return count;
}

static ls_status watch_the_loading(task *self, ls_error *why)
{
    ls_comm *alone = NULL;
    LS_TRY(ls_comm_join(NULL, self->task_group->members, 1, 0, &alone, why));
    ls_comm_leave(alone, NULL);
    EXPECT(!dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD));
    const int signals[] = {SIGHUP, SIGSEGV, SIGPIPE};
    struct sigaction before[LS_COUNT(signals)], after;
    for (size_t i = 0; i < LS_COUNT(signals); i++)
        EXPECT(sigaction(signals[i], NULL, &before[i]) == 0);
    /* A list that setenv did not make, which it would therefore replace. */
    static char token[] = "LOCKSTEP_JOB_TOKEN=the tests' own secret", sites[] = "UCX_TLS=tcp";
    static char *own[] = {token, sites, NULL};
    environ = own;
    const size_t sockets = count_network_sockets();
    LS_TRY(join_task_group(self, why));
    EXPECT(environ == own && dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD));
    /* The endpoint's, and the one between the two tasks: none is UCX's, and none a stream. */
    EXPECT(count_network_sockets() == sockets + 2);
    LS_TRY(ls_comm_barrier(self->comm, why));
    for (size_t i = 0; i < LS_COUNT(signals); i++)
        EXPECT(sigaction(signals[i], NULL, &after) == 0 &&
               after.sa_handler == before[i].sa_handler);
    EXPECT(!getenv("UCX_DEBUG_SIGNO"));
    return LS_OK;
}

TEST(ucx_is_loaded_late_and_leaves_the_process_as_it_was)
{
    require_ucx();
    task_group all = task_group_of(SHARED_MEMORY, 2, NEVER);
    run_apart(&all, watch_the_loading);
    all_succeeded(&all);
}

RUN_NETWORK_TESTS(CASE(tasks_join_again_at_their_own_pace),
                  CASE(a_failed_communicator_does_not_affect_the_next),
                  CASE(a_communicator_forms_over_ipv6),
                  FAKE_CLOCK_CASE(the_timeout_names_those_who_never_came),
                  CASE(tasks_that_disagree_are_refused_by_name),
                  CASE(a_latecomer_is_refused_and_harms_nobody),
                  CASE(all_hear_why_a_task_could_not_start_its_transport),
                  CASE(survivors_form_a_new_communicator_on_their_endpoints),
                  CASE(ucx_is_loaded_late_and_leaves_the_process_as_it_was))
