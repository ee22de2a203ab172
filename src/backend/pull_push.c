#include <stdlib.h>

#include "backend/param_store.h"
#include "base/os/thread.h"

typedef struct pull_push {
    ls_executable executable, *plan;
    ls_program program;
    ls_param_store *store;
    ls_pool *pool;
    ls_pool *pair; /* the caller and a prefetch thread, which calls the store meanwhile; or NULL */
    bool writes;
    ls_pulled_vars sets[3], *last, *now, *next; /* by step */
    ls_id_set *distinct;                        /* by thread */
    ls_arena arena;
} pull_push;

typedef struct collecting {
    const pull_push *owner;
    const ls_pulled_vars *pulled_vars;
    const ls_batch *batch;
    ls_range rows;
} collecting;

static void collect_ids(void *context, size_t thread)
{
    const collecting *job = context;
    const ls_range share =
        ls_share(job->pulled_vars->count, ls_pool_threads(job->owner->pool), thread);
    for (size_t i = share.first; i < share.first + share.count; i++)
        if (job->pulled_vars->list[i].gathered)
            ls_gathered_rows_collect(job->pulled_vars->list[i].gathered, job->batch, job->rows,
                                     job->owner->distinct[thread]);
}

static void prepare(const pull_push *self, ls_pulled_vars *pulled_vars, const ls_batch *batch,
                    bool first)
{
    const ls_range own =
        ls_coord_rows(ls_program_coord(&self->program), self->program.batch_size, batch->row_count);
    ls_pool_run(
        self->pool, collect_ids,
        &(collecting){.owner = self, .pulled_vars = pulled_vars, .batch = batch, .rows = own});
    pulled_vars->tables_only = !first && !self->writes;
}

static ls_status pull(const pull_push *self, const ls_batch *batch, bool first, ls_error *err)
{
    prepare(self, self->now, batch, first);
    LS_TRY(self->store->calls->request(self->store, self->now, err));
    return self->store->calls->receive(self->store, self->now, err);
}

static ls_status compute(const pull_push *self, ls_step_mode mode, ls_batch batch, ls_error *err)
{
    size_t done = 0;
    batch.pulled_vars = self->now;
    return self->plan->backend->run(self->plan, mode, &batch, 1, &done, err);
}

/* A step, with the push of the one before it and the request for the one after. */
typedef struct overlap {
    const pull_push *owner;
    ls_step_mode mode;
    const ls_batch *batch, *to_push; /* the second may be NULL */
    bool requests_next;
    ls_error outcomes[2]; /* by thread */
} overlap;

static ls_status carry(const overlap *job, ls_error *err)
{
    const pull_push *self = job->owner;
    ls_param_store *store = self->store;
    if (job->to_push) LS_TRY(store->calls->push(store, self->last, job->to_push, err));
    return job->requests_next ? store->calls->request(store, self->next, err) : LS_OK;
}

static void compute_or_carry(void *context, size_t thread)
{
    overlap *job = context;
    ls_error *outcome = &job->outcomes[thread];
    outcome->status =
        thread == 0 ? compute(job->owner, job->mode, *job->batch, outcome) : carry(job, outcome);
}

static void set_prefetcher_up(void *unused, size_t thread)
{
    (void)unused;
    if (thread == 1) ls_thread_stop_preempting();
}

static ls_status start_prefetcher(pull_push *self, ls_error *err)
{
    LS_TRY(ls_pool_create(2, &self->pair, err));
    ls_pool_disable_spinning(self->pair);
    ls_pool_run(self->pair, set_prefetcher_up, NULL);
    return LS_OK;
}

static ls_status compute_beside_prefetcher(pull_push *self, overlap *job, ls_error *err)
{
    if (!job->to_push && !job->requests_next) return compute(self, job->mode, *job->batch, err);
    if (!self->pair) LS_TRY(start_prefetcher(self, err));
    ls_pool_run(self->pair, compute_or_carry, job);
    LS_TRY(ls_error_pass(err, &job->outcomes[0]));
    return ls_error_pass(err, &job->outcomes[1]);
}

static ls_status take_step(pull_push *self, ls_step_mode mode, const ls_batch *batches,
                           size_t index, size_t count, ls_error *err)
{
    ls_param_store *store = self->store;
    const ls_batch *batch = &batches[index];
    if (mode != LS_WRITES && (index == 0 || !store->holds_all))
        LS_TRY(pull(self, batch, index == 0, err));
    const bool pushes = store->holds_all && self->writes && mode != LS_BEFORE_WRITES,
               ahead = store->holds_all && index + 1 < count;
    if (ahead) prepare(self, self->next, batch + 1, false);
    overlap job = {.owner = self,
                   .mode = mode,
                   .batch = batch,
                   .to_push = pushes && index > 0 ? batch - 1 : NULL,
                   .requests_next = ahead};
    LS_TRY(compute_beside_prefetcher(self, &job, err));
    if (!ahead) return pushes ? store->calls->push(store, self->now, batch, err) : LS_OK;
    ls_pulled_vars *spare = self->last;
    self->last = self->now;
    self->now = self->next;
    self->next = spare;
    /* Before the next push, or a large one and a large reply could each wait for the other. */
    return store->calls->receive(store, self->now, err);
}

