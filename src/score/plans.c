/* Every score comes from a plan: a network, and a loop that runs it. A cached plan has one thread
 * and a small batch, so a large call runs several side by side. Any other is made for one call, and
 * has all its threads and devices. No op here mixes rows, so all give the same bits. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/parallel.h"
#include "distribute/runtime/loop.h"
#include "score/score.h"

enum {
    ROWS_PER_THREAD = 256,   /* fewer are not worth a thread */
    CACHED_ROWS = 48,        /* at a time: enough for the matrix kernel, and little memory */
    ROWS_PER_REPORT = 4096,  /* of progress */
    LONGEST_CACHED_LIST = 64 /* or one outlier would leave every later row that much padding */
};

typedef struct ls_scoring_plan {
    struct ls_scoring_plan *next;
    ls_network network;
    ls_exec_context exec;
    ls_row_order order;
    ls_loop *loop;
    bool owns_threads, reusable;

    ls_examples window; /* for the cache: its own feeds and widths, to which lists are padded */
    char **padded;      /* by feed: room for that, or NULL if its width never varies */
} plan;

struct ls_plan_cache {
    plan *idle[LS_PREDICT + 1]; /* by mode */
};

/* One for all caches, so that a fork can wait for it, and a child never finds it held. */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_caches(void)
{
    (void)pthread_mutex_lock(&cache_lock);
}

static void unlock_caches(void)
{
    (void)pthread_mutex_unlock(&cache_lock);
}

static void prepare_for_forks(void)
{
    (void)pthread_atfork(lock_caches, unlock_caches, unlock_caches);
}

ls_plan_cache *ls_plan_cache_create(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, prepare_for_forks);
    return calloc(1, sizeof(ls_plan_cache));
}

typedef struct call {
    ls_scorer scorer; /* it has no cache if these examples cannot use one */
    ls_mode mode;
    const ls_examples *examples;
    ls_range rows;
    ls_scores *scores;
    plan *plans; /* one for each thread */
    atomic_size_t next_row;
} call;

static void destroy(plan *self)
{
    if (!self) return;
    ls_loop_destroy(self->loop);
    if (self->owns_threads) ls_exec_context_release(&self->exec);
    ls_graph_destroy(self->network.graph);
    ls_arena_release(&self->window.arena);
    free(self);
}

static void push(plan **list, plan *self)
{
    self->next = *list;
    *list = self;
}

static plan *pop(plan **list)
{
    plan *first = *list;
    if (first) *list = first->next;
    return first;
}

void ls_plan_cache_destroy(ls_plan_cache *cache)
{
    for (size_t mode = 0; cache && mode < LS_COUNT(cache->idle); mode++)
        while (cache->idle[mode])
            destroy(pop(&cache->idle[mode]));
    free(cache);
}

/* Widths only grow, by powers of two, so planning soon stops. */
static ls_status lay_out(plan *self, const call *in, const plan *before, ls_error *err)
{
    const ls_features *features = &in->scorer.spec->features;
    const size_t count = in->examples->feed_count;
    ls_examples *window = &self->window;
    window->records = in->examples->records; /* tells the loop that the rows are in memory */
    window->widths = LS_NEW(&window->arena, size_t, count);
    window->feeds = LS_NEW(&window->arena, ls_feed, count);
    self->padded = LS_NEW(&window->arena, char *, count);
    LS_TRY(ls_arena_check(&window->arena, err));
    self->reusable = true;
    for (size_t i = 0; i < count; i++) {
        const ls_transform *ids = i < features->transform_count ? &features->transforms[i] : NULL;
        if (ids && ids->weighed) ids = ids->weighed;
        size_t width = ls_max(in->examples->widths[i], before ? before->window.widths[i] : 0);
        if (ids && ids->type > LS_BUCKETIZED_COLUMN && width > 1) {
            const size_t longest = ls_max(LONGEST_CACHED_LIST, ids->width);
            self->reusable &= width <= longest;
            if (width < longest) width = ls_min((size_t)1 << ls_ceil_log2(width), longest);
            self->padded[i] = ls_arena_alloc(&window->arena, CACHED_ROWS * width, sizeof(float));
        }
        window->widths[i] = width;
    }
    return ls_arena_check(&window->arena, err);
}

static ls_status build(plan *self, const call *in, const plan *before, ls_error *err)
{
    const bool cached = in->scorer.cache != NULL;
    const ls_examples *examples = cached ? &self->window : in->examples;
    if (cached) LS_TRY(lay_out(self, in, before, err));
    LS_TRY(ls_network_build(in->scorer.spec, in->mode, examples, &self->network, err));
    if (!cached && in->rows.count == 0) return LS_OK;

    self->exec = *in->scorer.exec;
    self->owns_threads = !self->exec.pool;
    if (self->owns_threads)
        LS_TRY(ls_exec_context_start(
            &self->exec, cached ? 1 : ls_ceil_div(examples->rows, ROWS_PER_THREAD), err));
    const ls_device_set devices = self->exec.devices;
    const size_t parts =
        devices.driver->parallelism(devices.state, ls_pool_threads(self->exec.pool));
    self->order = cached
                      ? (ls_row_order){.rows = {.count = CACHED_ROWS}, .batch_size = CACHED_ROWS}
                      : (ls_row_order){.rows = {.count = in->rows.count, .first = in->rows.first},
                                       .batch_size = ROWS_PER_THREAD * parts};
    const ls_program program = {.graph = self->network.graph,
                                .outputs = self->network.outputs,
                                .output_count = self->network.output_count,
                                .weights = in->scorer.weights,
                                .serving = true};
    return ls_loop_create(&self->exec, program,
                          (ls_loop_ends){.examples = examples, .order = &self->order}, &self->loop,
                          err);
}

