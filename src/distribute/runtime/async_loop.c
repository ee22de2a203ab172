#include "distribute/runtime/loop.h"

#include <stdlib.h>

#include "base/os/clock.h"

/* A lease loses about half a step, as its first pull and last push overlap nothing. So it aims at
 * many steps, within a time that others can wait for. */
enum { STEPS_TO_AIM_AT = 32 };
static const double least_seconds = 0.1, most_seconds = 0.5;

/* A step's result is its count of rows, and then its outputs. */
struct ls_async_loop {
    ls_cluster_context *cluster_ctx;
    ls_loop *loop;
    ls_pace pace;
    double last_seconds; /* of this worker's last lease */
    ls_lease lease;

    size_t result_size;
    uint32_t *result; /* the one being drained */
    ls_batch batch;   /* points into it */
    ls_arena arena;
};

ls_status ls_async_loop_create(ls_cluster_context *cluster_ctx, ls_loop *loop, ls_async_loop **out,
                               ls_error *err)
{
    ls_async_loop *async = *out = calloc(1, sizeof *async);
    if (!async) return ls_fail_memory(err);
    *async = (ls_async_loop){
        .cluster_ctx = cluster_ctx, .loop = loop, .pace = cluster_ctx->placement->pace};
    if (async->pace.seconds > 0) async->pace.seconds = fmax(async->pace.seconds, least_seconds);
    const ls_program *program = ls_loop_program(loop);
    size_t values = 1;
    for (size_t i = 0; i < program->output_count; i++)
        values += ls_program_output_size(program, i);
    async->result_size = values * sizeof(float);
    void *result = ls_arena_alloc(&async->arena, 1, async->result_size);
    float **outputs = LS_NEW(&async->arena, float *, program->output_count);
    LS_TRY(ls_arena_check(&async->arena, err));
    for (size_t i = 0, at = 1; i < program->output_count;
         at += ls_program_output_size(program, i++))
        outputs[i] = (float *)result + at;
    async->result = result;
    async->batch.outputs = outputs;
    ls_shard_client_count_batches(cluster_ctx->shard_client);
    return LS_OK;
}

void ls_async_loop_destroy(ls_async_loop *async)
{
    if (!async) return;
    ls_buffer_release(&async->lease.results);
    ls_arena_release(&async->arena);
    free(async);
}

size_t ls_async_loop_result_size(const ls_async_loop *async)
{
    return async->result_size;
}

static ls_status keep_result(void *context, const ls_batch *batch, ls_error *err)
{
    ls_async_loop *async = context;
    const ls_program *program = ls_loop_program(async->loop);
    ls_buffer *results = &async->lease.results;
    if (!ls_buffer_reserve(results, async->result_size)) return ls_fail_memory(err);
    (void)ls_buffer_append(results, &(uint32_t){(uint32_t)batch->row_count}, sizeof(uint32_t));
    for (size_t i = 0; i < program->output_count; i++)
        (void)ls_buffer_append(results, batch->outputs[i],
                               ls_program_output_size(program, i) * sizeof(float));
    async->lease.done++;
    return LS_OK;
}

static void adjust_pace(ls_async_loop *async)
{
    const size_t done = async->lease.done;
    const double ideal = async->cluster_ctx->placement->pace.seconds;
    if (ideal == 0 || done == 0) return;
    const double aim = STEPS_TO_AIM_AT * async->last_seconds / (double)done;
    async->pace.seconds = fmax(ideal, fmin(fmax(aim, least_seconds), most_seconds));
    ls_pace_record(&async->pace, done, async->last_seconds);
}

static ls_status run_lease(ls_async_loop *async, ls_error *err)
{
    const ls_range steps = async->lease.steps;
    const uint64_t end = steps.first + steps.count;
    /* Rows on disk come in long runs, which the next lease will probably share. */
    const uint64_t horizon = ls_loop_is_streamed(async->loop) ? end : UINT64_MAX;
    const double start = ls_now();
    LS_TRY(ls_loop_run(async->loop,
                       (ls_step_range){.first = steps.first, .end = end, .horizon = horizon},
                       keep_result, async, err));
    async->last_seconds = ls_now() - start;
    adjust_pace(async);
    return LS_OK;
}

static ls_claim next_claim(const ls_async_loop *async)
{
    return (ls_claim){.steps = async->pace.steps,
                      .before = UINT64_MAX,
                      .patience = 0.25 + 3 * fmax(async->last_seconds, async->pace.seconds)};
}

static ls_status drain_result(ls_async_loop *async, uint64_t step, ls_drain *drain, void *context,
                              ls_error *err)
{
    async->batch.step = step;
    async->batch.row_count = *async->result;
    if (async->batch.row_count - 1 >= ls_loop_program(async->loop)->most_rows)
        return ls_fail_malformed(err, "a worker");
    return drain ? drain(context, &async->batch, err) : LS_OK;
}

ls_status ls_async_loop_run_chief(ls_async_loop *async, ls_step_range range, ls_drain *drain,
                                  void *context, ls_error *err)
{
    ls_coordinator *coordinator = async->cluster_ctx->coordinator;
    ls_shard_client *shard_client = async->cluster_ctx->shard_client;
    const double deadline = ls_now() + range.seconds;
    ls_coordinator_offer(coordinator, range.first, range.stop);
    for (uint64_t step = range.first;
         step < ls_min(range.end, ls_coordinator_state_of(coordinator).end);) {
        if (ls_coordinator_read(coordinator, async->result)) {
            LS_TRY(drain_result(async, step++, drain, context, err));
            continue;
        }
        if (range.seconds > 0 && step > range.first && ls_now() > deadline) break;
        LS_TRY(ls_shard_client_check(shard_client, err));
        async->lease.steps = ls_coordinator_grant(coordinator, next_claim(async));
        if (async->lease.steps.count == 0) continue;
        LS_TRY(run_lease(async, err));
        ls_coordinator_return(coordinator, &async->lease);
    }
    return LS_OK;
}

ls_status ls_async_loop_run_worker(ls_async_loop *async, const atomic_bool *stopping, ls_error *err)
{
    for (;;) {
        ls_claim claim = next_claim(async);
        if (stopping && *stopping) claim.steps = 0;
        LS_TRY(ls_async_worker_renew_lease(&async->cluster_ctx->async_worker, &async->lease, claim,
                                           stopping, err));
        if (async->lease.steps.count == 0) return LS_OK;
        LS_TRY(run_lease(async, err));
    }
}
