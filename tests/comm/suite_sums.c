#include <math.h>

#include "comm/collective/all_reduce.h"
#include "comm/collective/call.h"
#include "comm/suite.h"

enum { MOST_TENSORS = 12, MOST_GRAINS = 40 };

/* All ranks roll the same one. */
typedef struct problem {
    ls_reduce_options options;
    size_t sizes[MOST_TENSORS], count;
    ls_range runs[MOST_TASKS];
    size_t total;
    bool whole; /* small whole numbers, which sum exactly in any order */
    bool fixed_order;
} problem;

static float term(const problem *sum, size_t round, size_t tensor, size_t at, size_t grain)
{
    uint64_t mix = (((round * MOST_TENSORS + tensor) << 24 | at) * MOST_GRAINS + grain + 1);
    mix *= 0x9e3779b97f4a7c15U;
    mix = (mix ^ mix >> 29) * 0xbf58476d1ce4e5b9U;
    if (at % 7 == 3) return -0.0F; /* padding any sum with +0 would show */
    const float value = (float)((int32_t)(mix >> 40) - (1 << 23));
    return sum->whole ? truncf(value / 8192) : value / (float)(1 + (mix >> 20 & 0xfff));
}

/* The rule as plain loops: pairs join level by level, and a lone child passes up. */
static float sum_by_tree(const problem *sum, size_t round, size_t tensor, size_t at, ls_range run)
{
    float level[MOST_GRAINS] = {0};
    for (size_t i = 0; i < run.count; i++)
        level[i] = term(sum, round, tensor, at, run.first + i);
    for (size_t count = run.count; count > 1; count = (count + 1) / 2)
        for (size_t i = 0; i < count; i += 2)
            level[i / 2] = i + 1 < count ? level[i] + level[i + 1] : level[i];
    return level[0];
}

