#include "comm/collective/all_reduce.h"
#include "comm/suite.h"

enum { LARGE = 700001, MISMATCHES = 6 };

static size_t part_size(size_t rank, size_t round)
{
    const size_t sizes[] = {0, 1, 1000, LARGE, 33};
    return sizes[(rank + round) % LS_COUNT(sizes)];
}

static bool fill_part(ls_buffer *close_pair, size_t rank, size_t round)
{
    close_pair->size = 0;
    if (!ls_buffer_reserve(close_pair, part_size(rank, round))) return false;
    for (; close_pair->size < part_size(rank, round); close_pair->size++)
        ((uint8_t *)close_pair->data)[close_pair->size] =
            (uint8_t)(close_pair->size / 3 + rank + round);
    return true;
}

static bool holds_part(const ls_buffer *close_pair, size_t rank, size_t round)
{
    for (size_t at = 0; at < close_pair->size; at++)
        if (((const uint8_t *)close_pair->data)[at] != (uint8_t)(at / 3 + rank + round))
            return false;
    return close_pair->size == part_size(rank, round);
}

static ls_status trade_parts(task *self, size_t round, ls_buffer *parts, ls_error *why)
{
    const size_t rank = self->rank, size = self->task_group->size, root = round % size;
    EXPECT(fill_part(&parts[rank], rank, round));
    LS_TRY(ls_comm_all_gather(self->comm, LARGE, parts, why));
    for (size_t peer = 0; peer < size; peer++)
        EXPECT(holds_part(&parts[peer], peer, round));

    EXPECT(fill_part(&parts[rank], rank, round + 1));
    LS_TRY(ls_comm_broadcast_buffer(self->comm, root, LARGE, &parts[rank], why));
    EXPECT(holds_part(&parts[rank], root, round + 1));
    return LS_OK;
}

static ls_status try_collectives(task *self, ls_error *why)
{
    const size_t size = self->task_group->size;
    EXPECT(ls_comm_rank(self->comm) == self->rank && ls_comm_size(self->comm) == size);
    for (size_t round = 1; round <= 20; round++) {
        self->task_group->shared_page->flag++;
        LS_TRY(ls_comm_barrier(self->comm, why));
        EXPECT((size_t)self->task_group->shared_page->flag >= round * size);
    }
    ls_buffer parts[MOST_TASKS] = {0};
    ls_status status = LS_OK;
    for (size_t round = 0; round < 5 && status == LS_OK; round++)
        status = trade_parts(self, round, parts, why);
    for (size_t peer = 0; peer < size; peer++)
        ls_buffer_release(&parts[peer]);
    LS_TRY(status);
    EXPECT(size == 1 ? ls_comm_bytes_sent(self->comm) == 0
                     : ls_comm_bytes_sent(self->comm) > LARGE);
    return LS_OK;
}

void check_collectives(carrier by, size_t size)
{
    task_group all = task_group_of(by, size, NEVER);
    run_comm(&all, try_collectives);
    all_succeeded(&all);
}

static ls_status start_round(task *self, const char *algorithms, size_t grains,
                             ls_all_reduce **reduce, ls_error *why)
{
    const ls_range runs[] = {{0, 1}, {1, 1}, {2, 1}};
    LS_TRY(ls_all_reduce_create(self->comm, &(ls_reduce_options){algorithms}, &(size_t){LARGE}, 1,
                                runs, reduce, why));
    return ls_all_reduce_begin(*reduce, grains, why);
}

static ls_status sum_once(task *self, const char *algorithms, size_t grains, ls_error *why)
{
    ls_all_reduce *reduce = NULL;
    ls_status status = start_round(self, algorithms, grains, &reduce, why);
    if (status == LS_OK) status = ls_all_reduce_finish(reduce, why);
    ls_all_reduce_destroy(reduce);
    return status;
}

static ls_status gather_too_much(task *self, bool odd, ls_error *why)
{
    char bytes[MOST_TASKS][100] = {{0}};
    ls_buffer parts[MOST_TASKS];
    for (size_t rank = 0; rank < MOST_TASKS; rank++)
        parts[rank] = (ls_buffer){bytes[rank], odd ? 100 : 10, 100};
    return ls_comm_all_gather(self->comm, odd ? 100 : 10, parts, why);
}

