#include "distribute/shards/channels.h"

static const char *name_of(const ls_shard_client *client, const ls_channel *channel)
{
    return client->members[channel - client->channels].name;
}

ls_writer *ls_channel_begin(ls_channel *channel, ls_request_kind kind)
{
    ls_writer_clear(&channel->request);
    ls_write_word(&channel->request, kind);
    return &channel->request;
}

ls_writer *ls_channel_begin_write(const ls_shard_client *client, ls_channel *channel,
                                  ls_request_kind kind)
{
    ls_writer *request = ls_channel_begin(channel, kind);
    ls_write_word(request, client->idempotency_key);
    ls_write_word(request, channel->writes++);
    return request;
}

static void send_on(ls_shard_client *client, ls_channel *channel, const ls_writer *request)
{
    ls_error *failure = &client->failure;
    if (failure->status != LS_OK) return;
    if (request->failed) {
        (void)ls_fail_memory(failure);
    } else if (request->bytes.size > LS_LONGEST_REQUEST) {
        ls_error_set(
            failure, LS_UNSUPPORTED,
            "a step may send at most 1 GiB to one task; lower --batch-size, or use more servers");
    } else if (channel->conn) {
        failure->status = ls_connection_send_written(channel->conn, request, failure);
        client->bytes_sent += request->bytes.size;
        channel->unanswered++;
    } else {
        ls_shard_service_answer(&client->own, &request->bytes, &channel->reply);
    }
}

void ls_channel_send(ls_shard_client *client, ls_channel *channel)
{
    send_on(client, channel, &channel->request);
}

void ls_channel_accept(ls_shard_client *client, ls_channel *channel)
{
    ls_error *failure = &client->failure;
    channel->reader = ls_reader_of(&channel->reply.bytes);
    if (failure->status == LS_OK && channel->reply.failed) (void)ls_fail_memory(failure);
    if (failure->status == LS_OK && ls_read_outcome(&channel->reader, failure) != LS_OK &&
        !strstr(failure->message, name_of(client, channel)))
        ls_error_prefix(failure, "%s", name_of(client, channel));
    channel->reader.failed |= failure->status != LS_OK;
}

ls_reader *ls_channel_receive(ls_shard_client *client, ls_channel *channel)
{
    ls_error *failure = &client->failure;
    do {
        if (channel->conn && failure->status == LS_OK) {
            failure->status = ls_connection_receive(channel->conn, LS_LONGEST_REQUEST,
                                                    &channel->reply.bytes, failure);
            channel->unanswered--;
        }
        ls_channel_accept(client, channel);
    } while (channel->unanswered > 0 && failure->status == LS_OK);
    return &channel->reader;
}

void ls_channel_finish(ls_shard_client *client, const ls_channel *channel)
{
    if (client->failure.status == LS_OK)
        (void)ls_reader_finish(&channel->reader, name_of(client, channel), &client->failure);
}

ls_status ls_channels_send_all(ls_shard_client *client, ls_error *err)
{
    for (size_t i = 0; i < client->count; i++)
        send_on(client, &client->channels[i], &client->channels->request);
    for (size_t i = 0; i < client->count; i++) {
        (void)ls_channel_receive(client, &client->channels[i]);
        ls_channel_finish(client, &client->channels[i]);
    }
    return ls_shard_client_status(client, err);
}
