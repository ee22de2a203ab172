#include "distribute/runtime/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "data/encode/read_ahead.h"

struct ls_loop {
    ls_program program;
    ls_loop_ends ends;
    const ls_exec_context *exec;
    ls_executable *plan;
    ls_pool *pair; /* the host and the thread that leads the steps; NULL if they are one */

    ls_read_ahead *ahead; /* NULL unless the examples are on disk */

    /* A ring: step s has slot s mod `slots`. */
    size_t slots;
    ls_batch *batches;
    uint32_t *rows;

    /* The batches after the stretch, for a back end that gets them ready. NULL for any other. */
    ls_batch *expected;
    uint32_t *expected_rows;
    size_t expected_count;

    uint64_t drained, step, horizon;
    size_t stretch;  /* the steps now running, from `step` on */
    size_t finished; /* of those; fewer only if a peer failed */
    ls_error peer_failure;
    atomic_bool stretch_done;
    ls_drain *drain;
    void *drain_context;
    ls_error failure; /* the first */
    ls_loop_times times;
    double stretch_end, fill_start; /* the clock, when each last happened */
    ls_arena arena;
};

enum { MOST_SLOTS = 256 };

size_t ls_queue_slots(size_t batch_bytes)
{
    enum { BYTES = 8 << 20 };
    return ls_max(ls_min(BYTES / batch_bytes, MOST_SLOTS), 2);
}

static size_t count_slots(const ls_loop *loop)
{
    if (loop->ends.infeed) return loop->ends.infeed->slots;
    size_t values = loop->program.most_rows;
    for (size_t i = 0; i < loop->program.output_count; i++)
        values += ls_program_output_size(&loop->program, i);
    size_t slots = ls_queue_slots(values * sizeof(float));
    /* Whole loops, so that the end of the ring cuts none of the device's in two. */
    if (loop->plan->backend->expect) slots = ls_round_up(slots, 2 * loop->program.loop_steps);
    return loop->program.serving ? ls_min(slots, ls_epoch_steps(loop->ends.order)) : slots;
}

static ls_status make_ring(ls_loop *loop, ls_error *err)
{
    const ls_program *program = &loop->program;
    const size_t slots = loop->slots = count_slots(loop), count = program->output_count;
    loop->batches = LS_NEW(&loop->arena, ls_batch, slots);
    loop->rows = LS_NEW(&loop->arena, uint32_t, slots * program->most_rows);
    float **outputs = LS_NEW(&loop->arena, float *, slots *count);
    LS_TRY(ls_arena_check(&loop->arena, err));
    for (size_t i = 0; i < count; i++) {
        const size_t size = ls_program_output_size(program, i);
        float *values = LS_NEW(&loop->arena, float, slots *size);
        for (size_t slot = 0; values && slot < slots; slot++)
            outputs[slot * count + i] = values + slot * size;
    }
    for (size_t slot = 0; slot < slots; slot++)
        loop->batches[slot] = (ls_batch){.feeds = loop->ahead ? ls_read_ahead_feeds(loop->ahead)
                                                              : loop->ends.examples->feeds,
                                         .rows = loop->rows + slot * program->most_rows,
                                         .outputs = outputs + slot * count};
    for (size_t row = 0; loop->ends.infeed && row < slots * program->most_rows; row++)
        loop->rows[row] = (uint32_t)row;
    if (loop->plan->backend->expect) {
        loop->expected = LS_NEW(&loop->arena, ls_batch, program->loop_steps);
        loop->expected_rows =
            LS_NEW(&loop->arena, uint32_t, program->loop_steps * program->most_rows);
    }
    return ls_arena_check(&loop->arena, err);
}

static ls_range own_rows(const ls_program *program)
{
    return ls_coord_rows(ls_program_coord(program), program->batch_size, program->most_rows);
}

/* How many steps a device that runs whole loops has room for. */
static size_t steps_at_once(const ls_exec_context *exec, const ls_program *program)
{
    enum { SCORING = 16, TIMED = 64, MOST_STEPS = 10000, MOST_ROWS = 1 << 22 };
    const ls_pace *pace = &exec->placement->pace;
    if (program->serving) return program->most_rows < program->batch_size ? 1 : SCORING;
    return ls_min(pace->seconds > 0 ? TIMED : ls_min(pace->steps, MOST_STEPS),
                  ls_ceil_div(MOST_ROWS, program->most_rows));
}