static plan *take_idle(const call *in)
{
    ls_plan_cache *cache = in->scorer.cache;
    if (!cache) return NULL;
    lock_caches();
    plan *idle = pop(&cache->idle[in->mode]);
    unlock_caches();
    return idle;
}

static void give_back(const call *in, plan *self)
{
    if (!self || !self->reusable) {
        destroy(self);
        return;
    }
    lock_caches();
    push(&in->scorer.cache->idle[in->mode], self);
    unlock_caches();
}

/* On the caller's thread, as a model_fn may expect. */
static ls_status add_plan(call *in, ls_error *err)
{
    plan *idle = take_idle(in);
    bool fits = idle != NULL;
    for (size_t i = 0; fits && i < in->examples->feed_count; i++)
        fits = in->examples->widths[i] <= idle->window.widths[i];
    plan *self = fits ? idle : calloc(1, sizeof *self);
    if (self) push(&in->plans, self);
    if (fits) return LS_OK;
    const ls_status status = self ? build(self, in, idle, err) : ls_fail_memory(err);
    if (self && status != LS_OK) self->reusable = false;
    if (idle && self && self->reusable) idle->reusable = false; /* the new one takes its place */
    give_back(in, idle);
    return status;
}

static void move_window(plan *self, const ls_examples *examples, ls_range rows)
{
    self->order.rows.count = rows.count;
    for (size_t i = 0; i < examples->feed_count; i++) {
        ls_feed *feed = &self->window.feeds[i];
        *feed = examples->feeds[i];
        feed->data = ls_examples_at(examples, i, rows.first);
        const size_t given = examples->widths[i] * sizeof(float),
                     wanted = self->window.widths[i] * sizeof(float);
        if (given == wanted) continue;
        /* Bytes of all ones make the id -1, and zeros the weight 0. */
        const int filler =
            ls_transform_gives_ids(&self->network.spec->features.transforms[i]) ? 0xff : 0;
        for (size_t row = 0; row < rows.count; row++) {
            char *to = self->padded[i] + row * wanted;
            memcpy(to, ls_examples_at(examples, i, rows.first + row), given);
            memset(to + given, filler, wanted - given);
        }
        *feed = (ls_feed){.data = self->padded[i], .stride = wanted};
    }
}

typedef struct destination {
    const call *call;
    size_t row;
} destination;

static ls_status keep_outputs(void *context, const ls_batch *batch, ls_error *err)
{
    destination *to = context;
    const ls_scores *scores = to->call->scores;
    for (size_t i = 0; i < scores->count; i++)
        memcpy(scores->outputs[i] + to->row * scores->widths[i], batch->outputs[i],
               batch->row_count * scores->widths[i] * sizeof(float));
    to->row += batch->row_count;
    const size_t done = to->row - to->call->rows.first;
    if (done / ROWS_PER_REPORT == (done - batch->row_count) / ROWS_PER_REPORT) return LS_OK;
    return ls_tell_progress(to->call->scorer.progress, LS_STAGE_SCORING, done, to->call->rows.count,
                            err);
}

static ls_status run_plan(void *context, size_t index, ls_error *err)
{
    call *in = context;
    plan *self = in->plans;
    while (index-- > 0)
        self = self->next;
    const size_t span = in->scorer.cache ? CACHED_ROWS : in->rows.count,
                 end = in->rows.first + in->rows.count;
    for (size_t first; (first = atomic_fetch_add(&in->next_row, span)) < end;) {
        if (in->scorer.cache)
            move_window(self, in->examples, (ls_range){first, ls_min(span, end - first)});
        const uint64_t steps = ls_epoch_steps(&self->order);
        const ls_status status =
            ls_loop_run(self->loop, (ls_step_range){.end = steps, .horizon = steps}, keep_outputs,
                        &(destination){.call = in, .row = first}, err);
        if (status == LS_OK) continue;
        self->reusable = false;
        in->next_row = end;
        return status;
    }
    return LS_OK;
}

static ls_status make_room(const ls_network *network, size_t rows, ls_scores *scores, ls_error *err)
{
    scores->count = network->output_count;
    scores->own_losses = network->losses != NULL;
    for (size_t i = 0; i < scores->count; i++) {
        scores->widths[i] = network->outputs[i]->columns;
        scores->outputs[i] = LS_NEW(&scores->arena, float, rows * scores->widths[i]);
        if (i >= LS_FIRST_NAMED && network->output_names[i])
            scores->names[i] = ls_arena_format(&scores->arena, "%s", network->output_names[i]);
    }
    return ls_arena_check(&scores->arena, err);
}

static ls_status run(call *in, ls_error *err)
{
    const size_t most = in->scorer.cache ? in->scorer.exec->placement->threads : 1,
                 threads = ls_max(ls_min(in->rows.count / ROWS_PER_THREAD, most), 1);
    for (size_t i = 0; i < threads; i++)
        LS_TRY(add_plan(in, err));
    LS_TRY(make_room(&in->plans->network, in->examples->rows, in->scores, err));
    return ls_parallel_for(threads, (ls_range){0, threads}, run_plan, in, err);
}

ls_status ls_score_rows(ls_scorer scorer, ls_mode mode, const ls_examples *examples, ls_range rows,
                        ls_scores *scores, ls_error *err)
{
    /* A loop that reads rows from disk is bound to their file. */
    if (!examples->records) scorer.cache = NULL;
    call in = {.scorer = scorer,
               .mode = mode,
               .examples = examples,
               .rows = rows,
               .scores = scores,
               .next_row = rows.first};
    const ls_status status = run(&in, err);
    while (in.plans)
        give_back(&in, pop(&in.plans));
    return status;
}
