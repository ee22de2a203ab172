/* Makes variables on the tasks that own their slices, and moves runs of their rows. */
#include "distribute/shards/channels.h"
#include "distribute/shards/slice_update.h"
#include "graph/describe.h"

static ls_status add_to_peers(ls_shard_client *client, const ls_graph *graph,
                              ls_variable_buffer *added, size_t count, ls_error *err)
{
    ls_arena arena = {0};
    ls_slicing *wanted = LS_NEW(&arena, ls_slicing, count);
    size_t tables = 0;
    for (ls_variable_buffer *each = added; wanted && each < added + count; each++) {
        if (!each->store) continue;
        each->partition = (ls_partition){.rows = each->variable->rows, .count = client->count};
        wanted[tables++] = (ls_slicing){.name = each->variable->name, .partition = each->partition};
    }
    const ls_status status = wanted ? ls_slices_add(client->own.slices, graph, wanted, tables, err)
                                    : ls_fail_memory(err);
    ls_arena_release(&arena);
    const size_t rank = client->placement->worker;
    for (ls_variable_buffer *each = added; status == LS_OK && each < added + count; each++) {
        if (!each->store) continue;
        each->number = client->variable_count++;
        each->data = ls_slices_find(client->own.slices, each->number)->slices[rank]->buffer.data;
        each->held =
            (ls_range){ls_slice_id(each->partition, rank, 0), ls_slice_size(each->partition, rank)};
    }
    return status;
}

/* The slices go round the servers, each variable starting where the last one ended. */
static ls_status add_to_servers(ls_shard_client *client, const ls_graph *graph,
                                ls_variable_buffer *added, size_t count, ls_error *err)
{
    for (ls_variable_buffer *each = added; each < added + count; each++)
        LS_TRY(ls_partition_variable(&client->placement->partitioning, each->variable,
                                     &each->partition, err));
    json_t *list = json_array(), *description = ls_graph_describe(graph);
    for (ls_variable_buffer *each = added; each < added + count; each++) {
        each->number = client->variable_count++;
        each->first_owner = client->next_owner;
        client->next_owner = (client->next_owner + each->partition.count) % client->count;
        list = ls_json_push(list, json_pack("[siibi]", each->variable->name,
                                            (int)each->partition.rows, (int)each->partition.count,
                                            each->partition.by_mod, (int)each->first_owner));
    }
    ls_writer *request = ls_channel_begin(client->channels, LS_REQUEST_ADD);
    ls_write_json(request, description);
    ls_write_json(request, list);
    json_decref(description);
    json_decref(list);
    client->unpublished = true;
    return ls_channels_send_all(client, err);
}

static ls_status attach(ls_shard_client *client, ls_variable_buffer *buffer, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    ls_write_text(ls_channel_begin(client->channels, LS_REQUEST_ATTACH),
                  ls_text_of(variable->name));
    ls_channel_send(client, client->channels);
    ls_reader *reply = ls_channel_receive(client, client->channels);
    buffer->number = ls_read_word(reply, SIZE_MAX);
    const size_t rows = ls_read_word(reply, INT32_MAX), columns = ls_read_word(reply, INT32_MAX),
                 parts = ls_read_word(reply, LS_MOST_PARTS),
                 count = ls_read_word(reply, ls_min(rows, LS_MOST_SLICES));
    buffer->partition =
        (ls_partition){.rows = rows, .count = count, .by_mod = ls_read_word(reply, 1)};
    buffer->first_owner = ls_read_word(reply, client->count - 1);
    reply->failed |= count == 0;
    ls_channel_finish(client, client->channels);
    LS_TRY(ls_shard_client_status(client, err));
    if (rows == variable->rows && columns == variable->columns && parts == variable->part_count)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "variable '%s' is [%zu, %zu] here, and [%zu, %zu] or under another optimizer on "
                   "the chief; every worker must build the same model",
                   variable->name, variable->rows, variable->columns, rows, columns);
}

ls_status ls_shard_client_add(ls_param_store *store, const ls_graph *graph,
                              ls_variable_buffer *added, size_t count, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    ls_error why = client->failure;
    if (why.status == LS_OK && !ls_is_async_worker(client->placement))
        why.status =
            (client->comm ? add_to_peers : add_to_servers)(client, graph, added, count, &why);
    for (size_t i = 0; why.status == LS_OK && ls_is_async_worker(client->placement) && i < count;
         i++)
        why.status = attach(client, &added[i], &why);
    /* The weights list these now, so they must never be reached. */
    client->failure = why;
    return ls_shard_client_status(client, err);
}

