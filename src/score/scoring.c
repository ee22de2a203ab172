#include "score/scoring.h"

#include <float.h>
#include <pthread.h>

#include "base/checksum.h"

enum {
    ROWS_PER_THREAD = 256,  /* so few stay on the caller's, whatever they cost */
    ROWS_PER_REPORT = 4096, /* of progress */
    EXCHANGED_BYTES = 16 << 20
};

ls_status ls_scoring_threads_open(ls_scorer scorer, size_t rows, ls_scoring_threads *threads,
                                  ls_error *err)
{
    *threads = (ls_scoring_threads){.scorer = scorer,
                                    .exec = *scorer.exec,
                                    .shared = {.most = scorer.exec->placement->threads},
                                    .borrowed = scorer.exec->pool != NULL};
    threads->scorer.exec = &threads->exec;
    if (scorer.cache) return LS_OK;
    const size_t wanted = rows > 0 ? ls_ceil_div(rows, ROWS_PER_THREAD) : SIZE_MAX;
    const ls_status status =
        threads->borrowed ? LS_OK : ls_exec_context_start(&threads->exec, wanted, err);
    threads->shared.pool = threads->exec.pool;
    return status;
}

void ls_scoring_threads_release(ls_scoring_threads *threads)
{
    if (!threads->borrowed) ls_pool_destroy(threads->shared.pool);
}

static ls_scoring_plan **plan_at(const ls_scoring *self, size_t index)
{
    return (ls_scoring_plan **)self->plans.data + index;
}

static bool is_side_by_side(const ls_scoring *self)
{
    return self->request.scorer.cache != NULL;
}

void ls_scoring_release(ls_scoring *scoring)
{
    for (size_t i = scoring->plans.size / sizeof(ls_scoring_plan *); i-- > 0;)
        ls_scoring_plan_give_back(&scoring->request, *plan_at(scoring, i));
    for (size_t i = 0; i < scoring->texts.size / sizeof(ls_buffer); i++)
        ls_buffer_release((ls_buffer *)scoring->texts.data + i);
    for (size_t i = 0; i < LS_COUNT(scoring->outputs); i++)
        ls_buffer_release(&scoring->outputs[i]);
    ls_buffer_release(&scoring->plans);
    ls_buffer_release(&scoring->texts);
}

/* With zeros. */
static bool grow_to(ls_buffer *buffer, size_t size)
{
    return size <= buffer->size || ls_buffer_fill(buffer, 0, size - buffer->size);
}

/* A thread must get several times the work that it takes to start, so that the time of a call never
 * leaps as its rows grow. The costs are in multiplications. */
ls_status ls_scoring_start_threads(ls_scoring *scoring, size_t rows, ls_error *err)
{
    enum { COST_OF_A_FEED = 1000, COST_OF_A_THREAD = 10000000 };
    if (rows <= ROWS_PER_THREAD || scoring->shared->pool) return LS_OK;
    const ls_scorer *scorer = &scoring->request.scorer;
    size_t cost = COST_OF_A_FEED * scorer->spec->features.transform_count;
    for (size_t i = 0; i < scorer->weights->count; i++) {
        const ls_variable_spec *variable = scorer->weights->variables[i].variable;
        if (variable->kind != LS_VARIABLE_TABLE) cost += variable->rows * variable->columns;
    }
    const size_t each = ls_max(COST_OF_A_THREAD / cost, 1);
    return ls_shared_pool_start(scoring->shared,
                                ls_min(ls_ceil_div(rows, ROWS_PER_THREAD), rows / each), err);
}

ls_status ls_scoring_prepare(ls_scoring *scoring, const ls_examples *examples, ls_error *err)
{
    LS_TRY(ls_scoring_start_threads(scoring, examples->rows, err));
    scoring->thread_count = ls_threads_of(scoring->shared->pool);
    scoring->block_rows = SIZE_MAX;
    scoring->window = (ls_range){0};
    for (size_t i = 0; i < (is_side_by_side(scoring) ? scoring->thread_count : 1); i++) {
        if (!grow_to(&scoring->plans, (i + 1) * sizeof(ls_scoring_plan *)))
            return ls_fail_memory(err);
        LS_TRY(ls_scoring_plan_fit(&scoring->request, examples, plan_at(scoring, i), err));
        scoring->block_rows = ls_min(scoring->block_rows, (*plan_at(scoring, i))->block_rows);
        scoring->thread_count =
            ls_min(scoring->thread_count, ls_ceil_div(examples->rows, scoring->block_rows));
    }
    scoring->network = &(*plan_at(scoring, 0))->network;
    return LS_OK;
}