static uint32_t bits_of(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void write_tensor(const problem *sum, ls_all_reduce *reduce, size_t rank, size_t round,
                         size_t grains, size_t tensor)
{
    ls_range blocks[LS_MOST_BLOCKS];
    const size_t count = ls_aligned_blocks(sum->runs[rank], sum->total, blocks);
    for (size_t block = 0; block < count; block++) {
        const size_t first = blocks[block].first;
        const size_t reached = first < grains ? ls_min(blocks[block].count, grains - first) : 0;
        float *input = ls_all_reduce_input(reduce, tensor, block);
        for (size_t at = 0; at < sum->sizes[tensor]; at++)
            input[at] =
                reached ? sum_by_tree(sum, round, tensor, at, (ls_range){first, reached}) : NAN;
    }
}

static ls_status check_tensor(task *self, const problem *sum, float *total, size_t round,
                              size_t grains, size_t tensor, ls_error *why)
{
    const size_t size = sum->sizes[tensor], ranks = self->task_group->size;
    EXPECT((uintptr_t)total % LS_CACHE_LINE == 0);
    /* Each rank checks its part against the rule, and all of it against one rank's. */
    for (size_t at = self->rank; at < size; at += ranks) {
        const float wanted = sum_by_tree(sum, round, tensor, at, (ls_range){0, grains});
        const bool exact = sum->whole || sum->fixed_order;
        if (exact ? bits_of(total[at]) != bits_of(wanted) : !(fabsf(total[at] - wanted) < 64))
            return ls_fail(why, LS_BAD_DATA,
                           "value %zu of tensor %zu over %zu grains is %a, not %a", at, tensor,
                           grains, (double)total[at], (double)wanted);
    }
    void *copy = LS_NEW(&self->arena, float, size);
    EXPECT(copy);
    const size_t root = (round + tensor) % ranks;
    if (self->rank == root) memcpy(copy, total, size * sizeof *total);
    LS_TRY(ls_comm_broadcast(self->comm, root, copy, size * sizeof *total, why));
    EXPECT(memcmp(copy, (const void *)total, size * sizeof *total) == 0);
    return LS_OK;
}

static ls_status run_round(task *self, const problem *sum, ls_all_reduce *reduce, size_t round,
                           size_t grains, ls_error *why)
{
    LS_TRY(ls_all_reduce_begin(reduce, grains, why));
    for (size_t tensor = 0; tensor < sum->count; tensor++) {
        write_tensor(sum, reduce, self->rank, round, grains, tensor);
        /* Ranks need not advance alike, and other calls may come in between. */
        if ((self->rank + round) % 3) LS_TRY(ls_all_reduce_advance(reduce, tensor + 1, why));
        if (tensor == 1 && round == 1) LS_TRY(ls_comm_barrier(self->comm, why));
    }
    LS_TRY(ls_all_reduce_finish(reduce, why));
    for (size_t tensor = 0; tensor < sum->count; tensor++)
        LS_TRY(check_tensor(self, sum, ls_all_reduce_output(reduce, tensor), round, grains, tensor,
                            why));
    ls_arena_release(&self->arena);
    return LS_OK;
}

/* A full round, a short one, and a full one again. */
static ls_status solve(task *self, problem *sum, dice *from, ls_error *why)
{
    ls_all_reduce *reduce = NULL;
    LS_TRY(ls_reduce_options_check(&sum->options, &sum->fixed_order, why));
    LS_TRY(ls_all_reduce_create(self->comm, &sum->options, sum->sizes, sum->count, sum->runs,
                                &reduce, why));
    ls_status status = LS_OK;
    for (size_t round = 0; round < 3 && status == LS_OK; round++) {
        sum->whole = round < 2 && !sum->fixed_order;
        const size_t grains = round == 1 ? 1 + roll(from, sum->total) : sum->total;
        status = run_round(self, sum, reduce, round, grains, why);
    }
    ls_all_reduce_destroy(reduce);
    if (status != LS_OK) ls_error_prefix(why, "%s", sum->options.algorithms);
    return status;
}

/* Half the time evenly, as a trainer would; else anyhow, so that any rank may get nothing. */
static void deal_grains(problem *sum, size_t ranks, size_t most, dice *from)
{
    sum->total = 1 + roll(from, most);
    const bool evenly = roll(from, 2);
    for (size_t rank = 0, first = 0; rank < ranks; first += sum->runs[rank++].count) {
        const size_t left = sum->total - first;
        sum->runs[rank] = evenly
                              ? ls_share(sum->total, ranks, rank)
                              : (ls_range){first, rank + 1 < ranks ? roll(from, left + 1) : left};
    }
}

static ls_status try_every_algorithm(task *self, ls_error *why)
{
    static const char *const lists[] = {"tree",
                                        "tree:3",
                                        "xring",
                                        "ring:2",
                                        "rechd",
                                        "rechd:3",
                                        "pscpu",
                                        "pscpu:4",
                                        "pscpu/pscpu",
                                        "pscpu/pscpu:2:-1",
                                        "pscpu/pscpu:2:100,xring:2",
                                        "pscpu:1:16,tree:1:100,rechd:2:1000,ring"};
    static const ls_reduce_options packings[] = {{0},
                                                 {.packs = 1},
                                                 {.packs = 3},
                                                 {.small_bytes = 100, .small_group = 10},
                                                 {.small_bytes = 4000, .small_group = 2}};
    static const size_t layouts[][MOST_TASKS] = {
        {0}, {0, 0, 1, 1, 2, 2, 2, 2, 3}, {7, 3, 7, 3, 7, 5, 3, 7, 3}, {0, 1, 2, 3, 4, 5, 6, 7, 8}};
    dice from = {self->task_group->size};
    for (size_t i = 0; i < LS_COUNT(lists); i++) {
        for (size_t j = 0; j < LS_COUNT(packings); j++) {
            problem sum = {packings[j], {16, 1, 25, 0, 100, 101, 5000, 7, 3}, 9};
            /* Once for each algorithm, more pieces than its window holds. */
            if (j == 0 && i % 2 == 0 && self->task_group->size < 5) sum.sizes[6] = 400001;
            sum.options.algorithms = lists[i];
            memcpy(self->comm->hosts, layouts[(i + j) % LS_COUNT(layouts)],
                   self->comm->size * sizeof(size_t));
            deal_grains(&sum, self->task_group->size, sum.sizes[6] > 5000 ? 4 : 12, &from);
            LS_TRY(solve(self, &sum, &from, why));
        }
    }
    return LS_OK;
}

void check_every_algorithm(carrier by, size_t size)
{
    task_group all = task_group_of(by, size, NEVER);
    run_comm(&all, try_every_algorithm);
    all_succeeded(&all);
}

static ls_status try_random_trees(task *self, ls_error *why)
{
    for (size_t plan = 0; plan < *(const size_t *)self->task_group->input; plan++) {
        dice from = {plan};
        problem sum = {{"tree"}, .count = 1 + roll(&from, 4)};
        for (size_t tensor = 0; tensor < sum.count; tensor++)
            sum.sizes[tensor] = 1 + roll(&from, plan % 10 ? 200 : 30000);
        deal_grains(&sum, self->task_group->size, MOST_GRAINS, &from);
        LS_TRY(solve(self, &sum, &from, why));
    }
    return LS_OK;
}

void check_tree_bits(carrier by, size_t size, size_t plans)
{
    task_group all = task_group_of(by, size, NEVER);
    all.input = &plans;
    run_comm(&all, try_random_trees);
    all_succeeded(&all);
}
