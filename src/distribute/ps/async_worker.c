#include "distribute/ps/protocol.h"

/* False if the reply has no results, as the job is over. */
static bool goes_on(ls_async_worker *worker, ls_reader *results)
{
    if (ls_read_word(results, 1)) worker->final_report = ls_read_json(results);
    return !worker->final_report;
}

ls_status ls_async_worker_open(const ls_placement *placement, ls_endpoint *endpoint,
                               const char *activity, ls_async_worker *worker, ls_error *err)
{
    LS_TRY(ls_rpc_client_init(&worker->rpc, 1, LS_LONGEST_WORK_MESSAGE, err));
    ls_writer *request = ls_rpc_begin(&worker->rpc, 0, LS_WORK_HELLO);
    ls_write_text(request, ls_text_of(activity));
    ls_write_word(request, placement->cluster.server_count);
    ls_reader *results = ls_rpc_dial_and_call(&worker->rpc, 0, endpoint,
                                              placement->cluster.trainers, LS_WORK_SERVICE);
    worker->chief = worker->rpc.channels->conn;
    if (goes_on(worker, results)) worker->job = ls_read_word(results, UINT64_MAX);
    const ls_status status = ls_rpc_finish(&worker->rpc, 0, err);
    if (status == LS_IO_ERROR && !worker->chief)
        ls_error_append(err, ". If the job has ended, this worker has nothing to do");
    return status;
}

void ls_async_worker_close(ls_async_worker *worker, const ls_error *why)
{
    ls_rpc_client_release(&worker->rpc, why);
    json_decref(worker->job_config);
    json_decref(worker->final_report);
    *worker = (ls_async_worker){0};
}

ls_status ls_async_worker_await_config(ls_async_worker *worker, ls_error *err)
{
    if (worker->final_report) return LS_OK;
    (void)ls_rpc_begin(&worker->rpc, 0, LS_WORK_CONFIG);
    ls_reader *results = ls_rpc_call(&worker->rpc, 0);
    if (goes_on(worker, results)) worker->job_config = ls_read_json(results);
    return ls_rpc_finish(&worker->rpc, 0, err);
}

ls_status ls_async_worker_renew_lease(ls_async_worker *worker, ls_lease *lease, ls_claim claim,
                                      const atomic_bool *stopping, ls_error *err)
{
    ls_writer *request = ls_rpc_begin(&worker->rpc, 0, LS_WORK_RENEW);
    ls_write_word(request, lease->done);
    ls_write_bytes(request, lease->results.data, lease->results.size);
    ls_write_word(request, claim.steps);
    ls_write_word(request, claim.before);
    ls_write_word(request, (uint64_t)fmin(1e3 * claim.patience, 1e18));
    lease->steps.count = lease->done = lease->results.size = 0;
    if (worker->final_report) return LS_OK;
    worker->rpc.stopping = stopping;
    ls_reader *results = ls_rpc_call(&worker->rpc, 0);
    if (goes_on(worker, results)) {
        lease->steps.first = ls_read_word(results, INT64_MAX);
        lease->steps.count = ls_read_word(results, claim.steps);
    }
    const ls_status status = ls_rpc_finish(&worker->rpc, 0, err);
    return status == LS_INTERRUPTED && stopping && *stopping ? LS_OK : status;
}

ls_status ls_async_worker_explain(ls_async_worker *worker, ls_status status, ls_error *err)
{
    if (worker->final_report) return LS_OK;
    if (!worker->chief || !ls_connection_poll(worker->chief, 1)) return status;
    /* The chief's last word has come, so it answers any request. */
    (void)ls_rpc_begin(&worker->rpc, 0, LS_WORK_CONFIG);
    if (!goes_on(worker, ls_rpc_call(&worker->rpc, 0))) return LS_OK;
    LS_TRY(ls_error_pass(err, &worker->rpc.failure));
    return status;
}
