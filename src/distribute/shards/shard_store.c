/* A shard client's calls as a parameter store: it makes variables on the tasks that own their
 * slices, and moves their rows. */
#include "distribute/shards/client_state.h"
#include "graph/describe.h"

static size_t owner_of(const ls_shard_client *client, const ls_variable_buffer *buffer,
                       size_t slice)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): what is stored has an owner
    return (buffer->first_owner + slice) % client->rpc.count;
}

/* Starts a request that must be applied only once. */
static ls_writer *begin_write(ls_shard_client *client, size_t owner, ls_request_kind kind)
{
    ls_writer *request = ls_rpc_begin(&client->rpc, owner, kind);
    ls_write_word(request, client->idempotency_key);
    ls_write_word(request, client->writes[owner]++);
    return request;
}

/* Adds a slice's name to its owner's request, and gives that. */
static ls_writer *write_slice(ls_shard_client *client, const ls_variable_buffer *buffer,
                              size_t slice)
{
    ls_writer *request = &client->rpc.channels[owner_of(client, buffer, slice)].request;
    ls_write_word(request, buffer->number);
    ls_write_word(request, slice);
    return request;
}

static ls_status add_to_peers(ls_shard_client *client, const ls_graph *graph,
                              ls_variable_buffer *added, size_t count, ls_error *err)
{
    ls_arena arena = {0};
    ls_slicing *wanted = LS_NEW(&arena, ls_slicing, count);
    size_t tables = 0;
    for (ls_variable_buffer *each = added; wanted && each < added + count; each++) {
        if (!each->store) continue;
        each->partition = (ls_partition){.rows = each->variable->rows, .count = client->rpc.count};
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
        client->next_owner = (client->next_owner + each->partition.count) % client->rpc.count;
        list = ls_json_push(list, json_pack("[siibi]", each->variable->name,
                                            (int)each->partition.rows, (int)each->partition.count,
                                            each->partition.by_mod, (int)each->first_owner));
    }
    ls_writer *request = ls_rpc_begin(&client->rpc, 0, LS_REQUEST_ADD);
    ls_write_json(request, description);
    ls_write_json(request, list);
    json_decref(description);
    json_decref(list);
    client->unpublished = true;
    return ls_rpc_call_all(&client->rpc, err);
}

static ls_status attach(ls_shard_client *client, ls_variable_buffer *buffer, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    ls_write_text(ls_rpc_begin(&client->rpc, 0, LS_REQUEST_ATTACH), ls_text_of(variable->name));
    ls_reader *reply = ls_rpc_call(&client->rpc, 0);
    buffer->number = ls_read_word(reply, SIZE_MAX);
    const size_t rows = ls_read_word(reply, INT32_MAX), columns = ls_read_word(reply, INT32_MAX),
                 parts = ls_read_word(reply, LS_MOST_PARTS),
                 count = ls_read_word(reply, ls_min(rows, LS_MOST_SLICES));
    buffer->partition =
        (ls_partition){.rows = rows, .count = count, .by_mod = ls_read_word(reply, 1)};
    buffer->first_owner = ls_read_word(reply, client->rpc.count - 1);
    reply->failed |= count == 0;
    LS_TRY(ls_rpc_finish(&client->rpc, 0, err));
    if (rows == variable->rows && columns == variable->columns && parts == variable->part_count)
        return LS_OK;
    return ls_fail(err, LS_CONFLICT,
                   "variable '%s' is [%zu, %zu] here, and [%zu, %zu] or under another optimizer on "
                   "the chief; every worker must build the same model",
                   variable->name, variable->rows, variable->columns, rows, columns);
}

static ls_status add(ls_param_store *store, const ls_graph *graph, ls_variable_buffer *added,
                     size_t count, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    ls_error why = client->rpc.failure;
    if (why.status == LS_OK && !ls_is_async_worker(client->placement))
        why.status =
            (client->comm ? add_to_peers : add_to_servers)(client, graph, added, count, &why);
    for (size_t i = 0; why.status == LS_OK && ls_is_async_worker(client->placement) && i < count;
         i++)
        why.status = attach(client, &added[i], &why);
    /* The weights list these now, so they must never be reached. */
    client->rpc.failure = why;
    return ls_error_pass(err, &client->rpc.failure);
}

static ls_status initialize(ls_param_store *store, uint64_t seed, ls_pool *pool, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (client->comm) ls_slices_initialize(client->own.slices, seed, pool);
    if (client->comm || ls_is_async_worker(client->placement)) return LS_OK;
    ls_write_word(ls_rpc_begin(&client->rpc, 0, LS_REQUEST_INITIALIZE), seed);
    return ls_rpc_call_all(&client->rpc, err);
}