typedef struct run {
    ls_scoring *scoring;
    ls_row_source source;
    size_t first_row;
    ls_score_taker taker;
    ls_range own; /* this worker's rows of the window */
} run;

/* Only the caller's thread tells, so the counts never fall. */
static ls_status tell_progress(ls_scoring *self, uint64_t at_least, ls_error *err)
{
    const uint64_t done = self->done;
    if (done < ROWS_PER_REPORT || done < self->told + at_least) return LS_OK;
    self->told = done;
    return ls_tell_progress(self->request.scorer.progress, LS_STAGE_SCORING, done, self->total,
                            err);
}

/* Work on rows that the threads share, block by block. */

typedef ls_status block_work(const run *in, ls_scored *block, ls_error *err);

typedef struct pass {
    const run *run;
    block_work *work;
    ls_range rows;
    ls_buffer *texts;  /* a ring of two rounds, or NULL */
    size_t round_size; /* in blocks */
    ls_range unwritten;
    atomic_size_t next, end; /* a failure moves the end to its own block */
    pthread_mutex_t lock;
    ls_error failure;
} pass;

static ls_buffer *text_of(const pass *all, size_t block)
{
    return all->texts ? &all->texts[block % (2 * all->round_size)] : NULL;
}

static ls_status emit(pass *all, ls_error *err)
{
    const ls_score_taker *taker = &all->run->taker;
    for (ls_range *left = &all->unwritten; left->count > 0; left->count--)
        LS_TRY(taker->emit(taker->context, text_of(all, left->first++), err));
    return LS_OK;
}

static void fail_at(pass *all, size_t block, const ls_error *why)
{
    (void)pthread_mutex_lock(&all->lock);
    if (block < all->end || all->failure.status == LS_OK) {
        all->end = block;
        all->failure = *why;
    }
    (void)pthread_mutex_unlock(&all->lock);
}

/* The caller first writes the last round's text, while the others begin. */
static void take_blocks(void *context, size_t thread)
{
    pass *all = context;
    const ls_scoring *scoring = all->run->scoring;
    ls_error why;
    if (thread == 0 && emit(all, &why) != LS_OK) fail_at(all, 0, &why);
    for (size_t index = 0; thread < scoring->thread_count && (index = all->next++) < all->end;) {
        const size_t first = index * scoring->block_rows;
        ls_scored block = {
            .rows = {all->rows.first + first, ls_min(scoring->block_rows, all->rows.count - first)},
            .network = scoring->network,
            .thread = thread,
            .text = text_of(all, index)};
        if (block.text) block.text->size = 0;
        if (all->work(all->run, &block, &why) != LS_OK) fail_at(all, index, &why);
    }
}

static size_t blocks_per_round(const ls_scoring *self)
{
    enum { MOST = 64, OUTPUT_BYTES = 1 << 20, PER_THREAD = 4 };
    const size_t fitting = OUTPUT_BYTES / (self->block_rows * (*plan_at(self, 0))->output_bytes);
    return ls_max(ls_min(fitting, MOST), PER_THREAD * self->thread_count);
}

static ls_status for_each_block(const run *in, ls_range rows, block_work *work, bool emits,
                                ls_error *err)
{
    ls_scoring *scoring = in->scoring;
    const size_t count = ls_ceil_div(rows.count, scoring->block_rows);
    pass all = {.run = in,
                .work = work,
                .rows = rows,
                .round_size = emits ? blocks_per_round(scoring) : count,
                .lock = PTHREAD_MUTEX_INITIALIZER};
    if (emits && !grow_to(&scoring->texts, 2 * all.round_size * sizeof(ls_buffer)))
        return ls_fail_memory(err);
    if (emits) all.texts = scoring->texts.data;
    for (size_t first = 0; first < count; first += all.round_size) {
        const ls_range round = {first, ls_min(all.round_size, count - first)};
        all.next = round.first;
        all.end = round.first + round.count;
        if (scoring->thread_count > 1)
            ls_pool_run(scoring->shared->pool, take_blocks, &all);
        else
            take_blocks(&all, 0);
        LS_TRY(ls_error_pass(err, &all.failure));
        if (emits) all.unwritten = round;
    }
    return emit(&all, err);
}

