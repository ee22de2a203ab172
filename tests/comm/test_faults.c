/* Communicators of processes in which something goes wrong, or only seems to. */
#include <signal.h>

#include "comm/collective/all_reduce.h"
#include "comm/task_group.h"

typedef struct fault {
    size_t victim;
    int signal;
} fault;

static ls_status plan(task *self, ls_all_reduce **reduce, ls_error *why)
{
    const ls_range runs[] = {{0, 1}, {1, 1}, {2, 1}, {3, 1}};
    return ls_all_reduce_create(self->comm, &(ls_reduce_options){"tree"}, &(size_t){1 << 20}, 1,
                                runs, reduce, why);
}

/* The victim falls with its messages half sent. */
static ls_status sum_until_it_falls(task *self, ls_error *why)
{
    const fault *harm = self->task_group->input;
    ls_all_reduce *reduce = NULL;
    ls_status status = plan(self, &reduce, why);
    for (size_t round = 0; status == LS_OK; round++) {
        status = ls_all_reduce_begin(reduce, self->task_group->size, why);
        if (status == LS_OK) status = ls_all_reduce_advance(reduce, 1, why);
        if (round == 2 && self->rank == harm->victim) {
            leave_clock();
            run_clock();
            (void)raise(harm->signal);
        }
        if (status == LS_OK) status = ls_all_reduce_finish(reduce, why);
    }
    ls_all_reduce_destroy(reduce);
    return status;
}

static void check_blame(carrier by, fault harm, double timeout, const char *text)
{
    task_group all = task_group_of(by, 4, timeout);
    all.input = &harm;
    run_comm(&all, sum_until_it_falls);
    for (size_t rank = 0; rank < all.size; rank++) {
        if (rank == harm.victim) continue;
        FAILED(&all, rank, LS_IO_ERROR, text);
        FIELD(LS_ERROR_PEER, all.members[harm.victim].name);
    }
}

TEST(all_blame_a_killed_task_at_once)
{
    for (carrier by = SHARED_MEMORY; by <= MIXED; by++) {
        check_blame(by, (fault){2, SIGKILL}, NEVER, "/job:worker/task:2 is gone");
        check_blame(by, (fault){0, SIGKILL}, NEVER, "/job:worker/task:0 is gone");
    }
}

TEST(all_blame_a_frozen_task_after_the_timeout)
{
    check_blame(SHARED_MEMORY, (fault){3, SIGSTOP}, BRIEF, "/job:worker/task:3 has been silent");
    check_blame(TLS, (fault){0, SIGSTOP}, BRIEF, "/job:worker/task:0 has been silent");
}

static ls_status die_behind_a_busy_leader(task *self, ls_error *why)
{
    struct shared_page *shared_page = self->task_group->shared_page;
    shared_page->flag++;
    AWAIT(shared_page->flag == 3);
    if (self->rank == 2) (void)raise(SIGKILL);
    if (self->rank == 0) AWAIT(shared_page->gone[1]);
    return ls_comm_barrier(self->comm, why);
}

TEST(the_news_does_not_wait_for_a_busy_leader)
{
    task_group all = task_group_of(SHARED_MEMORY, 3, NEVER);
    run_comm(&all, die_behind_a_busy_leader);
    for (size_t rank = 0; rank < 2; rank++)
        FAILED(&all, rank, LS_IO_ERROR, "/job:worker/task:2 is gone");
}

static ls_status keep_the_others_waiting(task *self, ls_error *why)
{
    ls_all_reduce *reduce = NULL;
    ls_status status = plan(self, &reduce, why);
    if (self->rank == 1) pass_time(1.5 * BRIEF);
    if (status == LS_OK) status = ls_all_reduce_begin(reduce, 3, why);
    if (status == LS_OK) status = ls_all_reduce_finish(reduce, why);
    ls_all_reduce_destroy(reduce);
    return status;
}

TEST(a_busy_task_is_not_blamed)
{
    task_group all = task_group_of(TLS, 3, BRIEF);
    run_comm(&all, keep_the_others_waiting);
    all_succeeded(&all);
}

/* To the communicator, this looks just like a network that carries heartbeats but no data. */
static ls_status wait_for_each_other(task *self, ls_error *why)
{
    ls_all_reduce *reduce = NULL;
    ls_status status = plan(self, &reduce, why);
    if (++self->task_group->shared_page->flag == 2) run_clock();
    if (status == LS_OK) status = ls_all_reduce_begin(reduce, 2, why);
    if (status == LS_OK)
        status = self->rank ? ls_all_reduce_finish(reduce, why) : ls_comm_barrier(self->comm, why);
    ls_all_reduce_destroy(reduce);
    return status;
}

TEST(a_communicator_in_which_nothing_moves_gives_up)
{
    task_group all = task_group_of(SHARED_MEMORY, 2, BRIEF);
    run_comm(&all, wait_for_each_other);
    for (size_t rank = 0; rank < 2; rank++)
        FAILED(&all, rank, LS_IO_ERROR, "no data has moved for " BRIEF_TEXT);
}

RUN_NETWORK_TESTS(CASE(all_blame_a_killed_task_at_once),
                  FAKE_CLOCK_CASE(all_blame_a_frozen_task_after_the_timeout),
                  CASE(the_news_does_not_wait_for_a_busy_leader),
                  FAKE_CLOCK_CASE(a_busy_task_is_not_blamed),
                  FAKE_CLOCK_CASE(a_communicator_in_which_nothing_moves_gives_up))