ls_status ls_shard_client_publish(ls_shard_client *client, ls_error *err)
{
    if (!client || !client->unpublished) return LS_OK;
    client->unpublished = false;
    (void)ls_rpc_begin(&client->rpc, 0, LS_REQUEST_PUBLISH);
    return ls_rpc_call_all(&client->rpc, err);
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
    const size_t owner = owner_of(client, job->buffer, slice);
    if (job->to)
        (void)ls_rpc_begin(&client->rpc, owner, LS_REQUEST_GET);
    else
        ls_write_word(begin_write(client, owner, LS_REQUEST_PUT), job->adds);
    ls_writer *request = write_slice(client, job->buffer, slice);
    ls_write_word(request, job->part);
    ls_write_word(request, rows.first);
    ls_write_word(request, rows.count);
    for (size_t i = 0; job->from && i < rows.count; i++)
        ls_write_bytes(request, job->from + offset_of(job, slice, rows.first + i), size);
    const char *values =
        ls_read_bytes(ls_rpc_call(&client->rpc, owner), job->to ? rows.count : 0, size);
    for (size_t i = 0; job->to && values && i < rows.count; i++)
        memcpy(job->to + offset_of(job, slice, rows.first + i), values + i * size, size);
    (void)ls_rpc_finish(&client->rpc, owner, NULL);
}

static ls_status move(ls_shard_client *client, const transfer *job, ls_error *err)
{
    enum { VALUES_AT_A_TIME = 1 << 20 };
    const ls_partition partition = job->buffer->partition;
    const size_t most = ls_ceil_div(VALUES_AT_A_TIME, job->buffer->variable->columns);
    (void)pthread_mutex_lock(&client->getting);
    for (size_t slice = 0; client->rpc.failure.status == LS_OK && slice < partition.count;
         slice++) {
        const ls_range rows = ls_slice_rows_of(partition, slice, job->ids);
        for (size_t done = 0; done < rows.count; done += most)
            move_rows(client, job, slice,
                      (ls_range){rows.first + done, ls_min(most, rows.count - done)});
    }
    const ls_status status = ls_error_pass(err, &client->rpc.failure);
    (void)pthread_mutex_unlock(&client->getting);
    return status;
}

static ls_status get(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                     ls_range rows, float *values, ls_error *err)
{
    transfer job = {.buffer = buffer, .part = part, .ids = rows};
    job.to = values;
    return move((ls_shard_client *)store, &job, err);
}

static ls_status put(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                     ls_range rows, const float *values, bool adds, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    const transfer job = {
        .buffer = buffer, .part = part, .ids = rows, .to = NULL, .from = values, .adds = adds};
    if (store->holds_all) return move(client, &job, err);
    LS_TRY(ls_error_pass(err, &client->rpc.failure));
    const size_t rank = client->placement->worker;
    const ls_range own = ls_slice_rows_of(buffer->partition, rank, rows);
    ls_slice *slice = ls_slices_find(client->own.slices, buffer->number)->slices[rank];
    (void)pthread_mutex_lock(&slice->lock);
    if (own.count > 0)
        ls_slice_assign(slice, part, own, values + offset_of(&job, rank, own.first), adds);
    (void)pthread_mutex_unlock(&slice->lock);
    return LS_OK;
}

/* A step's traffic: one request to each owner for all that it pulls, and one with all that it
 * pushes. */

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

static ls_status request_pull(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                              ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    for (size_t i = 0; i < client->rpc.count; i++)
        ls_write_word(ls_rpc_begin(&client->rpc, i, LS_REQUEST_PULL), pulled_vars->serving);
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++) {
        for (size_t slice = 0; slice < pulled->buffer->partition.count; slice++) {
            if (!is_wanted(pulled_vars, pulled, slice)) continue;
            const ls_range part = part_of(pulled, slice);
            ls_writer *request = write_slice(client, pulled->buffer, slice);
            ls_write_word(request, part.count);
            if (pulled->gathered)
                ls_write_bytes(request, pulled->gathered->rows + part.first,
                               part.count * sizeof(int32_t));
        }
    }
    for (size_t i = 0; !pulled_vars->collective && i < client->rpc.count; i++)
        ls_rpc_send(&client->rpc, i);
    return ls_error_pass(err, &client->rpc.failure);
}

/* Exchanges each channel's request, or else its reply, for the one that the other worker has for
 * us. */
