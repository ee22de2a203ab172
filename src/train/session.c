#include "train/session.h"

#include "backend/initial_values.h"
#include "base/os/clock.h"
#include "graph/describe.h"
#include "store/checkpoint.h"
#include "train/init_source.h"
#include "train/warm_start/ftrl_state.h"
#include "train/warm_start/warm_start.h"

static ls_status refuse_other_model(const char *directory, const json_t *stored, ls_error *err)
{
    if (ls_takes_new_rows(stored)) {
        ls_error_prefix(err, "this job cannot continue that model");
        ls_error_append(err, "; to take only its weights, use --warm-start");
    } else if (directory) {
        ls_error_prefix(err, "{file:%s} holds another model", directory);
        ls_error_append(err, "; use a new --model-dir or --overwrite");
    }
    if (err) err->status = LS_CONFLICT;
    return LS_CONFLICT;
}

static ls_status check_kind(const ls_session *session, const ls_job_inputs *inputs, ls_error *err)
{
    const json_t *stored = inputs->stored;
    const bool own = session->spec.custom.build != NULL;
    if (!own && ls_task_named(session->spec.job->head.task) == LS_CUSTOM)
        return ls_fail(err, LS_INVALID_ARGUMENT, "--task custom is for a model_fn in a C program");
    if (!stored || ls_json_text_is(stored, "model", "own") == own) return LS_OK;
    ls_error_set(err, LS_CONFLICT, "it was trained %s a model_fn", own ? "without" : "with");
    return refuse_other_model(inputs->directory, stored, err);
}

/* A model_fn that cannot predict should fail now, and not when the training is done. */
static ls_status try_scoring(const ls_session *session, ls_error *err)
{
    ls_network network;
    ls_status status = ls_network_build(&session->spec, LS_EVALUATE, NULL, &network, err);
    for (size_t i = 0; status == LS_OK && i < ls_graph_variable_count(network.graph); i++) {
        const ls_variable_buffer *buffer = NULL;
        status = ls_weights_match(session->weights, ls_graph_variable_at(network.graph, i), &buffer,
                                  err);
        if (status != LS_OK)
            ls_error_prefix(
                err, "the model_fn must make the same variables for scoring as for training");
    }
    ls_graph_destroy(network.graph);
    return status;
}

static ls_status make_weights(const ls_session_request *request, ls_session *session, ls_error *err)
{
    const ls_tensor_file *checkpoint = request->checkpoint;
    const ls_graph *graph = session->network.graph;
    const bool follows = ls_is_async_worker(session->exec.placement);
    const ls_status fits =
        checkpoint && !follows ? ls_checkpoint_check(checkpoint, graph, true, err) : LS_OK;
    if (fits != LS_OK)
        return fits == LS_CONFLICT
                   ? refuse_other_model(request->directory, checkpoint->description, err)
                   : fits;
    LS_TRY(ls_weights_create(graph, session->exec.placement->copies,
                             ls_shard_client_store(session->cluster_ctx->shard_client),
                             &session->weights, err));
    if (follows) return LS_OK;
    if (session->spec.custom.build) LS_TRY(try_scoring(session, err));
    if (checkpoint) return ls_checkpoint_restore(checkpoint, false, session->weights, err);
    return ls_weights_initialize(session->weights, 0, session->rows.order.seed,
                                 session->exec.kernels, session->exec.pool, err);
}

