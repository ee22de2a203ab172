#include "distribute/ps/async_worker.h"

/* Leaves the reader at the order's fields, unless it was the shutdown. */
static ls_status read_order(ls_async_worker *async_worker, ls_order wanted, ls_reader *reader,
                            ls_error *err)
{
    *reader = ls_reader_of(&async_worker->message.bytes);
    const uint64_t order = ls_read_word(reader, LS_ORDER_SHUTDOWN);
    if (order == LS_ORDER_SHUTDOWN)
        async_worker->final_report = ls_read_json(reader);
    else
        reader->failed |= order != wanted;
    return reader->failed ? ls_fail_malformed(err, ls_connection_peer(async_worker->chief)) : LS_OK;
}

static ls_status ask(ls_async_worker *async_worker, ls_order wanted, const atomic_bool *stopping,
                     ls_reader *reader, ls_error *err)
{
    /* If the chief has gone, what it said last explains more than the failure to send. */
    if (ls_connection_send_written(async_worker->chief, &async_worker->message, err) ==
        LS_OUT_OF_MEMORY)
        return LS_OUT_OF_MEMORY;
    while (!ls_connection_poll(async_worker->chief, 0.1))
        if (stopping && *stopping) return LS_INTERRUPTED;
    LS_TRY(ls_connection_receive(async_worker->chief, LS_LONGEST_ORDER,
                                 &async_worker->message.bytes, err));
    return read_order(async_worker, wanted, reader, err);
}

ls_status ls_async_worker_open(const ls_placement *placement, ls_endpoint *endpoint,
                               const char *activity, ls_async_worker *async_worker, ls_error *err)
{
    ls_writer *message = &async_worker->message;
    ls_write_text(message, ls_text_of(activity));
    ls_write_word(message, placement->cluster.server_count);
    if (message->failed) return ls_fail_memory(err);
    const ls_status status =
        ls_endpoint_call(endpoint, placement->cluster.trainers, LS_WORK_SERVICE, LS_LONGEST_ORDER,
                         &message->bytes, &async_worker->chief, err);
    if (status == LS_IO_ERROR && !async_worker->chief)
        ls_error_append(err, ". If the job has ended, this worker has nothing to do");
    LS_TRY(status);
    ls_reader reader;
    LS_TRY(read_order(async_worker, LS_ORDER_WELCOME, &reader, err));
    if (!async_worker->final_report) async_worker->job = ls_read_word(&reader, UINT64_MAX);
    return ls_reader_finish(&reader, ls_connection_peer(async_worker->chief), err);
}

void ls_async_worker_close(ls_async_worker *async_worker, const ls_error *why)
{
    ls_connection_close(async_worker->chief, why);
    json_decref(async_worker->job_config);
    json_decref(async_worker->final_report);
    ls_buffer_release(&async_worker->message.bytes);
    *async_worker = (ls_async_worker){0};
}

ls_status ls_async_worker_await_config(ls_async_worker *async_worker, ls_error *err)
{
    if (async_worker->final_report) return LS_OK;
    ls_reader reader;
    ls_writer_clear(&async_worker->message);
    LS_TRY(ask(async_worker, LS_ORDER_JOB_CONFIG, NULL, &reader, err));
    if (!async_worker->final_report) async_worker->job_config = ls_read_json(&reader);
    return ls_reader_finish(&reader, ls_connection_peer(async_worker->chief), err);
}

ls_status ls_async_worker_renew_lease(ls_async_worker *async_worker, ls_lease *lease,
                                      ls_claim claim, const atomic_bool *stopping, ls_error *err)
{
    ls_writer *message = &async_worker->message;
    ls_writer_clear(message);
    ls_write_word(message, lease->done);
    ls_write_bytes(message, lease->results.data, lease->results.size);
    ls_write_word(message, claim.steps);
    ls_write_word(message, claim.before);
    ls_write_word(message, (uint64_t)fmin(1e3 * claim.patience, 1e18));
    lease->steps.count = lease->done = lease->results.size = 0;
    if (async_worker->final_report) return LS_OK;
    ls_reader reader;
    const ls_status status = ask(async_worker, LS_ORDER_STEPS, stopping, &reader, err);
    if (status != LS_OK) return status == LS_INTERRUPTED && stopping && *stopping ? LS_OK : status;
    if (async_worker->final_report) return LS_OK;
    lease->steps.first = ls_read_word(&reader, INT64_MAX);
    lease->steps.count = ls_read_word(&reader, claim.steps);
    return ls_reader_finish(&reader, ls_connection_peer(async_worker->chief), err);
}

ls_status ls_async_worker_explain(ls_async_worker *async_worker, ls_status status, ls_error *err)
{
    if (async_worker->final_report) return LS_OK;
    if (!async_worker->chief || !ls_connection_poll(async_worker->chief, 1)) return status;
    LS_TRY(ls_connection_receive(async_worker->chief, LS_LONGEST_ORDER,
                                 &async_worker->message.bytes, err));
    ls_reader reader;
    return read_order(async_worker, LS_ORDER_SHUTDOWN, &reader, NULL) == LS_OK ? LS_OK : status;
}