static ls_status trade(ls_shard_client *client, bool replies, ls_error *err)
{
    for (size_t rank = 0; rank < client->rpc.count; rank++) {
        const ls_rpc_channel *channel = &client->rpc.channels[rank];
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
    for (size_t rank = 0; rank < client->rpc.count; rank++) {
        ls_rpc_channel *channel = &client->rpc.channels[rank];
        client->own.rpc.client = client->members[rank].name;
        LS_TRY(ls_rpc_answer(&client->own.rpc,
                             rank == own ? &channel->request.bytes : &client->incoming[rank],
                             &channel->reply, err));
    }
    LS_TRY(trade(client, true, err));
    for (size_t rank = 0; rank < client->rpc.count; rank++) {
        if (rank == own) continue;
        client->rpc.channels[rank].reply.bytes = client->incoming[rank];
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

static ls_status receive_pull(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                              ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (pulled_vars->collective && client->rpc.failure.status == LS_OK)
        client->rpc.failure.status = answer_together(client, &client->rpc.failure);
    for (size_t i = 0; i < client->rpc.count; i++)
        (void)ls_rpc_receive(&client->rpc, i);
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++)
        for (size_t slice = 0; slice < pulled->buffer->partition.count; slice++)
            if (is_wanted(pulled_vars, pulled, slice))
                fill(pulled_vars, pulled, part_of(pulled, slice),
                     &client->rpc.channels[owner_of(client, pulled->buffer, slice)].results);
    for (size_t i = 0; i < client->rpc.count; i++)
        (void)ls_rpc_finish(&client->rpc, i, NULL);
    return ls_error_pass(err, &client->rpc.failure);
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
static void write_gradient(ls_shard_client *client, const ls_pulled_var *pulled, size_t slice)
{
    const ls_gathered_rows *gathered = pulled->gathered;
    const size_t columns = pulled->buffer->variable->columns;
    ls_range part = part_of(pulled, slice);
    if (gathered) part.count = keep_summed(gathered, part);
    ls_writer *request = write_slice(client, pulled->buffer, slice);
    ls_write_bytes(request, &pulled->squared_norm, sizeof(float));
    ls_write_word(request, part.count);
    if (gathered)
        ls_write_bytes(request, gathered->rows + part.first, part.count * sizeof(int32_t));
    ls_write_bytes(request, (gathered ? gathered->sums : pulled->write) + part.first * columns,
                   part.count * columns * sizeof(float));
}

static ls_status push(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                      const ls_batch *batch, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    if (client->counts_batches) ls_shard_client_begin_step(client, batch->step);
    for (size_t i = 0; i < client->rpc.count; i++) {
        ls_writer *request = begin_write(client, i, LS_REQUEST_PUSH);
        ls_write_word(request, batch->step);
        ls_write_word(request, batch->learning_rate != NULL);
        ls_write_bytes(request, batch->learning_rate ? batch->learning_rate : &(double){0},
                       sizeof(double));
    }
    if (client->counts_batches) ls_shard_client_end_step(client);
    for (const ls_pulled_var *pulled = pulled_vars->list;
         pulled < pulled_vars->list + pulled_vars->count; pulled++)
        for (size_t slice = 0; pulled->written && slice < pulled->buffer->partition.count; slice++)
            write_gradient(client, pulled, slice);
    for (size_t i = 0; i < client->rpc.count; i++)
        ls_rpc_send(&client->rpc, i);
    return ls_error_pass(err, &client->rpc.failure);
}

static ls_status settle(ls_param_store *store, ls_error *err)
{
    ls_shard_client *client = (ls_shard_client *)store;
    LS_TRY(ls_error_pass(err, &client->rpc.failure));
    if (client->comm) {
        ls_slices_synchronize(client->own.slices);
        return ls_comm_barrier(client->comm, err);
    }
    (void)ls_rpc_begin(&client->rpc, 0, LS_REQUEST_SETTLE);
    ls_rpc_send_all(&client->rpc);
    for (size_t i = 0; i < client->rpc.count; i++) {
        if (ls_read_word(ls_rpc_receive(&client->rpc, i), 1))
            client->stopper = client->members[i].name;
        (void)ls_rpc_finish(&client->rpc, i, NULL);
    }
    return ls_error_pass(err, &client->rpc.failure);
}

const ls_param_store_calls ls_shard_store_calls = {.add = add,
                                                   .initialize = initialize,
                                                   .get = get,
                                                   .put = put,
                                                   .request = request_pull,
                                                   .receive = receive_pull,
                                                   .push = push,
                                                   .settle = settle};