ls_status ls_loop_create(const ls_exec_context *exec, ls_program program, ls_loop_ends ends,
                         ls_loop **out, ls_error *err)
{
    *out = NULL;
    ls_loop *loop = calloc(1, sizeof *loop);
    if (!loop) return ls_fail_memory(err);
    program.batch_size = ends.infeed ? ends.infeed->source.batch_size : ends.order->batch_size;
    program.most_rows =
        ends.infeed ? program.batch_size : ls_min(program.batch_size, ends.order->rows.count);
    program.loop_steps = steps_at_once(exec, &program);
    loop->program = program;
    loop->ends = ends;
    loop->exec = exec;
    ls_status status = ls_exec_context_plan(exec, program, &loop->plan, err);
    if (status == LS_OK && !ends.examples->records)
        status =
            ls_read_ahead_create(ends.examples, ends.order, own_rows(&program), &loop->ahead, err);
    if (status == LS_OK) status = make_ring(loop, err);
    if (status == LS_OK && (ends.infeed || loop->ahead || ends.slow_drain))
        status = ls_pool_create(2, &loop->pair, err);
    if (loop->pair && exec->devices.driver->has_own_threads) ls_pool_disable_spinning(loop->pair);
    if (status == LS_OK)
        *out = loop;
    else
        ls_loop_destroy(loop);
    return status;
}

void ls_loop_destroy(ls_loop *loop)
{
    if (!loop) return;
    ls_pool_destroy(loop->pair);
    ls_read_ahead_destroy(loop->ahead);
    ls_executable_destroy(loop->plan);
    ls_arena_release(&loop->arena);
    free(loop);
}

static size_t choose_rows(const ls_loop *loop, uint64_t step, uint32_t *rows)
{
    if (loop->ends.infeed) return ls_infeed_rows(loop->ends.infeed, step);
    step -= loop->ends.first_step;
    return loop->ahead ? ls_read_ahead_rows(loop->ahead, step, rows)
                       : ls_rows_of_step(loop->ends.order, step, own_rows(&loop->program), rows);
}

static void prepare_batches(void *context, ls_range steps)
{
    const ls_loop *loop = context;
    for (size_t i = steps.first; i < steps.first + steps.count; i++) {
        const uint64_t step = loop->step + i;
        const size_t slot = step % loop->slots;
        loop->batches[slot].step = step;
        loop->batches[slot].row_count =
            choose_rows(loop, step, loop->rows + slot * loop->program.most_rows);
    }
}

/* Outside the ring, whose other slots the host may be draining. */
static void expect_batches(const ls_loop *loop)
{
    for (size_t i = 0; i < loop->expected_count; i++) {
        const uint64_t step = loop->step + loop->stretch + i;
        const size_t most = loop->program.most_rows;
        uint32_t *rows = loop->ends.infeed ? loop->rows + step % loop->slots * most
                                           : loop->expected_rows + i * most;
        loop->expected[i] = (ls_batch){.feeds = loop->batches->feeds,
                                       .rows = rows,
                                       .row_count = choose_rows(loop, step, rows),
                                       .step = step};
    }
    loop->plan->backend->expect(loop->plan, loop->expected, loop->expected_count);
}

static void run_stretch(ls_loop *loop)
{
    const double start = ls_now();
    ls_pool_share(loop->exec->pool, loop->stretch, prepare_batches, loop);
    if (loop->expected) expect_batches(loop);
    const double prepared = ls_now();
    loop->peer_failure.status = loop->plan->backend->run(
        loop->plan, LS_WHOLE_STEP, &loop->batches[loop->step % loop->slots], loop->stretch,
        &loop->finished, &loop->peer_failure);
    loop->stretch_end = ls_now();
    loop->times.input_wait += prepared - start;
    loop->times.compute += loop->stretch_end - prepared;
    atomic_store(&loop->stretch_done, true);
}

static void empty_outfeed(ls_loop *loop)
{
    if (!loop->drain) loop->drained = loop->step;
    for (; loop->drained < loop->step; loop->drained++) {
        const bool sound = loop->failure.status == LS_OK;
        const ls_status status =
            loop->drain(loop->drain_context, &loop->batches[loop->drained % loop->slots],
                        sound ? &loop->failure : NULL);
        if (sound) loop->failure.status = status;
    }
}

/* The host works ahead only while the steps run, so it holds them up by one batch at most. */
static void serve(ls_loop *loop)
{
    empty_outfeed(loop);
    ls_infeed *infeed = loop->ends.infeed;
    loop->fill_start = ls_now();
    bool more = (infeed || loop->ahead) && loop->failure.status == LS_OK;
    while (more)
        more = (infeed ? ls_infeed_fill(infeed, loop->drained, loop->horizon)
                       : ls_read_ahead_work(loop->ahead, loop->horizon - loop->ends.first_step)) &&
               !atomic_load(&loop->stretch_done);
}

static void serve_or_run(void *loop, size_t thread)
{
    (thread == 0 ? serve : run_stretch)(loop);
}

/* The first step whose rows are not at hand. */
static uint64_t end_of_input(ls_loop *loop)
{
    if (!loop->ahead) return loop->ends.infeed ? loop->ends.infeed->ready : UINT64_MAX;
    size_t ready = 0;
    const double start = ls_now();
    loop->failure.status = ls_read_ahead_await(loop->ahead, loop->step - loop->ends.first_step,
                                               &ready, &loop->failure);
    loop->times.input_wait += ls_now() - start;
    return loop->step + ready;
}

