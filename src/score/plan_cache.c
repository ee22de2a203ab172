#include "score/plan_cache.h"

#include <stdlib.h>

#include "backend/cpu/isa.h"

enum {
    PLAN_ROWS = 48,          /* at a time: enough for the matrix kernel, and little memory */
    LONGEST_CACHED_LIST = 64 /* or one outlier would leave every later row that much padding */
};

typedef struct ls_cached_plan {
    struct ls_cached_plan *next;
    ls_network network;
    ls_pool *pool;
    ls_executable *executable;
    bool oversized;

    size_t *widths; /* of its feeds; shorter lists are padded */
    char **padded;  /* by feed: room for that, or NULL if its width never varies */
    ls_feed *feeds;
    uint32_t rows[PLAN_ROWS];
    ls_arena arena;
} cached_plan;

static void destroy(cached_plan *plan)
{
    if (!plan) return;
    ls_executable_destroy(plan->executable);
    ls_pool_destroy(plan->pool);
    ls_graph_destroy(plan->network.graph);
    ls_arena_release(&plan->arena);
    free(plan);
}

ls_plan_cache *ls_plan_cache_create(void)
{
    ls_plan_cache *plans = malloc(sizeof *plans);
    if (plans) *plans = (ls_plan_cache){PTHREAD_MUTEX_INITIALIZER};
    return plans;
}

void ls_plan_cache_destroy(ls_plan_cache *plans)
{
    while (plans && plans->idle) {
        cached_plan *plan = plans->idle;
        plans->idle = plan->next;
        destroy(plan);
    }
    free(plans);
}

static cached_plan *take(ls_plan_cache *plans)
{
    (void)pthread_mutex_lock(&plans->lock);
    cached_plan *plan = plans->idle;
    if (plan) plans->idle = plan->next;
    (void)pthread_mutex_unlock(&plans->lock);
    return plan;
}

static void give_back(ls_plan_cache *plans, cached_plan *plan)
{
    if (!plan) return;
    (void)pthread_mutex_lock(&plans->lock);
    plan->next = plans->idle;
    plans->idle = plan;
    (void)pthread_mutex_unlock(&plans->lock);
}

static bool fits(const cached_plan *plan, const ls_examples *examples)
{
    for (size_t i = 0; i < examples->feed_count; i++)
        if (examples->widths[i] > plan->widths[i]) return false;
    return true;
}

/* Widths only grow, by powers of two, so planning soon stops. */
static ls_status lay_out(cached_plan *plan, const ls_transform *transforms,
                         const ls_examples *examples, const cached_plan *before, ls_error *err)
{
    plan->widths = LS_NEW(&plan->arena, size_t, examples->feed_count);
    plan->padded = LS_NEW(&plan->arena, char *, examples->feed_count);
    plan->feeds = LS_NEW(&plan->arena, ls_feed, examples->feed_count);
    LS_TRY(ls_arena_check(&plan->arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        const ls_transform *ids = transforms[i].weighed ? transforms[i].weighed : &transforms[i];
        size_t width = ls_max(examples->widths[i], before ? before->widths[i] : 0);
        if (ids->type > LS_BUCKETIZED_COLUMN && width > 1) {
            const size_t longest = ls_max(LONGEST_CACHED_LIST, ids->width);
            plan->oversized |= width > longest;
            if (width < longest) width = ls_min((size_t)1 << ls_ceil_log2(width), longest);
            plan->padded[i] = ls_arena_alloc(&plan->arena, PLAN_ROWS * width, sizeof(float));
        }
        plan->widths[i] = width;
    }
    for (uint32_t row = 0; row < PLAN_ROWS; row++)
        plan->rows[row] = row;
    return ls_arena_check(&plan->arena, err);
}

static ls_status build(cached_plan *plan, ls_scorer scorer, const ls_examples *examples,
                       const cached_plan *before, ls_error *err)
{
    const ls_kernels *kernels = NULL;
    ls_network *network = &plan->network;
    LS_TRY(lay_out(plan, scorer.spec->features.transforms, examples, before, err));
    LS_TRY(ls_network_build(scorer.spec, LS_PREDICT, &(ls_examples){.widths = plan->widths},
                            network, err));
    LS_TRY(ls_kernels_choose(&kernels, err));
    LS_TRY(ls_pool_create(1, &plan->pool, err));
    const ls_program program = {.graph = network->graph,
                                .outputs = network->outputs,
                                .output_count = network->output_count,
                                .weights = scorer.weights,
                                .serving = true,
                                .batch_size = PLAN_ROWS,
                                .most_rows = PLAN_ROWS,
                                .cores_per_replica = 1};
    return ls_plan_create(&program, kernels, plan->pool, &plan->executable, err);
}

static ls_feed feed_of(const cached_plan *plan, const ls_examples *examples, size_t index,
                       ls_range rows)
{
    ls_feed feed = examples->feeds[index];
    feed.data = ls_examples_at(examples, index, rows.first);
    const size_t given = examples->widths[index] * sizeof(float),
                 wanted = plan->widths[index] * sizeof(float);
    if (given == wanted) return feed;
    /* Bytes of all ones make the id -1, and zeros the weight 0. */
    const int filler =
        ls_transform_gives_ids(&plan->network.spec->features.transforms[index]) ? 0xff : 0;
    for (size_t row = 0; row < rows.count; row++) {
        char *to = plan->padded[index] + row * wanted;
        memcpy(to, ls_examples_at(examples, index, rows.first + row), given);
        memset(to + given, filler, wanted - given);
    }
    return (ls_feed){.data = plan->padded[index], .stride = wanted};
}

static ls_status run(cached_plan *plan, const ls_examples *examples, ls_scores *scores,
                     ls_error *err)
{
    LS_TRY(ls_scores_make_room(&plan->network, examples->rows, scores, err));
    for (size_t first = 0, done = 0; first < examples->rows; first += PLAN_ROWS) {
        const ls_range rows = {first, ls_min(PLAN_ROWS, examples->rows - first)};
        float *outputs[LS_MOST_OUTPUTS];
        for (size_t i = 0; i < scores->count; i++)
            outputs[i] = scores->outputs[i] + first * scores->widths[i];
        for (size_t i = 0; i < examples->feed_count; i++)
            plan->feeds[i] = feed_of(plan, examples, i, rows);
        const ls_batch batch = {
            .feeds = plan->feeds, .rows = plan->rows, .row_count = rows.count, .outputs = outputs};
        LS_TRY(
            plan->executable->backend->run(plan->executable, LS_WHOLE_STEP, &batch, 1, &done, err));
    }
    return ls_scores_check_finite(scores, examples->rows, err);
}

ls_status ls_plan_cache_score(ls_scorer scorer, const ls_examples *examples, ls_scores *scores,
                              ls_error *err)
{
    *scores = (ls_scores){0};
    cached_plan *kept = take(scorer.plans), *spare = NULL;
    ls_status status = LS_OK;
    if (kept && fits(kept, examples)) {
        status = run(kept, examples, scores, err);
    } else {
        cached_plan *made = spare = calloc(1, sizeof *made);
        status = made ? build(made, scorer, examples, kept, err) : ls_fail_memory(err);
        if (status == LS_OK && !made->oversized) {
            spare = kept;
            kept = made;
        }
        if (status == LS_OK) status = run(made, examples, scores, err);
    }
    destroy(spare);
    give_back(scorer.plans, kept);
    return status;
}