/* A step counts as done before its push has gone. If that fails, so does every later call on the
 * parameter store, and nothing is saved from the count. */
static ls_status run(ls_executable *executable, ls_step_mode mode, const ls_batch *batches,
                     size_t count, size_t *done, ls_error *err)
{
    pull_push *self = (pull_push *)executable;
    for (*done = 0; *done < count; ++*done)
        LS_TRY(take_step(self, mode, batches, *done, count, err));
    return self->writes && mode != LS_BEFORE_WRITES ? ls_weights_settle(self->program.weights, err)
                                                    : LS_OK;
}

static ls_status read_stored(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err)
{
    ls_executable *plan = ((pull_push *)self)->plan;
    return plan->backend->read_stored(plan, tensor, values, err);
}

static ls_status write_stored(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err)
{
    ls_executable *plan = ((pull_push *)self)->plan;
    return plan->backend->write_stored(plan, tensor, values, err);
}

static void destroy(ls_executable *executable)
{
    pull_push *self = (pull_push *)executable;
    ls_pool_destroy(self->pair);
    ls_executable_destroy(self->plan);
    ls_arena_release(&self->arena);
    free(self);
}

static void make_pulled_vars(pull_push *self, const ls_tensor *const *inputs,
                             ls_pulled_vars *pulled_vars)
{
    const ls_program *program = &self->program;
    const ls_graph *graph = program->graph;
    ls_arena *arena = &self->arena;
    const ls_range rows =
        ls_coord_rows(ls_program_coord(program), program->batch_size, program->most_rows);
    *pulled_vars =
        (ls_pulled_vars){.list = LS_NEW(arena, ls_pulled_var, ls_graph_variable_count(graph)),
                         .by_tensor = LS_NEW(arena, ls_pulled_var *, ls_graph_size(graph)),
                         .serving = program->serving,
                         .collective = program->comm != NULL};
    for (size_t i = 0; !arena->failed && i < ls_graph_variable_count(graph); i++) {
        const ls_variable_spec *variable = ls_graph_variable_at(graph, i);
        ls_pulled_var pulled = {.buffer = ls_weights_find(program->weights, variable->name),
                                .written = variable->writer && self->store->holds_all};
        self->writes |= variable->writer != NULL;
        if (!pulled.buffer->store) continue;
        if (variable->kind == LS_VARIABLE_TABLE)
            pulled.gathered = ls_gathered_rows_create(pulled.buffer, variable->tensor, inputs, rows,
                                                      pulled.written, arena);
        else if (pulled.written)
            pulled.write = LS_NEW(arena, float, variable->rows * variable->columns);
        pulled_vars->list[pulled_vars->count] = pulled;
        pulled_vars->by_tensor[variable->tensor->number] = &pulled_vars->list[pulled_vars->count++];
    }
}

static void make_scratch(pull_push *self)
{
    size_t most = 0;
    for (size_t i = 0; i < self->now->count; i++)
        if (self->now->list[i].gathered) most = ls_max(most, self->now->list[i].gathered->most);
    self->arena.for_threads = true;
    self->distinct = LS_NEW(&self->arena, ls_id_set, ls_pool_threads(self->pool));
    for (size_t i = 0; self->distinct && i < ls_pool_threads(self->pool); i++)
        self->distinct[i] = ls_id_set_create(most, &self->arena);
}

static ls_status build(pull_push *self, ls_error *err)
{
    const ls_tensor **inputs = ls_program_inputs(&self->program, &self->arena);
    for (size_t i = 0; inputs && i < (self->store->holds_all ? LS_COUNT(self->sets) : 1); i++)
        make_pulled_vars(self, inputs, &self->sets[i]);
    make_scratch(self);
    return ls_arena_check(&self->arena, err);
}

ls_status ls_pull_push_create(const ls_program *program, ls_executable *plan, ls_pool *pool,
                              ls_executable **out, ls_error *err)
{
    static const ls_backend backend = {
        .run = run, .read_stored = read_stored, .write_stored = write_stored, .destroy = destroy};
    *out = NULL;
    pull_push *self = calloc(1, sizeof *self);
    if (!self) {
        ls_executable_destroy(plan);
        return ls_fail_memory(err);
    }
    *self = (pull_push){.executable = {&backend},
                        .plan = plan,
                        .program = *program,
                        .store = program->weights->store,
                        .pool = pool,
                        .now = &self->sets[0],
                        .next = &self->sets[1],
                        .last = &self->sets[2]};
    return ls_executable_finish(&self->executable, build(self, err), out);
}