static void take_turn(ls_loop *loop, uint64_t end)
{
    ls_infeed *infeed = loop->ends.infeed;
    /* Half of the ring is the host's, while it works beside the steps. */
    const size_t room = ls_min(loop->pair ? ls_max(loop->slots / 2, 1) : loop->slots,
                               loop->slots - loop->step % loop->slots);
    const uint64_t ready = end_of_input(loop);
    loop->stretch = ls_min(ls_min(ready, end) - loop->step, room);
    const uint64_t after = loop->step + loop->stretch, known = ls_min(ready, loop->horizon);
    loop->expected_count = known > after ? ls_min(known - after, loop->program.loop_steps) : 0;
    loop->finished = 0;
    atomic_store(&loop->stretch_done, loop->stretch == 0);
    if (loop->stretch == 0)
        serve(loop);
    else if (loop->pair)
        ls_pool_run(loop->pair, serve_or_run, loop);
    else
        run_stretch(loop);
    loop->step += loop->finished;
    if (!loop->pair) empty_outfeed(loop);
    if (loop->failure.status == LS_OK && loop->peer_failure.status != LS_OK)
        loop->failure = loop->peer_failure;
    if (infeed && loop->failure.status == LS_OK) ls_infeed_admit(infeed);
    if (infeed || loop->ahead)
        loop->times.input_wait += ls_now() - fmax(loop->stretch_end, loop->fill_start);
}

static bool is_starved(const ls_loop *loop)
{
    const ls_infeed *infeed = loop->ends.infeed;
    return infeed && infeed->closed && infeed->ready == loop->step;
}

ls_status ls_loop_run(ls_loop *loop, ls_step_range range, ls_drain *drain, void *context,
                      ls_error *err)
{
    const uint64_t end = range.end;
    if (range.first != loop->step && loop->ends.infeed)
        ls_infeed_restart(loop->ends.infeed, range.first);
    loop->drained = loop->step = range.first;
    loop->horizon = range.horizon;
    loop->drain = drain;
    loop->drain_context = context;
    loop->failure.status = LS_OK;
    while (loop->step < end && loop->failure.status == LS_OK && !is_starved(loop))
        take_turn(loop, end);
    empty_outfeed(loop);
    const bool short_of_input = loop->failure.status == LS_OK && loop->step < end;
    const ls_error *failure = short_of_input ? &loop->ends.infeed->failure : &loop->failure;
    return ls_error_pass(err, failure);
}

const ls_program *ls_loop_program(const ls_loop *loop)
{
    return &loop->program;
}

bool ls_loop_is_streamed(const ls_loop *loop)
{
    return loop->ends.infeed != NULL;
}

ls_loop_times ls_loop_times_of(const ls_loop *loop)
{
    return loop->times;
}

json_t *ls_loop_add_profile(const ls_loop *loop, json_t *report)
{
    if (!loop->program.profile || loop->times.compute == 0) return report;
    const double total = loop->times.compute * (double)ls_pool_threads(loop->exec->pool);
    return ls_json_put(report, "profile", ls_step_times_describe(loop->program.profile, total));
}

bool ls_loop_exhausted(const ls_loop *loop)
{
    return is_starved(loop) && loop->ends.infeed->failure.status == LS_OK;
}

uint64_t ls_outfeed_steps_taken(const ls_outfeed *outfeed)
{
    return outfeed ? outfeed->batch->step + 1 : 0;
}

size_t ls_outfeed_local_count(const ls_outfeed *outfeed)
{
    return outfeed ? outfeed->placement->replica_count : 0;
}

const float *ls_outfeed_values(const ls_outfeed *outfeed, const char *name, size_t index,
                               size_t *rows, size_t *columns)
{
    if (rows) *rows = 0;
    if (columns) *columns = 0;
    if (!name || index >= ls_outfeed_local_count(outfeed)) return NULL;
    const ls_replica_coord coord =
        ls_coord_of_replica(outfeed->placement, ls_placement_replica(outfeed->placement, index));
    for (size_t i = 0; i < outfeed->count; i++) {
        if (strcmp(outfeed->names[i], name) != 0) continue;
        const ls_tensor *tensor = outfeed->tensors[i];
        const ls_range own = tensor->rows == LS_BATCH ? ls_coord_rows(coord, outfeed->batch_size,
                                                                      outfeed->batch->row_count)
                                                      : (ls_range){0, tensor->rows};
        if (rows) *rows = own.count;
        if (columns) *columns = tensor->columns;
        return outfeed->batch->outputs[i] + own.first * tensor->columns;
    }
    return NULL;
}
