/* Opens and closes a shard client's connections to the tasks that own slices. */
#include <math.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "comm/connection/endpoint.h"
#include "distribute/shards/client_state.h"

static ls_status create(const ls_placement *placement, ls_comm *comm, ls_shard_client **out,
                        ls_error *err)
{
    const ls_cluster *cluster = &placement->cluster;
    ls_shard_client *client = *out = calloc(1, sizeof *client);
    if (!client) return ls_fail_memory(err);
    const size_t count = comm ? ls_comm_size(comm) : cluster->server_count;
    *client = (ls_shard_client){.store = {&ls_shard_store_calls, !comm},
                                .placement = placement,
                                .members = comm ? ls_comm_member(comm, 0) : cluster->servers,
                                .getting = PTHREAD_MUTEX_INITIALIZER,
                                .comm = comm};
    ls_error_set(
        &client->rpc.too_long, LS_UNSUPPORTED,
        "a step may send at most 1 GiB to one task; lower --batch-size, or use more servers");
    client->writes = LS_NEW(&client->arena, uint64_t, count);
    client->outgoing = LS_NEW(&client->arena, ls_buffer, count);
    client->incoming = LS_NEW(&client->arena, ls_buffer, count);
    LS_TRY(ls_arena_check(&client->arena, err));
    return ls_rpc_client_init(&client->rpc, count, LS_LONGEST_REQUEST, err);
}

static ls_status lead(ls_rpc_client *rpc, size_t server, ls_endpoint *endpoint,
                      const ls_member *member, uint64_t job, ls_error *err)
{
    ls_writer *request = ls_rpc_begin(rpc, server, LS_REQUEST_LEAD);
    ls_write_word(request, job);
    ls_write_word(request, rpc->count);
    (void)ls_rpc_dial_and_call(rpc, server, endpoint, member, LS_CHIEF_SERVICE);
    rpc->bytes_sent = 0; /* the report counts only the job's own traffic */
    return ls_rpc_finish(rpc, server, err);
}

ls_status ls_shard_client_open_servers(const ls_placement *placement, ls_endpoint *endpoint,
                                       uint64_t job, ls_shard_client **out, ls_error *err)
{
    LS_TRY(create(placement, NULL, out, err));
    ls_shard_client *client = *out;
    for (size_t i = 0; i < client->rpc.count; i++)
        LS_TRY(ls_is_async_worker(placement)
                   ? ls_endpoint_dial(endpoint, &client->members[i], ls_service_for_job(job).text,
                                      &client->rpc.channels[i].conn, err)
                   : lead(&client->rpc, i, endpoint, &client->members[i], job, err));
    /* A worker is then known to every server, and none will end without waiting for it. */
    return ls_shard_store_calls.settle(&client->store, err);
}

static void serve_peer(void *slices, ls_connection *conn)
{
    ls_shard_service service = ls_shard_service_of(slices, LS_REQUEST_PULL);
    (void)ls_shard_service_run(&service, conn, NULL);
}

static ls_status check_comm(void *comm, ls_error *err)
{
    return ls_comm_check(comm, err);
}

static ls_status accept_peer(ls_shard_client *client, ls_endpoint *endpoint, ls_error *err)
{
    const double deadline = ls_now() + client->placement->timeout;
    do {
        const ls_status status =
            ls_conn_threads_accept(&client->conn_threads, endpoint, LS_SHARDS_SERVICE,
                                   LS_CANCEL_POLL_SECONDS, serve_peer, client->own.slices, err);
        if (status != LS_NOT_FOUND) return status;
        LS_TRY(ls_comm_check(client->comm, err));
    } while (ls_now() < deadline);
    return ls_fail(err, LS_IO_ERROR,
                   "a worker did not reach the port of {peer:%s}, as --shard-tables needs",
                   client->placement->cluster.self->name);
}

static ls_status connect_peers(ls_shard_client *client, ls_endpoint *endpoint, ls_error *err)
{
    ls_comm *comm = client->comm;
    ls_endpoint_offer(endpoint, LS_SHARDS_SERVICE);
    LS_TRY(ls_comm_barrier(comm, err)); /* all have made their offer */
    for (size_t rank = 0; rank < client->rpc.count; rank++)
        if (rank != client->placement->worker)
            LS_TRY(ls_endpoint_dial_cancellable(endpoint, ls_comm_member(comm, rank),
                                                LS_SHARDS_SERVICE, (ls_canceller){check_comm, comm},
                                                &client->rpc.channels[rank].conn, err));
    for (size_t i = 1; i < client->rpc.count; i++)
        LS_TRY(accept_peer(client, endpoint, err));
    return LS_OK;
}