static ls_status open_with(const ls_session_request *request, const ls_data *data,
                           ls_chunks *chunks, ls_session *session, ls_error *err)
{
    const ls_job_inputs inputs = {
        .settings = request->settings,
        .imposed = request->imposed,
        .stored = request->checkpoint ? request->checkpoint->description : NULL,
        .directory = request->directory,
        .first_step = request->first_step,
        .warm = request->warm_model ? request->warm_model->description : NULL,
        .use = LS_FOR_TRAINING,
        .streamed = data->input_fn != NULL,
        .validated = request->validation != NULL};
    LS_TRY(ls_job_resolve(&inputs, &session->spec.job, err));
    LS_TRY(check_kind(session, &inputs, err));
    session->exec = ls_exec_context_of(request->cluster_ctx);
    LS_TRY(ls_exec_context_start(&session->exec, SIZE_MAX, err));
    session->scoring_exec = ls_exec_context_for_scoring(&session->exec);

    ls_training_rows *rows = &session->rows;
    const double start = ls_now();
    const ls_rows_request wanted = {.cluster_ctx = request->cluster_ctx,
                                    .inputs = &inputs,
                                    .data = data,
                                    .validation = request->validation,
                                    .chunks = chunks};
    LS_TRY(ls_training_rows_open(&session->spec, &wanted, rows, err));
    session->read_seconds = ls_now() - start;

    const ls_job *job = session->spec.job;
    if (ls_takes_new_rows(inputs.stored))
        LS_TRY(ls_replace_thresholds(&session->spec.heads,
                                     ls_job_stated(job, LS_SETTING(head.thresholds)), err));
    ls_network *network = &session->network;
    LS_TRY(ls_network_build(&session->spec, request->has_host_call ? LS_TRAIN_FOR_HOST : LS_TRAIN,
                            &rows->training.examples, network, err));
    LS_TRY(ls_exec_context_agree_on_graph(&session->exec, network->graph, err));
    LS_TRY(make_weights(request, session, err));
    if (request->warm_model)
        LS_TRY(ls_warm_start(&session->spec, request->warm_model, session->weights,
                             &session->warm_start, err));
    if (ls_takes_new_rows(inputs.stored) || (inputs.warm && !job->data.compat))
        LS_TRY(ls_ftrl_take_over(job, inputs.stored, session->weights, err));
    LS_TRY(ls_weights_settle(session->weights, err));

    if (job->run.profile && session->exec.devices.driver != &ls_cpu_driver)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--profile times this process's CPUs, and the steps run on other devices");
    const ls_program program = {.graph = network->graph,
                                .outputs = network->outputs,
                                .output_count = network->output_count,
                                .weights = session->weights,
                                .seed = rows->order.seed,
                                .comm = session->exec.comm,
                                .bf16 = job->run.bf16,
                                .profile = job->run.profile ? &session->profile : NULL};
    const ls_loop_ends ends = {.examples = &rows->training.examples,
                               .order = inputs.streamed ? NULL : &rows->order,
                               .infeed = inputs.streamed ? &rows->infeed : NULL,
                               .slow_drain = request->has_host_call,
                               .first_step = session->first_step};
    rows->infeed.first_step = session->first_step;
    LS_TRY(ls_loop_create(&session->exec, program, ends, &session->loop, err));
    return session->exec.placement->uses_servers && !request->is_refit
               ? ls_async_loop_create(request->cluster_ctx, session->loop, &session->shared, err)
               : LS_OK;
}

ls_status ls_session_open(const ls_session_request *request, ls_session *session, ls_error *err)
{
    *session = (ls_session){.spec.custom = request->custom,
                            .cluster_ctx = request->cluster_ctx,
                            .first_step = request->first_step};
    ls_kept_rows unwanted = {0}, *kept = request->kept ? request->kept : &unwanted;
    ls_local_data *local = &session->data;
    *local = kept->data;
    kept->data = (ls_local_data){0};
    if (!local->data)
        LS_TRY(ls_local_data_for_training(request->cluster_ctx, &request->options->data,
                                          request->data, local, err));
    const ls_status status = open_with(request, local->data, &kept->chunks, session, err);
    if (!local->data->input_fn) {
        kept->data = *local;
        *local = (ls_local_data){0};
    }
    if (kept == &unwanted || kept->chunks.rows == 0) ls_kept_rows_release(kept);
    return status;
}

ls_status ls_session_send_config(const ls_session *session, json_t *run, bool has_host_call,
                                 ls_error *err)
{
    json_t *job_config =
        json_pack("{so sI sb so}", "run", run, "first_step", (json_int_t)session->first_step,
                  "host_call", has_host_call, "graph", ls_graph_digest(session->network.graph));
    LS_TRY(ls_coordinator_send_config(session->cluster_ctx->coordinator, job_config,
                                      ls_async_loop_result_size(session->shared), err));
    return ls_shard_client_publish(session->cluster_ctx->shard_client, err);
}

ls_status ls_session_run(const ls_session *session, ls_step_range range, ls_drain *drain,
                         void *context, ls_error *err)
{
    /* Within a loop, a step's pull overlaps the push of the one before it. */
    if (!session->shared && session->exec.placement->uses_servers &&
        session->spec.job->placement.max_staleness.given)
        range.end = range.horizon = range.first + 1;
    return session->shared ? ls_async_loop_run_chief(session->shared, range, drain, context, err)
                           : ls_loop_run(session->loop, range, drain, context, err);
}

bool ls_session_is_still(const ls_session *session, uint64_t step)
{
    return !session->shared ||
           ls_coordinator_state_of(session->cluster_ctx->coordinator).rest <= step;
}

bool ls_session_is_exhausted(const ls_session *session, uint64_t step)
{
    return session->shared ? ls_coordinator_state_of(session->cluster_ctx->coordinator).end <= step
                           : ls_loop_exhausted(session->loop);
}

void ls_session_release(ls_session *session)
{
    json_decref(session->warm_start);
    ls_async_loop_destroy(session->shared);
    ls_loop_destroy(session->loop);
    ls_weights_destroy(session->weights);
    ls_graph_destroy(session->network.graph);
    ls_exec_context_release(&session->exec);
    ls_training_rows_release(&session->rows);
    ls_local_data_release(&session->data);
    ls_spec_release(&session->spec);
    *session = (ls_session){0};
}