static ls_status check_finite(const run *in, const ls_scored *block, ls_error *err)
{
    const size_t width = block->network->outputs[LS_LOGITS]->columns;
    const float *logits = block->outputs[LS_LOGITS];
    for (size_t i = 0; i < block->rows.count * width; i++)
        if (!(fabsf(logits[i]) <= FLT_MAX))
            return ls_fail(err, LS_DIVERGED,
                           "the model's output for row %zu (from 0) is not finite, as its numbers "
                           "or the weights are too large",
                           in->source.first_row + block->rows.first + i / width);
    return LS_OK;
}

static ls_status hand_over(const run *in, ls_scored *block, ls_error *err)
{
    if (!in->scoring->request.network) LS_TRY(check_finite(in, block, err));
    block->rows.first -= in->first_row;
    return in->taker.take(in->taker.context, block, err);
}

/* Plans side by side: one thread encodes a block, scores it and hands it over. */

typedef struct delivery {
    const run *run;
    ls_scored *block;
} delivery;

static ls_status deliver(void *context, const ls_batch *batch, ls_error *err)
{
    const delivery *to = context;
    for (size_t i = 0; i < to->block->network->output_count; i++)
        to->block->outputs[i] = batch->outputs[i];
    return hand_over(to->run, to->block, err);
}

static ls_status score_block(const run *in, ls_scored *block, ls_error *err)
{
    const ls_row_source *source = &in->source;
    ls_scoring_plan *plan = *plan_at(in->scoring, block->thread);
    ls_row_window rows = {.layout = source->examples, .rows = block->rows.count};
    if (!source->fill) {
        LS_TRY(ls_examples_read(source->examples, block->rows, &plan->room, &rows.records, err));
    } else {
        plan->room.size = 0;
        if (!ls_buffer_reserve(&plan->room, rows.rows * source->examples->record_size))
            return ls_fail_memory(err);
        rows.records = plan->room.data;
        LS_TRY(source->fill(source->context, block->rows, plan->room.data, err));
    }
    LS_TRY(ls_scoring_plan_run(plan, rows, deliver, &(delivery){in, block}, err));
    in->scoring->done += rows.rows;
    return block->thread == 0 ? tell_progress(in->scoring, ROWS_PER_REPORT, err) : LS_OK;
}

/* One plan for all: the threads fill a window, the plan scores it, and they hand it over. */

static float *output_at(const ls_scoring *self, size_t output, size_t row)
{
    return (float *)self->outputs[output].data +
           (row - self->window.first) * self->network->outputs[output]->columns;
}

static size_t output_size(const ls_scoring *self, size_t output, size_t rows)
{
    return rows * self->network->outputs[output]->columns * sizeof(float);
}

static ls_range share_of(const ls_scoring *self, size_t worker)
{
    const ls_range share =
        ls_share(self->window.count, self->request.scorer.exec->placement->worker_count, worker);
    return (ls_range){self->window.first + share.first, share.count};
}

static ls_status fill_block(const run *in, ls_scored *block, ls_error *err)
{
    char *records = (*plan_at(in->scoring, 0))->room.data;
    records += (block->rows.first - in->own.first) * in->source.examples->record_size;
    return in->source.fill(in->source.context, block->rows, records, err);
}

typedef struct keeping {
    ls_scoring *scoring;
    size_t row;
} keeping;

static ls_status keep_outputs(void *context, const ls_batch *batch, ls_error *err)
{
    keeping *to = context;
    for (size_t i = 0; i < to->scoring->network->output_count; i++)
        memcpy(output_at(to->scoring, i, to->row), batch->outputs[i],
               output_size(to->scoring, i, batch->row_count));
    to->row += batch->row_count;
    to->scoring->done += batch->row_count;
    return tell_progress(to->scoring, ROWS_PER_REPORT, err);
}

static ls_status score_own_rows(const run *in, ls_error *err)
{
    const ls_examples *examples = in->source.examples;
    ls_scoring_plan *plan = *plan_at(in->scoring, 0);
    ls_row_window rows = {.layout = examples, .rows = in->own.count};
    if (!in->source.fill) {
        LS_TRY(ls_examples_read(examples, in->own, &plan->room, &rows.records, err));
    } else {
        if (!grow_to(&plan->room, rows.rows * examples->record_size)) return ls_fail_memory(err);
        rows.records = plan->room.data;
        LS_TRY(for_each_block(in, in->own, fill_block, false, err));
    }
    return ls_scoring_plan_run(plan, rows, keep_outputs, &(keeping){in->scoring, in->own.first},
                               err);
}

