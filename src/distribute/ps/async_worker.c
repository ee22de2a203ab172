#include "distribute/ps/async_worker.h"

/* Leaves the reader at the order's fields, unless it was the farewell. */
static ls_status read_order(ls_follower *follower, ls_order wanted, ls_reader *reader,
                            ls_error *err)
{
    *reader = ls_reader_of(&follower->message.bytes);
    const uint64_t order = ls_read_word(reader, LS_ORDER_FAREWELL);
    if (order == LS_ORDER_FAREWELL)
        follower->farewell = ls_read_json(reader);
    else
        reader->failed |= order != wanted;
    return reader->failed ? ls_fail_malformed(err, ls_link_peer(follower->chief)) : LS_OK;
}

static ls_status ask(ls_follower *follower, ls_order wanted, const atomic_bool *stopping,
                     ls_reader *reader, ls_error *err)
{
    /* If the chief has gone, what it said last explains more than the failure to send. */
    if (ls_link_send_written(follower->chief, &follower->message, err) == LS_OUT_OF_MEMORY)
        return LS_OUT_OF_MEMORY;
    while (!ls_link_poll(follower->chief, 0.1))
        if (stopping && *stopping) return LS_INTERRUPTED;
    LS_TRY(ls_link_receive(follower->chief, LS_LONGEST_ORDER, &follower->message.bytes, err));
    return read_order(follower, wanted, reader, err);
}

ls_status ls_follower_open(const ls_placement *placement, ls_node *node, const char *purpose,
                           ls_follower *follower, ls_error *err)
{
    ls_writer *message = &follower->message;
    ls_write_text(message, ls_text_of(purpose));
    ls_write_word(message, placement->cluster.server_count);
    if (message->failed) return ls_fail_memory(err);
    const ls_status status = ls_node_call(node, placement->cluster.trainers, LS_WORK_PURPOSE,
                                          LS_LONGEST_ORDER, &message->bytes, &follower->chief, err);
    if (status == LS_IO_ERROR && !follower->chief)
        ls_error_append(err, ". If the job has ended, this worker has nothing to do");
    LS_TRY(status);
    ls_reader reader;
    LS_TRY(read_order(follower, LS_ORDER_WELCOME, &reader, err));
    if (!follower->farewell) follower->job = ls_read_word(&reader, UINT64_MAX);
    return ls_reader_finish(&reader, ls_link_peer(follower->chief), err);
}

void ls_follower_close(ls_follower *follower, const ls_error *why)
{
    ls_link_close(follower->chief, why);
    json_decref(follower->briefing);
    json_decref(follower->farewell);
    ls_buffer_release(&follower->message.bytes);
    *follower = (ls_follower){0};
}

ls_status ls_follower_await_briefing(ls_follower *follower, ls_error *err)
{
    if (follower->farewell) return LS_OK;
    ls_reader reader;
    ls_writer_clear(&follower->message);
    LS_TRY(ask(follower, LS_ORDER_BRIEFING, NULL, &reader, err));
    if (!follower->farewell) follower->briefing = ls_read_json(&reader);
    return ls_reader_finish(&reader, ls_link_peer(follower->chief), err);
}

ls_status ls_follower_trade(ls_follower *follower, ls_errand *errand, ls_claim claim,
                            const atomic_bool *stopping, ls_error *err)
{
    ls_writer *message = &follower->message;
    ls_writer_clear(message);
    ls_write_word(message, errand->done);
    ls_write_bytes(message, errand->results.data, errand->results.size);
    ls_write_word(message, claim.steps);
    ls_write_word(message, claim.before);
    ls_write_word(message, (uint64_t)fmin(1e3 * claim.patience, 1e18));
    errand->steps.count = errand->done = errand->results.size = 0;
    if (follower->farewell) return LS_OK;
    ls_reader reader;
    const ls_status status = ask(follower, LS_ORDER_STEPS, stopping, &reader, err);
    if (status != LS_OK) return status == LS_INTERRUPTED && stopping && *stopping ? LS_OK : status;
    if (follower->farewell) return LS_OK;
    errand->steps.first = ls_read_word(&reader, INT64_MAX);
    errand->steps.count = ls_read_word(&reader, claim.steps);
    return ls_reader_finish(&reader, ls_link_peer(follower->chief), err);
}

ls_status ls_follower_explain(ls_follower *follower, ls_status status, ls_error *err)
{
    if (follower->farewell) return LS_OK;
    if (!follower->chief || !ls_link_poll(follower->chief, 1)) return status;
    LS_TRY(ls_link_receive(follower->chief, LS_LONGEST_ORDER, &follower->message.bytes, err));
    ls_reader reader;
    return read_order(follower, LS_ORDER_FAREWELL, &reader, NULL) == LS_OK ? LS_OK : status;
}
