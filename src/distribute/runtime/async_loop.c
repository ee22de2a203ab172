#include "distribute/runtime/async_loop.h"

#include <stdlib.h>

#include "base/os/clock.h"

/* An errand loses about half a step, as its first pull and last push overlap nothing. So it aims at
 * many steps, within a time that others can wait for. */
enum { STEPS_TO_AIM_AT = 32 };
static const double least_seconds = 0.1, most_seconds = 0.5;

/* A step's result is its count of rows, and then its outputs. */
struct ls_shared_loop {
    ls_presence *presence;
    ls_loop *loop;
    ls_pace pace;
    double last_seconds; /* of this worker's last errand */
    ls_errand errand;

    size_t result_size;
    uint32_t *result; /* the one being drained */
    ls_batch batch;   /* points into it */
    ls_arena arena;
};

ls_status ls_shared_loop_create(ls_presence *presence, ls_loop *loop, ls_shared_loop **out,
                                ls_error *err)
{
    ls_shared_loop *shared = *out = calloc(1, sizeof *shared);
    if (!shared) return ls_fail_memory(err);
    *shared = (ls_shared_loop){presence, loop, presence->placement->pace};
    if (shared->pace.seconds > 0) shared->pace.seconds = fmax(shared->pace.seconds, least_seconds);
    const ls_program *program = ls_loop_program(loop);
    size_t values = 1;
    for (size_t i = 0; i < program->output_count; i++)
        values += ls_program_output_size(program, i);
    shared->result_size = values * sizeof(float);
    void *result = ls_arena_alloc(&shared->arena, 1, shared->result_size);
    float **outputs = LS_NEW(&shared->arena, float *, program->output_count);
    LS_TRY(ls_arena_check(&shared->arena, err));
    for (size_t i = 0, at = 1; i < program->output_count;
         at += ls_program_output_size(program, i++))
        outputs[i] = (float *)result + at;
    shared->result = result;
    shared->batch.outputs = outputs;
    ls_holders_count_batches(presence->holders);
    return LS_OK;
}

void ls_shared_loop_destroy(ls_shared_loop *shared)
{
    if (!shared) return;
    ls_buffer_release(&shared->errand.results);
    ls_arena_release(&shared->arena);
    free(shared);
}

size_t ls_shared_loop_result_size(const ls_shared_loop *shared)
{
    return shared->result_size;
}

static ls_status keep_result(void *context, const ls_batch *batch, ls_error *err)
{
    ls_shared_loop *shared = context;
    const ls_program *program = ls_loop_program(shared->loop);
    ls_buffer *results = &shared->errand.results;
    if (!ls_buffer_reserve(results, shared->result_size)) return ls_fail_memory(err);
    (void)ls_buffer_append(results, &(uint32_t){(uint32_t)batch->row_count}, sizeof(uint32_t));
    for (size_t i = 0; i < program->output_count; i++)
        (void)ls_buffer_append(results, batch->outputs[i],
                               ls_program_output_size(program, i) * sizeof(float));
    shared->errand.done++;
    return LS_OK;
}

static void adjust_pace(ls_shared_loop *shared)
{
    const size_t done = shared->errand.done;
    const double wished = shared->presence->placement->pace.seconds;
    if (wished == 0 || done == 0) return;
    const double aim = STEPS_TO_AIM_AT * shared->last_seconds / (double)done;
    shared->pace.seconds = fmax(wished, fmin(fmax(aim, least_seconds), most_seconds));
    ls_pace_record(&shared->pace, done, shared->last_seconds);
}

static ls_status run_errand(ls_shared_loop *shared, ls_error *err)
{
    const ls_range steps = shared->errand.steps;
    const uint64_t end = steps.first + steps.count;
    /* Rows on disk come in long runs, which the next errand will probably share. */
    const uint64_t horizon = ls_loop_is_streamed(shared->loop) ? end : UINT64_MAX;
    const double start = ls_now();
    LS_TRY(
        ls_loop_run(shared->loop, (ls_span){steps.first, end, horizon}, keep_result, shared, err));
    shared->last_seconds = ls_now() - start;
    adjust_pace(shared);
    return LS_OK;
}

static ls_claim next_claim(const ls_shared_loop *shared)
{
    return (ls_claim){shared->pace.steps, UINT64_MAX,
                      0.25 + 3 * fmax(shared->last_seconds, shared->pace.seconds)};
}

static ls_status drain_result(ls_shared_loop *shared, uint64_t step, ls_drain *drain, void *context,
                              ls_error *err)
{
    shared->batch.step = step;
    shared->batch.row_count = *shared->result;
    if (shared->batch.row_count - 1 >= ls_loop_program(shared->loop)->most_rows)
        return ls_fail_malformed(err, "a worker");
    return drain ? drain(context, &shared->batch, err) : LS_OK;
}

ls_status ls_shared_loop_lead(ls_shared_loop *shared, ls_span span, ls_drain *drain, void *context,
                              ls_error *err)
{
    ls_dispatch *dispatch = shared->presence->dispatch;
    ls_holders *holders = shared->presence->holders;
    const double deadline = ls_now() + span.seconds;
    ls_dispatch_offer(dispatch, span.first, span.horizon);
    for (uint64_t step = span.first; step < ls_min(span.end, ls_dispatch_state_of(dispatch).end);) {
        if (ls_dispatch_read(dispatch, shared->result)) {
            LS_TRY(drain_result(shared, step++, drain, context, err));
            continue;
        }
        if (span.seconds > 0 && step > span.first && ls_now() > deadline) break;
        LS_TRY(ls_holders_check(holders, err));
        shared->errand.steps = ls_dispatch_lend(dispatch, next_claim(shared));
        if (shared->errand.steps.count == 0) continue;
        LS_TRY(run_errand(shared, err));
        ls_dispatch_return(dispatch, &shared->errand);
    }
    return LS_OK;
}

ls_status ls_shared_loop_follow(ls_shared_loop *shared, const atomic_bool *stopping, ls_error *err)
{
    for (;;) {
        ls_claim claim = next_claim(shared);
        if (stopping && *stopping) claim.steps = 0;
        LS_TRY(
            ls_follower_trade(&shared->presence->follower, &shared->errand, claim, stopping, err));
        if (shared->errand.steps.count == 0) return LS_OK;
        LS_TRY(run_errand(shared, err));
    }
}