static ls_status exchange_outputs(const run *in, ls_comm *comm, ls_error *err)
{
    const ls_scoring *self = in->scoring;
    const size_t count = self->network->output_count;
    ls_writer message = {0};
    for (size_t i = 0; i < count; i++)
        ls_write_bytes(&message, output_at(self, i, in->own.first),
                       output_size(self, i, in->own.count));
    const size_t most = share_of(self, 0).count * (*plan_at(self, 0))->output_bytes;
    ls_rank_messages received;
    ls_status status = ls_comm_all_gather_bytes(comm, &message, most, &received, err);
    for (size_t worker = 0; status == LS_OK && worker < received.count; worker++) {
        const ls_range theirs = share_of(self, worker);
        ls_reader reader = ls_reader_of(&received.by_rank[worker]);
        for (size_t i = 0; i < count; i++) {
            const size_t size = output_size(self, i, theirs.count);
            const void *values = ls_read_bytes(&reader, size, 1);
            if (values) memcpy(output_at(self, i, theirs.first), values, size);
        }
        status = ls_reader_finish(&reader, ls_comm_name(comm, worker), err);
    }
    ls_rank_messages_release(&received);
    return status;
}

static ls_status score_next_window(run *in, ls_error *err)
{
    ls_scoring *self = in->scoring;
    const ls_exec_context *exec = self->request.scorer.exec;
    const ls_scoring_plan *plan = *plan_at(self, 0);
    const size_t first = self->window.first + self->window.count,
                 most = ls_min(plan->window_rows * exec->placement->worker_count,
                               ls_max(plan->window_rows, EXCHANGED_BYTES / plan->output_bytes));
    self->window = (ls_range){first, ls_min(most, in->source.examples->rows - first)};
    for (size_t i = 0; i < self->network->output_count; i++)
        if (!ls_buffer_reserve(&self->outputs[i], output_size(self, i, self->window.count)))
            return ls_fail_memory(err);
    in->own = share_of(self, exec->placement->worker);
    if (in->own.count > 0) LS_TRY(score_own_rows(in, err));
    self->done += self->window.count - in->own.count;
    return exec->comm ? exchange_outputs(in, exec->comm, err) : LS_OK;
}

static ls_status hand_block_over(const run *in, ls_scored *block, ls_error *err)
{
    for (size_t i = 0; i < block->network->output_count; i++)
        block->outputs[i] = output_at(in->scoring, i, block->rows.first);
    return hand_over(in, block, err);
}

static ls_status run_in_windows(run *in, ls_range rows, ls_error *err)
{
    const ls_range *window = &in->scoring->window;
    while (rows.count > 0) {
        if (rows.first == window->first + window->count) LS_TRY(score_next_window(in, err));
        const size_t count = ls_min(rows.count, window->first + window->count - rows.first);
        LS_TRY(for_each_block(in, (ls_range){rows.first, count}, hand_block_over,
                              in->taker.emit != NULL, err));
        rows = (ls_range){rows.first + count, rows.count - count};
    }
    return LS_OK;
}

ls_status ls_scoring_run(ls_scoring *scoring, ls_row_source source, ls_range rows,
                         ls_score_taker taker, ls_error *err)
{
    run in = {.scoring = scoring, .source = source, .first_row = rows.first, .taker = taker};
    LS_TRY(is_side_by_side(scoring)
               ? for_each_block(&in, rows, score_block, taker.emit != NULL, err)
               : run_in_windows(&in, rows, err));
    return tell_progress(scoring, 1, err);
}

typedef struct hashing {
    ls_checksum checksum;
    size_t record_size;
} hashing;

static void hash_records(void *context, const char *records, size_t count)
{
    hashing *in = context;
    ls_checksum_add(&in->checksum, records, count * in->record_size);
}

ls_status ls_scoring_agree(const ls_scoring *scoring, const ls_examples *examples, ls_error *err)
{
    ls_comm *comm = scoring->request.scorer.exec->comm;
    if (!comm) return LS_OK;
    hashing in = {.record_size = examples->record_size};
    ls_checksum_start(&in.checksum);
    LS_TRY(ls_examples_visit(examples, hash_records, &in, err));
    return ls_comm_agree(comm,
                         json_pack("{ss sI ss}", "the call",
                                   scoring->request.mode == LS_PREDICT ? "predict" : "evaluate",
                                   "the count of rows to score", (json_int_t)examples->rows,
                                   "the hash of the rows to score",
                                   ls_checksum_finish(&in.checksum).hex),
                         err);
}
