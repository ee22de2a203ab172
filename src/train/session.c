#include "train/session.h"

#include <stdlib.h>

#include "graph/describe.h"

/* What differs between the ways of sharing steps. Workers in step need only the first two. */
typedef struct ls_session_verbs {
    ls_status (*run)(const ls_session *session, ls_step_range range, ls_drain *drain, void *context,
                     ls_error *err);
    ls_standing (*standing)(const ls_session *session, uint64_t step);
    ls_status (*admit)(const ls_session *session, json_t *run, ls_error *err);
    uint64_t (*pause)(ls_coordinator *coordinator);
    json_t *(*take_warnings)(ls_coordinator *coordinator);
    json_t *(*count_steps)(ls_coordinator *coordinator);
} verbs;

static ls_status run_in_step(const ls_session *session, ls_step_range range, ls_drain *drain,
                             void *context, ls_error *err)
{
    return ls_loop_run(session->loop, range, drain, context, err);
}

static ls_standing standing_in_step(const ls_session *session, uint64_t step)
{
    (void)step;
    return (ls_standing){.at_rest = true, .exhausted = ls_loop_exhausted(session->loop)};
}

/* Within a loop, a step's pull overlaps the push of the one before it. */
static ls_status run_alone(const ls_session *session, ls_step_range range, ls_drain *drain,
                           void *context, ls_error *err)
{
    if (session->state->spec.job->placement.max_staleness.given)
        range.end = range.horizon = range.first + 1;
    return ls_loop_run(session->loop, range, drain, context, err);
}

static ls_status run_async(const ls_session *session, ls_step_range range, ls_drain *drain,
                           void *context, ls_error *err)
{
    return ls_async_loop_run_chief(session->async, range, drain, context, err);
}

static ls_standing standing_async(const ls_session *session, uint64_t step)
{
    const ls_coordinator_state now = ls_coordinator_state_of(session->cluster_ctx->coordinator);
    return (ls_standing){.at_rest = now.rest <= step, .exhausted = now.end <= step};
}

static ls_status send_config(const ls_session *session, json_t *run, ls_error *err)
{
    const ls_train_state *state = session->state;
    json_t *job_config = json_pack("{sO sI sb so}", "run", run, "first_step",
                                   (json_int_t)state->first_step, "host_call", state->has_host_call,
                                   "graph", ls_graph_digest(state->network.graph));
    LS_TRY(ls_coordinator_send_config(session->cluster_ctx->coordinator, job_config,
                                      ls_async_loop_result_size(session->async), err));
    return ls_shard_client_publish(session->cluster_ctx->shard_client, err);
}

/* One process is a synchronous group of one. */
static const verbs synchronous = {.run = run_in_step, .standing = standing_in_step};

static const verbs with_servers = {.run = run_async,
                                   .standing = standing_async,
                                   .admit = send_config,
                                   .pause = ls_coordinator_pause,
                                   .take_warnings = ls_coordinator_take_warnings,
                                   .count_steps = ls_coordinator_describe};

static const verbs alone_with_servers = {
    .run = run_alone, .standing = standing_in_step, .take_warnings = ls_coordinator_take_warnings};

static ls_status encode_batch(void *context, const ls_data *batch, size_t first, ls_error *err)
{
    const ls_train_state *state = context;
    return ls_encoded_fill(&state->spec, batch, &state->rows.training.examples, first, err);
}

static ls_status open_infeed(ls_session *session, ls_error *err)
{
    ls_train_state *state = session->state;
    const ls_training_rows *rows = &state->rows;
    const ls_input_source source = {.data = state->data.data,
                                    .placement = session->exec.placement,
                                    .mode = session->exec.placement->training_input,
                                    .batch_size = rows->order.batch_size,
                                    .comm = session->exec.comm};
    session->infeed = (ls_infeed){.source = source,
                                  .encode = encode_batch,
                                  .context = state,
                                  .slots = rows->slots,
                                  .supplies = calloc(rows->slots, sizeof(ls_supply)),
                                  .records = rows->training.examples.records,
                                  .record_size = rows->training.examples.record_size,
                                  .first_step = state->first_step};
    return session->infeed.supplies ? LS_OK : ls_fail_memory(err);
}

