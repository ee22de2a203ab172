/* A step's traffic with the owners of slices: one request to each for all that it pulls, and one
 * with all that it pushes. */
#include "distribute/shards/channels.h"

/* Its places among a table's gathered rows, or else its rows. */
static ls_range part_of(const ls_pulled_var *pulled, size_t slice)
{
    const ls_partition partition = pulled->buffer->partition;
    if (!pulled->gathered)
        return (ls_range){ls_slice_id(partition, slice, 0), ls_slice_size(partition, slice)};
    const size_t *starts = pulled->gathered->starts;
    return (ls_range){starts[slice], starts[slice + 1] - starts[slice]};
}

static bool is_wanted(const ls_pulled_vars *pulled_vars, const ls_pulled_var *pulled, size_t slice)
{
    return (pulled->gathered || !pulled_vars->tables_only) && part_of(pulled, slice).count > 0;
}

ls_status ls_shard_client_request(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                                  ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    for (size_t i = 0; i < client->count; i++)
        ls_write_word(ls_channel_begin(&client->channels[i], LS_REQUEST_PULL),
                      pulled_vars->serving);
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++) {
        for (size_t slice = 0; slice < pulled->buffer->partition.count; slice++) {
            if (!is_wanted(pulled_vars, pulled, slice)) continue;
            const ls_range part = part_of(pulled, slice);
            ls_writer *request = &ls_channel_for(client, pulled->buffer, slice)->request;
            ls_write_slice(request, pulled->buffer, slice);
            ls_write_word(request, part.count);
            if (pulled->gathered)
                ls_write_bytes(request, pulled->gathered->rows + part.first,
                               part.count * sizeof(int32_t));
        }
    }
    for (size_t i = 0; !pulled_vars->collective && i < client->count; i++)
        ls_channel_send(client, &client->channels[i]);
    return ls_shard_client_status(client, err);
}

/* Exchanges each channel's request, or else its reply, for the one that the other worker has for
 * us. */
static ls_status trade(ls_shard_client *client, bool replies, ls_error *err)
{
    for (size_t rank = 0; rank < client->count; rank++) {
        const ls_channel *channel = &client->channels[rank];
        if (channel->request.failed || channel->reply.failed) return ls_fail_memory(err);
        client->outgoing[rank] = replies ? channel->reply.bytes : channel->request.bytes;
    }
    return ls_comm_all_to_all(client->comm, LS_LONGEST_REQUEST, client->outgoing, client->incoming,
                              err);
}

/* When every worker pulls at once, the communicator carries the requests, and each answers its own
 * share. */
static ls_status answer_together(ls_shard_client *client, ls_error *err)
{
    const size_t own = client->placement->worker;
    LS_TRY(trade(client, false, err));
    for (size_t rank = 0; rank < client->count; rank++) {
        ls_channel *channel = &client->channels[rank];
        client->own.client = client->members[rank].name;
        ls_shard_service_answer(&client->own,
                                rank == own ? &channel->request.bytes : &client->incoming[rank],
                                &channel->reply);
    }
    LS_TRY(trade(client, true, err));
    for (size_t rank = 0; rank < client->count; rank++) {
        if (rank == own) continue;
        client->channels[rank].reply.bytes = client->incoming[rank];
        client->incoming[rank] = client->outgoing[rank];
    }
    return LS_OK;
}

static void fill(const ls_pulled_vars *pulled_vars, const ls_pulled_var *pulled, ls_range part,
                 ls_reader *reply)
{
    const ls_variable_spec *variable = pulled->buffer->variable;
    const size_t size = variable->columns * sizeof(float);
    const float *values = ls_read_bytes(reply, part.count, size);
    if (!values) return;
    if (pulled->gathered)
        memcpy(pulled->gathered->values + part.first * variable->columns, values,
               part.count * size);
    else
        ls_variable_buffer_write(pulled->buffer, pulled_vars->serving ? variable->serving_part : 0,
                                 part, values);
}