ls_status ls_shard_client_initialize(ls_param_store *store, uint64_t seed, ls_pool *pool,
                                     ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (client->comm) ls_slices_initialize(client->own.slices, seed, pool);
    if (client->comm || ls_is_async_worker(client->placement)) return LS_OK;
    ls_write_word(ls_channel_begin(client->channels, LS_REQUEST_INITIALIZE), seed);
    return ls_channels_send_all(client, err);
}

ls_status ls_shard_client_publish(ls_shard_client *client, ls_error *err)
{
    if (!client || !client->unpublished) return LS_OK;
    client->unpublished = false;
    (void)ls_channel_begin(client->channels, LS_REQUEST_PUBLISH);
    return ls_channels_send_all(client, err);
}

/* Some rows of one part, between here and the owners. Just one of `to` and `from` is set. */
typedef struct transfer {
    const ls_variable_buffer *buffer;
    size_t part;
    ls_range ids;
    float *to;
    const float *from;
    bool adds;
} transfer;

/* Where one of a slice's rows is among the transfer's values. */
static size_t offset_of(const transfer *job, size_t slice, size_t row)
{
    return (ls_slice_id(job->buffer->partition, slice, row) - job->ids.first) *
           job->buffer->variable->columns;
}

static void move_rows(ls_shard_client *client, const transfer *job, size_t slice, ls_range rows)
{
    const size_t size = job->buffer->variable->columns * sizeof(float);
    ls_channel *channel = ls_channel_for(client, job->buffer, slice);
    ls_writer *request = job->to ? ls_channel_begin(channel, LS_REQUEST_GET)
                                 : ls_channel_begin_write(client, channel, LS_REQUEST_PUT);
    if (job->from) ls_write_word(request, job->adds);
    ls_write_slice(request, job->buffer, slice);
    ls_write_word(request, job->part);
    ls_write_word(request, rows.first);
    ls_write_word(request, rows.count);
    for (size_t i = 0; job->from && i < rows.count; i++)
        ls_write_bytes(request, job->from + offset_of(job, slice, rows.first + i), size);
    ls_channel_send(client, channel);
    const char *values =
        ls_read_bytes(ls_channel_receive(client, channel), job->to ? rows.count : 0, size);
    for (size_t i = 0; job->to && values && i < rows.count; i++)
        memcpy(job->to + offset_of(job, slice, rows.first + i), values + i * size, size);
    ls_channel_finish(client, channel);
}

static ls_status move(ls_shard_client *client, const transfer *job, ls_error *err)
{
    enum { VALUES_AT_A_TIME = 1 << 20 };
    const ls_partition partition = job->buffer->partition;
    const size_t most = ls_ceil_div(VALUES_AT_A_TIME, job->buffer->variable->columns);
    (void)pthread_mutex_lock(&client->getting);
    for (size_t slice = 0; client->failure.status == LS_OK && slice < partition.count; slice++) {
        const ls_range rows = ls_slice_rows_of(partition, slice, job->ids);
        for (size_t done = 0; done < rows.count; done += most)
            move_rows(client, job, slice,
                      (ls_range){rows.first + done, ls_min(most, rows.count - done)});
    }
    const ls_status status = ls_shard_client_status(client, err);
    (void)pthread_mutex_unlock(&client->getting);
    return status;
}

ls_status ls_shard_client_get(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                              ls_range rows, float *values, ls_error *err)
{
    transfer job = {.buffer = buffer, .part = part, .ids = rows};
    job.to = values;
    return move((ls_shard_client *)store, &job, err);
}

ls_status ls_shard_client_put(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                              ls_range rows, const float *values, bool adds, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    const transfer job = {
        .buffer = buffer, .part = part, .ids = rows, .to = NULL, .from = values, .adds = adds};
    if (store->holds_all) return move(client, &job, err);
    LS_TRY(ls_shard_client_status(client, err));
    const size_t rank = client->placement->worker;
    const ls_range own = ls_slice_rows_of(buffer->partition, rank, rows);
    ls_slice *slice = ls_slices_find(client->own.slices, buffer->number)->slices[rank];
    (void)pthread_mutex_lock(&slice->lock);
    if (own.count > 0)
        ls_slice_assign(slice, part, own, values + offset_of(&job, rank, own.first), adds);
    (void)pthread_mutex_unlock(&slice->lock);
    return LS_OK;
}