ls_status ls_session_bind(ls_session *session, ls_train_state *state, bool alone, ls_error *err)
{
    const ls_job *job = state->spec.job;
    const ls_training_rows *rows = &state->rows;
    session->state = state;
    session->exec = ls_exec_context_of(session->cluster_ctx);
    session->verbs = !session->exec.placement->uses_servers ? &synchronous
                     : alone                                ? &alone_with_servers
                                                            : &with_servers;
    if (job->run.profile && session->exec.devices.driver != &ls_cpu_driver)
        return ls_refuse(err,
                         "--profile times this process's CPUs, and the steps run on other devices");
    LS_TRY(ls_exec_context_start(&session->exec, SIZE_MAX, err));
    session->scoring_exec = ls_exec_context_for_scoring(&session->exec);
    if (rows->slots > 0) LS_TRY(open_infeed(session, err));
    const ls_program program = {.graph = state->network.graph,
                                .outputs = state->network.outputs,
                                .output_count = state->network.output_count,
                                .weights = state->weights,
                                .seed = rows->order.seed,
                                .comm = session->exec.comm,
                                .bf16 = job->run.bf16,
                                .profile = job->run.profile ? &session->profile : NULL};
    const ls_loop_ends ends = {.examples = &rows->training.examples,
                               .order = rows->slots > 0 ? NULL : &rows->order,
                               .infeed = rows->slots > 0 ? &session->infeed : NULL,
                               .slow_drain = state->has_host_call,
                               .first_step = state->first_step};
    LS_TRY(ls_loop_create(&session->exec, program, ends, &session->loop, err));
    if (session->verbs != &with_servers) return LS_OK;
    return ls_async_loop_create(session->cluster_ctx, session->loop, &session->async, err);
}

ls_loop_times ls_session_times(const ls_session *session)
{
    const ls_loop_times own = session->loop ? ls_loop_times_of(session->loop) : (ls_loop_times){0};
    return (ls_loop_times){.input_wait = session->earlier.input_wait + own.input_wait,
                           .compute = session->earlier.compute + own.compute};
}

void ls_session_unbind(ls_session *session)
{
    const ls_loop_times times = ls_session_times(session);
    ls_async_loop_destroy(session->async);
    ls_loop_destroy(session->loop);
    free(session->infeed.supplies);
    ls_exec_context_release(&session->exec);
    *session = (ls_session){.cluster_ctx = session->cluster_ctx, .earlier = times};
}

ls_status ls_session_admit_workers(const ls_session *session, json_t *run, ls_error *err)
{
    const ls_status status =
        session->verbs->admit ? session->verbs->admit(session, run, err) : LS_OK;
    json_decref(run);
    return status;
}

ls_status ls_session_run(const ls_session *session, ls_step_range range, ls_drain *drain,
                         void *context, ls_error *err)
{
    return session->verbs->run(session, range, drain, context, err);
}

ls_standing ls_session_standing(const ls_session *session, uint64_t step)
{
    return session->verbs->standing(session, step);
}

uint64_t ls_session_pause(const ls_session *session, uint64_t step)
{
    return session->verbs->pause ? session->verbs->pause(session->cluster_ctx->coordinator) : step;
}

json_t *ls_session_take_warnings(const ls_session *session)
{
    const verbs *own = session->verbs;
    return own->take_warnings ? own->take_warnings(session->cluster_ctx->coordinator) : NULL;
}

json_t *ls_session_add_worker_steps(const ls_session *session, json_t *report, uint64_t *steps)
{
    if (!session->verbs->count_steps) return report;
    json_t *counts = session->verbs->count_steps(session->cluster_ctx->coordinator);
    *steps = (uint64_t)json_integer_value(
        json_object_get(counts, session->exec.placement->cluster.self->name));
    return ls_json_put(report, "worker_steps", counts);
}

ls_status ls_session_agree(const ls_session *session, ls_requests *requests, ls_error *err)
{
    ls_comm *comm = session->cluster_ctx->comm;
    if (!requests->stop)
        requests->stopper = ls_shard_client_stopper(session->cluster_ctx->shard_client);
    requests->stop |= requests->stopper != NULL;
    if (!comm) return LS_OK;
    ls_writer own = {0};
    ls_write_word(&own, requests->stop);
    ls_write_word(&own, requests->save);
    ls_write_word(&own, requests->finish);
    ls_write_word(&own, requests->regroup);
    ls_write_word(&own, requests->loop_steps - 1);
    ls_rank_messages received;
    ls_status status = ls_comm_all_gather_bytes(comm, &own, own.bytes.size, &received, err);
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++) {
        ls_reader reader = ls_reader_of(&received.by_rank[rank]);
        if (ls_read_word(&reader, 1) != 0 && !requests->stopper)
            requests->stopper = ls_comm_name(comm, rank);
        requests->stop |= requests->stopper != NULL;
        requests->save |= ls_read_word(&reader, 1) != 0;
        requests->finish |= ls_read_word(&reader, 1) != 0;
        requests->regroup |= ls_read_word(&reader, 1) != 0;
        const uint64_t steps = ls_read_word(&reader, INT64_MAX) + 1;
        if (rank == 0) requests->loop_steps = steps;
        status = ls_reader_finish(&reader, ls_comm_name(comm, rank), err);
    }
    ls_rank_messages_release(&received);
    return status;
}