ls_status ls_shard_client_open_peers(const ls_placement *placement, ls_endpoint *endpoint,
                                     ls_comm *comm, ls_shard_client **out, ls_error *err)
{
    LS_TRY(create(placement, comm, out, err));
    ls_shard_client *client = *out;
    const char *name = placement->cluster.self->name;
    LS_TRY(ls_slices_create(name, placement->worker, client->rpc.count, &client->own.slices, err));
    client->own = ls_shard_service_of(client->own.slices, LS_REQUEST_PULL);
    client->own.rpc.client = name;
    client->rpc.local = &client->own.rpc;
    client->rpc.failure.status = connect_peers(client, endpoint, &client->rpc.failure);
    return ls_error_pass(err, &client->rpc.failure);
}

void ls_shard_client_leave(ls_shard_client *client, const ls_error *why, bool linger)
{
    if (!client) return;
    const char *name = client->placement->cluster.self->name;
    if (!why && client->store.holds_all && !ls_is_async_worker(client->placement) &&
        client->rpc.count > 0) {
        ls_write_word(ls_rpc_begin(&client->rpc, 0, LS_REQUEST_END), linger);
        (void)ls_rpc_call_all(&client->rpc, NULL);
    }
    ls_error reason = why ? *why : client->rpc.failure;
    const ls_error *told = reason.status != LS_OK ? &reason : NULL;
    if (told) ls_error_prefix(&reason, "{peer:%s} failed", name);
    ls_rpc_client_disconnect(&client->rpc, told);
    ls_conn_threads_stop(&client->conn_threads, told ? 0 : (double)INFINITY, told);
    client->comm = NULL;
    if (client->rpc.failure.status == LS_OK)
        ls_error_set(&client->rpc.failure, LS_CONFLICT,
                     "{peer:%s} has left the job that holds the tables", name);
}

void ls_shard_client_destroy(ls_shard_client *client)
{
    if (!client) return;
    for (size_t i = 0; i < client->rpc.count; i++)
        ls_buffer_release(&client->incoming[i]);
    ls_rpc_client_release(&client->rpc, NULL);
    ls_arena_release(&client->own.arena);
    ls_slices_destroy(client->own.slices);
    ls_arena_release(&client->arena);
    free(client);
}

ls_param_store *ls_shard_client_store(ls_shard_client *client)
{
    return client ? &client->store : NULL;
}

uint64_t ls_shard_client_bytes_sent(const ls_shard_client *client)
{
    return client && !client->comm ? client->rpc.bytes_sent : 0;
}

const char *ls_shard_client_stopper(const ls_shard_client *client)
{
    return client ? client->stopper : NULL;
}

ls_status ls_shard_client_check(ls_shard_client *client, ls_error *err)
{
    for (size_t i = 0; client->rpc.failure.status == LS_OK && i < client->rpc.count; i++)
        client->rpc.failure.status =
            ls_connection_check(client->rpc.channels[i].conn, &client->rpc.failure);
    return ls_error_pass(err, &client->rpc.failure);
}

ls_status ls_shard_client_start_over(ls_shard_client *client, ls_error *err)
{
    if (!client) return LS_OK;
    client->counts_batches = false;
    if (!client->comm) return LS_OK;
    LS_TRY(ls_comm_barrier(client->comm, err));
    ls_slices_clear(client->own.slices);
    client->variable_count = 0;
    return LS_OK;
}

void ls_shard_client_begin_step(ls_shard_client *client, uint64_t step)
{
    client->idempotency_key = step + 1;
    for (size_t i = 0; i < client->rpc.count; i++)
        client->writes[i] = 0;
}

void ls_shard_client_end_step(ls_shard_client *client)
{
    client->idempotency_key = 0;
}

void ls_shard_client_count_batches(ls_shard_client *client)
{
    client->counts_batches = true;
}
