#include "train/estimator.h"

#include "graph/describe.h"

static ls_status join(ls_state_request request, ls_train_state *state, ls_session *session,
                      ls_error *err)
{
    const json_t *job_config = request.cluster_ctx->async_worker.job_config;
    const ls_tensor_file run = {.description = json_object_get(job_config, "run")};
    request.checkpoint = json_is_object(run.description) ? &run : NULL;
    request.first_step = (uint64_t)json_integer_value(json_object_get(job_config, "first_step"));
    request.has_host_call = json_is_true(json_object_get(job_config, "host_call"));
    LS_TRY(ls_train_state_open(&request, state, err));
    LS_TRY(ls_session_bind(session, state, false, err));
    json_t *digest = ls_graph_digest(state->network.graph);
    if (!digest) return ls_fail_memory(err);
    const bool same = json_equal(digest, json_object_get(job_config, "graph"));
    json_decref(digest);
    return same ? LS_OK : ls_fail(err, LS_CONFLICT, "its model's graph is not the chief's");
}

static ls_status work(const ls_state_request *request, const ls_estimator *estimator,
                      ls_train_state *state, ls_session *session, ls_error *err)
{
    const ls_status status = join(*request, state, session, err);
    if (status == LS_CONFLICT) ls_explain_other_run(err);
    LS_TRY(status);
    if (estimator)
        ls_estimator_emit(estimator,
                          json_pack("{ss ss}", "event", "joined", "chief",
                                    ls_connection_peer(request->cluster_ctx->async_worker.chief)));
    return ls_async_loop_run_worker(session->async, estimator ? &estimator->stop_requested : NULL,
                                    err);
}

ls_status ls_train_as_async_worker(ls_state_request request, const ls_estimator *estimator,
                                   json_t **out, ls_error *err)
{
    ls_cluster_context *cluster_ctx = request.cluster_ctx;
    ls_async_worker *async_worker = &cluster_ctx->async_worker;
    ls_train_state state = {0};
    ls_session session = {.cluster_ctx = cluster_ctx};
    ls_error why = {0};
    if (!async_worker->final_report) why.status = work(&request, estimator, &state, &session, &why);
    ls_session_unbind(&session);
    ls_train_state_release(&state);
    if (why.status != LS_OK && ls_shard_client_check(cluster_ctx->shard_client, NULL) != LS_OK)
        why.status = ls_async_worker_explain(async_worker, why.status, &why);
    LS_TRY(ls_error_pass(err, &why));
    if (!async_worker->final_report)
        return ls_fail(
            err, LS_INTERRUPTED,
            "this worker was stopped; while the job goes on, the same command joins it again");
    *out = json_is_object(async_worker->final_report) ? json_incref(async_worker->final_report)
                                                      : json_object();
    return *out ? LS_OK : ls_fail_memory(err);
}
