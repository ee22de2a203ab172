#include "score/plans.h"

#include <pthread.h>
#include <stdlib.h>

/* A block is enough for the matrix kernel, and stays in a core's cache unless its rows are wide. */
enum { BLOCK_BYTES = 2 << 20, FEWEST_ROWS = 12, BLOCK_ROWS = 128, ROW_MULTIPLE = 16 };
enum { WINDOW_BYTES = 8 << 20, WINDOW_ROWS = 16384, ROWS_PER_PART = 256 };

/* For all that a stored graph computes, which a small file could otherwise make enormous. An
 * explanation scores its rows in pairs. */
enum { STORED_GRAPH_BYTES = 512 << 20, FEWEST_STORED_ROWS = 2 };

/* Or one outlier would leave every later row that much padding. */
enum { LONGEST_KEPT_LIST = 64 };

typedef ls_scoring_plan plan;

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

static void destroy(plan *self)
{
    if (!self) return;
    ls_loop_destroy(self->loop);
    if (self->has_one_thread) ls_exec_context_release(&self->exec);
    if (self->owns_graph) ls_graph_destroy(self->network.graph);
    ls_arena_release(&self->window.arena);
    ls_buffer_release(&self->room);
    ls_buffer_release(&self->padded);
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

static ls_plan_cache *cache_of(const ls_plan_request *how)
{
    return how->network ? NULL : how->scorer.cache;
}

static plan *take_idle(const ls_plan_request *how)
{
    if (!cache_of(how)) return NULL;
    lock_caches();
    plan *idle = pop(&cache_of(how)->idle[how->mode]);
    unlock_caches();
    return idle;
}

void ls_scoring_plan_give_back(const ls_plan_request *how, plan *self)
{
    if (!self || !self->reusable || !cache_of(how)) {
        destroy(self);
        return;
    }
    lock_caches();
    push(&cache_of(how)->idle[how->mode], self);
    unlock_caches();
}

/* The longest list of a feed that later rows are padded to, or 0 if it holds no lists. */
static size_t longest_kept(const ls_features *features, size_t feed)
{
    const ls_transform *ids = feed < features->transform_count ? &features->transforms[feed] : NULL;
    if (ids && ids->weighed) ids = ids->weighed;
    return ids && ids->type > LS_BUCKETIZED_COLUMN ? ls_max(LONGEST_KEPT_LIST, ids->width) : 0;
}

static bool fits(const plan *self, const ls_examples *layout)
{
    for (size_t i = 0; i < layout->feed_count; i++) {
        const size_t own = self->window.widths[i];
        if (own == layout->widths[i]) continue;
        if (own < layout->widths[i] || own > longest_kept(&self->network.spec->features, i))
            return false;
    }
    return true;
}

/* Where plans are kept or replaced, widths only grow, by powers of two, so planning soon stops. */
static ls_status lay_out(plan *self, const ls_plan_request *how, const ls_examples *layout,
                         const plan *before, ls_error *err)
{
    ls_examples *window = &self->window;
    window->feed_count = layout->feed_count;
    window->widths = LS_NEW(&window->arena, size_t, layout->feed_count);
    window->feeds = LS_NEW(&window->arena, ls_feed, layout->feed_count);
    LS_TRY(ls_arena_check(&window->arena, err));
    if (!ls_buffer_reserve(&self->room, 1) || !ls_buffer_reserve(&self->padded, 1))
        return ls_fail_memory(err);
    window->records = (char *)window->feeds; /* only tells the loop that the rows are in memory */
    self->reusable = true;
    for (size_t i = 0; i < layout->feed_count; i++) {
        const size_t longest =
            cache_of(how) || before ? longest_kept(&how->scorer.spec->features, i) : 0;
        size_t width = layout->widths[i];
        if (before && before->window.widths[i] <= longest)
            width = ls_max(width, before->window.widths[i]);
        self->reusable &= longest == 0 || width <= longest;
        window->widths[i] =
            width < longest ? ls_min((size_t)1 << ls_ceil_log2(width), longest) : width;
    }
    return LS_OK;
}

static ls_status make_loop(plan *self, size_t rows, ls_error *err)
{
    const ls_device_set devices = self->exec.devices;
    const size_t parts =
        devices.driver->parallelism(devices.state, ls_pool_threads(self->exec.pool));
    self->order = (ls_row_order){.rows = {.count = rows},
                                 .batch_size = ls_min(ROWS_PER_PART * parts, self->window_rows)};
    const ls_program program = {.graph = self->network.graph,
                                .outputs = self->network.outputs,
                                .output_count = self->network.output_count,
                                .weights = self->weights,
                                .serving = true};
    ls_loop_destroy(self->loop);
    self->window.rows = rows;
    return ls_loop_create(&self->exec, program,
                          (ls_loop_ends){.examples = &self->window, .order = &self->order},
                          &self->loop, err);
}

static size_t rows_within(size_t bytes, size_t row_bytes, size_t most, size_t multiple)
{
    const size_t rows = ls_min(ls_max(bytes / row_bytes, FEWEST_ROWS), most);
    return rows > multiple ? rows / multiple * multiple : rows;
}

/* The sizes depend on neither threads nor devices, as all workers must cut the same windows. */
static ls_status build(plan *self, const ls_plan_request *how, const ls_examples *layout,
                       ls_error *err)
{
    self->owns_graph = !how->network;
    if (how->network)
        self->network = *how->network;
    else
        LS_TRY(ls_network_build(how->scorer.spec, how->mode, &self->window, &self->network, err));
    for (size_t i = 0; i < self->network.output_count; i++)
        self->output_bytes += self->network.outputs[i]->columns * sizeof(float);
    const size_t row_bytes = layout->record_size + self->output_bytes;
    const size_t most =
        ls_min(ls_max(STORED_GRAPH_BYTES / (self->network.row_bytes + 1), FEWEST_STORED_ROWS),
               WINDOW_ROWS);
    self->block_rows = rows_within(BLOCK_BYTES, row_bytes, ls_min(most, BLOCK_ROWS), ROW_MULTIPLE);
    self->window_rows = rows_within(WINDOW_BYTES, row_bytes, most, ROWS_PER_PART);
    self->weights = how->scorer.weights;
    self->exec = *how->scorer.exec;
    if (!how->scorer.cache) return LS_OK;
    self->has_one_thread = true;
    self->window_rows = self->block_rows;
    LS_TRY(ls_exec_context_start(&self->exec, 1, err));
    return make_loop(self, self->window_rows, err);
}

ls_status ls_scoring_plan_fit(const ls_plan_request *how, const ls_examples *layout, plan **slot,
                              ls_error *err)
{
    if (!*slot) *slot = take_idle(how);
    plan *before = *slot;
    if (before && fits(before, layout)) return LS_OK;
    plan *self = calloc(1, sizeof *self);
    if (!self) return ls_fail_memory(err);
    ls_status status = lay_out(self, how, layout, before, err);
    if (status == LS_OK) status = build(self, how, layout, err);
    if (status != LS_OK) self->reusable = false;
    if (before && self->reusable) before->reusable = false; /* the new one takes its place */
    ls_scoring_plan_give_back(how, before);
    *slot = self;
    return status;
}

static bool move_window(plan *self, ls_row_window rows)
{
    const ls_examples *layout = rows.layout;
    size_t padded_size = 0;
    for (size_t i = 0; i < layout->feed_count; i++)
        if (self->window.widths[i] != layout->widths[i])
            padded_size += rows.rows * self->window.widths[i] * sizeof(float);
    if (!ls_buffer_reserve(&self->padded, padded_size)) return false;
    char *to = self->padded.data;
    self->order.rows.count = rows.rows;
    for (size_t i = 0; i < layout->feed_count; i++) {
        ls_feed *feed = &self->window.feeds[i];
        const char *from = rows.records + layout->offsets[i];
        *feed = (ls_feed){from, layout->record_size, layout->feeds[i].byte_scale};
        const size_t given = layout->widths[i] * sizeof(float),
                     wanted = self->window.widths[i] * sizeof(float);
        if (given == wanted) continue;
        *feed = (ls_feed){.data = to, .stride = wanted};
        /* Bytes of all ones make the id -1, and zeros the weight 0. */
        const int filler =
            ls_transform_gives_ids(&self->network.spec->features.transforms[i]) ? 0xff : 0;
        for (size_t row = 0; row < rows.rows; row++, to += wanted) {
            memcpy(to, from + row * layout->record_size, given);
            memset(to + given, filler, wanted - given);
        }
    }
    return true;
}

static ls_status run(plan *self, ls_row_window rows, ls_drain *drain, void *context, ls_error *err)
{
    if (rows.rows > self->window.rows) LS_TRY(make_loop(self, rows.rows, err));
    if (!move_window(self, rows)) return ls_fail_memory(err);
    const uint64_t steps = ls_epoch_steps(&self->order);
    return ls_loop_run(self->loop, (ls_step_range){.end = steps, .horizon = steps}, drain, context,
                       err);
}

ls_status ls_scoring_plan_run(plan *self, ls_row_window rows, ls_drain *drain, void *context,
                              ls_error *err)
{
    const ls_status status = run(self, rows, drain, context, err);
    self->reusable &= status == LS_OK;
    return status;
}