ls_status ls_shard_client_receive(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                                  ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (pulled_vars->collective && client->failure.status == LS_OK)
        client->failure.status = answer_together(client, &client->failure);
    for (size_t i = 0; i < client->count; i++) {
        if (pulled_vars->collective)
            ls_channel_accept(client, &client->channels[i]);
        else
            (void)ls_channel_receive(client, &client->channels[i]);
    }
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++)
        for (size_t slice = 0; slice < pulled->buffer->partition.count; slice++)
            if (is_wanted(pulled_vars, pulled, slice))
                fill(pulled_vars, pulled, part_of(pulled, slice),
                     &ls_channel_for(client, pulled->buffer, slice)->reader);
    for (size_t i = 0; i < client->count; i++)
        ls_channel_finish(client, &client->channels[i]);
    return ls_shard_client_status(client, err);
}

/* Closes the gaps of those that have no gradient, and gives the count of the rest. */
static size_t keep_summed(const ls_gathered_rows *gathered, ls_range places)
{
    const size_t columns = gathered->table->variable->columns;
    size_t to = places.first;
    for (size_t from = places.first; from < places.first + places.count;
         to += gathered->summed[from++]) {
        if (to == from || !gathered->summed[from]) continue;
        gathered->rows[to] = gathered->rows[from];
        memcpy(gathered->sums + to * columns, gathered->sums + from * columns,
               columns * sizeof(float));
    }
    return to - places.first;
}

/* Even a slice with no rows in the batch is named, since its average or state may move. */
static void write_gradient(ls_writer *request, const ls_pulled_var *pulled, size_t slice)
{
    const ls_gathered_rows *gathered = pulled->gathered;
    const size_t columns = pulled->buffer->variable->columns;
    ls_range part = part_of(pulled, slice);
    if (gathered) part.count = keep_summed(gathered, part);
    ls_write_slice(request, pulled->buffer, slice);
    ls_write_bytes(request, &pulled->squared_norm, sizeof(float));
    ls_write_word(request, part.count);
    if (gathered)
        ls_write_bytes(request, gathered->rows + part.first, part.count * sizeof(int32_t));
    ls_write_bytes(request, (gathered ? gathered->sums : pulled->write) + part.first * columns,
                   part.count * columns * sizeof(float));
}

ls_status ls_shard_client_push(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                               const ls_batch *batch, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (client->counts_batches) ls_shard_client_begin_step(client, batch->step);
    for (size_t i = 0; i < client->count; i++) {
        ls_writer *request = ls_channel_begin_write(client, &client->channels[i], LS_REQUEST_PUSH);
        ls_write_word(request, batch->step);
        ls_write_word(request, batch->learning_rate != NULL);
        ls_write_bytes(request, batch->learning_rate ? batch->learning_rate : &(double){0},
                       sizeof(double));
    }
    if (client->counts_batches) ls_shard_client_end_step(client);
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++)
        for (size_t slice = 0; pulled->written && slice < pulled->buffer->partition.count; slice++)
            write_gradient(&ls_channel_for(client, pulled->buffer, slice)->request, pulled, slice);
    for (size_t i = 0; i < client->count; i++)
        ls_channel_send(client, &client->channels[i]);
    return ls_shard_client_status(client, err);
}

ls_status ls_shard_client_settle(ls_param_store *store, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    LS_TRY(ls_shard_client_status(client, err));
    if (client->comm) {
        ls_slices_synchronize(client->own.slices);
        return ls_comm_barrier(client->comm, err);
    }
    for (size_t i = 0; i < client->count; i++) {
        (void)ls_channel_begin(&client->channels[i], LS_REQUEST_SETTLE);
        ls_channel_send(client, &client->channels[i]);
    }
    for (size_t i = 0; i < client->count; i++) {
        if (ls_read_word(ls_channel_receive(client, &client->channels[i]), 1))
            client->stopper = client->members[i].name;
        ls_channel_finish(client, &client->channels[i]);
    }
    return ls_shard_client_status(client, err);
}