static ls_status call_amiss(task *self, size_t kind, ls_error *why)
{
    const bool odd = self->rank == 1;
    char bytes[16] = {0};
    switch (kind) {
    case 0:
        return odd ? ls_comm_barrier(self->comm, why)
                   : ls_comm_broadcast(self->comm, 0, bytes, 1, why);
    case 1: return ls_comm_broadcast(self->comm, 0, bytes, odd ? 16 : 8, why);
    case 2: return ls_comm_broadcast(self->comm, !odd, bytes, 8, why); /* nobody sends */
    case 3: return sum_once(self, "tree", odd ? 2 : 3, why);
    case 4: return sum_once(self, odd ? "ring" : "tree", 3, why);
    default: return gather_too_much(self, odd, why);
    }
}

/* A rank whose own part of a call went well learns of the failure in the next. */
static ls_status fail_for_good(task *self, ls_status status, ls_error *why)
{
    if (status == LS_OK) status = ls_comm_barrier(self->comm, why);
    ls_error again;
    EXPECT(status != LS_OK && ls_comm_barrier(self->comm, &again) == status);
    EXPECT(strcmp(again.message, why->message) == 0);
    return status;
}

static ls_status mismatch(task *self, ls_error *why)
{
    return fail_for_good(self, call_amiss(self, *(const size_t *)self->task_group->input, why),
                         why);
}

static const char *rank_one(carrier by)
{
    return by == THREADS ? "rank 1" : "/job:worker/task:1";
}

void check_mismatches(carrier by)
{
    static const char *const signs[MISMATCHES] = {"is in a barrier", "a broadcast of 16 bytes",
                                                  "out of step",     "over 2 grains",
                                                  "out of step",     "gave 100 bytes"};
    for (size_t kind = 0; kind < MISMATCHES; kind++) {
        task_group all = task_group_of(by, 3, NEVER);
        all.input = &kind;
        run_comm(&all, mismatch);
        const ls_status status = kind + 1 < MISMATCHES ? LS_CONFLICT : LS_IO_ERROR;
        FAILED(&all, 0, status, signs[kind]);
        FAILED(&all, 0, status, rank_one(by));
        for (size_t rank = 1; rank < 3; rank++)
            FAILED(&all, rank, status, all.shared_page->results[0].message);
    }
}

static ls_status leave_in_mid_round(task *self, ls_error *why)
{
    if (self->rank != 1) return fail_for_good(self, sum_once(self, "tree", 3, why), why);
    ls_all_reduce *reduce = NULL;
    ls_status status = start_round(self, "tree", 3, &reduce, why);
    if (status == LS_OK) status = ls_all_reduce_advance(reduce, 1, why);
    ls_all_reduce_destroy(reduce);
    return status == LS_OK ? ls_fail(why, LS_DIVERGED, "the loss is NaN") : status;
}

static ls_status leave_early(task *self, ls_error *why)
{
    LS_TRY(ls_comm_barrier(self->comm, why));
    if (self->rank == *(const size_t *)self->task_group->input) return LS_OK;
    return fail_for_good(self, LS_OK, why);
}

/* The root's last words must arrive, and it must not need the others to leave too. */
static ls_status leave_first(task *self, ls_error *why)
{
    const size_t root = *(const size_t *)self->task_group->input;
    int word = self->rank == root ? 42 : 0;
    if (self->rank == 2) pause_for(0.1);
    LS_TRY(ls_comm_broadcast(self->comm, root, &word, sizeof word, why));
    if (self->rank != root) AWAIT(self->task_group->shared_page->gone[root]);
    EXPECT(word == 42);
    return LS_OK;
}

void check_leaving(carrier by)
{
    task_group all = task_group_of(by, 3, NEVER);
    run_comm(&all, leave_in_mid_round);
    for (size_t rank = 0; rank < 3; rank += 2) {
        FAILED(&all, rank, LS_DIVERGED, "1: the loss is NaN");
        FAILED(&all, rank, LS_DIVERGED, rank_one(by));
    }
    for (size_t leaver = 0; leaver < 2; leaver++) {
        all = task_group_of(by, 3, NEVER);
        all.input = &leaver;
        run_comm(&all, leave_early);
        FAILED(&all, 2, LS_CONFLICT, leaver ? "1 has left" : "0 has left");
        FAILED(&all, 1 - leaver, LS_CONFLICT, leaver ? "1 has left" : "0 has left");

        all = task_group_of(by, 3, NEVER);
        all.input = &leaver;
        run_comm(&all, leave_first);
        all_succeeded(&all);
    }
}
