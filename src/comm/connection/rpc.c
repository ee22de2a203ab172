#include "comm/connection/rpc.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "comm/connection/endpoint.h"

/* Whether `stopping` is found set before anything comes. */
static bool stops_first(ls_connection *conn, const atomic_bool *stopping)
{
    while (stopping && !ls_connection_poll(conn, LS_CANCEL_POLL_SECONDS))
        if (*stopping) return true;
    return false;
}

ls_status ls_rpc_check(ls_rpc_server *server, ls_error *err)
{
    return ls_reader_finish(&server->request, server->client, err);
}

static ls_status run(ls_rpc_server *server, ls_rpc_handler *handler, ls_writer *reply,
                     ls_error *err)
{
    ls_error why;
    server->reply = reply;
    ls_writer_clear(reply);
    ls_write_outcome(reply, NULL);
    why.status = handler(server, &why);
    if (why.status == LS_OK)
        why.status = reply->failed ? ls_fail_memory(&why) : ls_rpc_check(server, &why);
    if (why.status == LS_OK || server->failure_is_final) return ls_error_pass(err, &why);
    char subject[LS_NAME_SIZE];
    (void)ls_error_get(&why, LS_ERROR_PEER, subject, sizeof subject);
    if (server->name && strcmp(subject, server->name) != 0)
        ls_error_prefix(&why, "{peer:%s}", server->name);
    ls_writer_clear(reply);
    ls_write_outcome(reply, &why);
    return LS_OK;
}

ls_status ls_rpc_answer(ls_rpc_server *server, const ls_buffer *request, ls_writer *reply,
                        ls_error *err)
{
    server->request = ls_reader_of(request);
    const size_t kind = ls_read_word(&server->request, server->last_kind);
    server->request.failed |= kind < server->first_kind;
    return run(server, server->request.failed ? ls_rpc_check : server->handlers[kind], reply, err);
}

static ls_status serve_next(ls_rpc_server *server, ls_buffer *request, ls_writer *reply,
                            ls_error *err)
{
    if (stops_first(server->conn, server->stopping)) {
        server->request = (ls_reader){0};
        server->ended = true;
        LS_TRY(run(server, server->on_stop, reply, err));
    } else {
        LS_TRY(ls_connection_receive(server->conn, server->longest, request, err));
        LS_TRY(ls_rpc_answer(server, request, reply, err));
    }
    if (reply->failed) return ls_fail_memory(err);
    return ls_connection_send(server->conn, reply->bytes.data, reply->bytes.size, err);
}

ls_status ls_rpc_serve(ls_rpc_server *server, ls_connection *conn, ls_error *err)
{
    ls_buffer request = {0};
    ls_writer reply = {0};
    ls_status status = LS_OK;
    server->conn = conn;
    server->client = ls_connection_peer(conn);
    while (status == LS_OK && !server->ended)
        status = serve_next(server, &request, &reply, err);
    server->reply = NULL;
    ls_buffer_release(&request);
    ls_buffer_release(&reply.bytes);
    return status;
}

ls_status ls_rpc_client_init(ls_rpc_client *client, size_t count, size_t longest, ls_error *err)
{
    client->channels = calloc(count, sizeof *client->channels);
    client->count = client->channels ? count : 0;
    client->longest = longest;
    return client->channels ? LS_OK : ls_fail_memory(err);
}

void ls_rpc_client_disconnect(ls_rpc_client *client, const ls_error *why)
{
    for (size_t i = 0; i < client->count; i++) {
        ls_connection_close(client->channels[i].conn, why);
        client->channels[i].conn = NULL;
    }
}

void ls_rpc_client_release(ls_rpc_client *client, const ls_error *why)
{
    ls_rpc_client_disconnect(client, why);
    for (size_t i = 0; i < client->count; i++) {
        ls_buffer_release(&client->channels[i].request.bytes);
        ls_buffer_release(&client->channels[i].reply.bytes);
    }
    free(client->channels);
}

ls_writer *ls_rpc_begin(ls_rpc_client *client, size_t to, size_t kind)
{
    ls_writer *request = &client->channels[to].request;
    ls_writer_clear(request);
    ls_write_word(request, kind);
    return request;
}

static void send_on(ls_rpc_client *client, ls_rpc_channel *channel, const ls_writer *request)
{
    ls_error *failure = &client->failure;
    if (failure->status != LS_OK) return;
    if (request->failed) {
        (void)ls_fail_memory(failure);
    } else if (request->bytes.size > client->longest && client->too_long.status != LS_OK) {
        *failure = client->too_long;
    } else if (channel->conn) {
        /* If the peer has gone, receiving says why, after anything that it sent first. */
        (void)ls_connection_send(channel->conn, request->bytes.data, request->bytes.size, NULL);
        client->bytes_sent += request->bytes.size;
        channel->unanswered++;
    } else {
        (void)ls_rpc_answer(client->local, &request->bytes, &channel->reply, failure);
    }
}

void ls_rpc_send(ls_rpc_client *client, size_t to)
{
    send_on(client, &client->channels[to], &client->channels[to].request);
}

void ls_rpc_send_all(ls_rpc_client *client)
{
    for (size_t i = 0; i < client->count; i++)
        send_on(client, &client->channels[i], &client->channels->request);
}

/* With the endpoint's lock. */
static const ls_connection *first_lost(const ls_rpc_client *client)
{
    for (const ls_rpc_channel *each = client->channels; each < client->channels + client->count;
         each++)
        if (each->unanswered > 0 && each->conn->ending && ls_queue_size(&each->conn->inbox) == 0)
            return each->conn;
    return NULL;
}

static ls_status take_reply(const ls_rpc_client *client, ls_rpc_channel *channel, ls_error *err)
{
    ls_connection *conn = channel->conn;
    if (stops_first(conn, client->stopping))
        return ls_fail(err, LS_INTERRUPTED, "the wait for {peer:%s} was stopped",
                       conn->theirs.name);
    const ls_connection *lost = NULL;
    ls_endpoint_lock(conn->endpoint);
    while (ls_queue_size(&conn->inbox) == 0 && !(lost = first_lost(client)))
        (void)ls_endpoint_wait(conn->endpoint, INFINITY); /* silence ends a connection */
    const ls_status status = lost ? ls_error_pass(err, &lost->end) : LS_OK;
    ls_endpoint_unlock(conn->endpoint);
    LS_TRY(status);
    channel->unanswered--;
    return ls_connection_receive(conn, client->longest, &channel->reply.bytes, err);
}

ls_reader *ls_rpc_receive(ls_rpc_client *client, size_t from)
{
    ls_rpc_channel *channel = &client->channels[from];
    ls_error *failure = &client->failure;
    while (failure->status == LS_OK) {
        if (channel->unanswered > 0 && take_reply(client, channel, failure) != LS_OK) break;
        channel->results = ls_reader_of(&channel->reply.bytes);
        if (channel->reply.failed)
            (void)ls_fail_memory(failure);
        else if (ls_read_outcome(&channel->results, failure) == LS_OK && channel->unanswered == 0)
            return &channel->results;
    }
    channel->results.failed = true;
    return &channel->results;
}

ls_status ls_rpc_finish(ls_rpc_client *client, size_t from, ls_error *err)
{
    const ls_rpc_channel *channel = &client->channels[from];
    if (client->failure.status == LS_OK)
        (void)ls_reader_finish(&channel->results,
                               channel->conn ? channel->conn->theirs.name : client->local->name,
                               &client->failure);
    return ls_error_pass(err, &client->failure);
}

ls_reader *ls_rpc_call(ls_rpc_client *client, size_t to)
{
    ls_rpc_send(client, to);
    return ls_rpc_receive(client, to);
}

ls_status ls_rpc_call_all(ls_rpc_client *client, ls_error *err)
{
    ls_rpc_send_all(client);
    for (size_t i = 0; i < client->count; i++) {
        (void)ls_rpc_receive(client, i);
        LS_TRY(ls_rpc_finish(client, i, err));
    }
    return LS_OK;
}

ls_reader *ls_rpc_dial_and_call(ls_rpc_client *client, size_t to, ls_endpoint *endpoint,
                                const ls_member *peer, const char *service)
{
    ls_rpc_channel *channel = &client->channels[to];
    ls_error *failure = &client->failure;
    for (;; *failure = (ls_error){0}) {
        if (failure->status == LS_OK)
            (void)ls_endpoint_dial(endpoint, peer, service, &channel->conn, failure);
        ls_reader *results = ls_rpc_call(client, to);
        if (!channel->conn || ls_connection_ending_of(channel->conn) != LS_CONNECTION_UNTAKEN)
            return results;
        ls_connection_close(channel->conn, NULL);
        channel->conn = NULL;
        channel->unanswered = 0;
    }
}

typedef struct ls_conn_thread {
    struct ls_conn_thread *next;
    ls_connection *conn;
    ls_connection_handler *handler;
    void *context;
    pthread_t thread;
    atomic_bool returned;
} conn_thread;

static void *run_thread(void *argument)
{
    conn_thread *self = argument;
    (void)ls_float_mode_enter();
    ls_thread_stop_preempting();
    self->handler(self->context, self->conn);
    ls_connection_hang_up(self->conn, NULL, LS_PARTING_SECONDS);
    self->returned = true;
    return NULL;
}

ls_status ls_conn_threads_add(ls_conn_threads *all, ls_connection *conn,
                              ls_connection_handler *handler, void *context, ls_error *err)
{
    ls_error why = {0};
    conn_thread *added = calloc(1, sizeof *added);
    if (added)
        *added =
            (conn_thread){.next = all->first, .conn = conn, .handler = handler, .context = context};
    why.status =
        added ? ls_thread_start(&added->thread, run_thread, added, &why) : ls_fail_memory(&why);
    if (why.status == LS_OK) {
        all->first = added;
        return LS_OK;
    }
    ls_connection_close(conn, &why);
    free(added);
    return ls_error_pass(err, &why);
}

static void clear_away(conn_thread **place)
{
    conn_thread *gone = *place;
    *place = gone->next;
    (void)pthread_join(gone->thread, NULL);
    ls_connection_close(gone->conn, NULL);
    free(gone);
}

bool ls_conn_threads_busy(ls_conn_threads *all)
{
    for (conn_thread **place = &all->first; *place;) {
        if ((*place)->returned)
            clear_away(place);
        else
            place = &(*place)->next;
    }
    return all->first != NULL;
}

ls_status ls_conn_threads_accept(ls_conn_threads *all, ls_endpoint *endpoint, const char *service,
                                 double seconds, ls_connection_handler *handler, void *context,
                                 ls_error *err)
{
    ls_connection *conn = NULL;
    LS_TRY(ls_endpoint_accept(endpoint, service, seconds, &conn, err));
    (void)ls_conn_threads_busy(all);
    return conn ? ls_conn_threads_add(all, conn, handler, context, err) : LS_NOT_FOUND;
}

void ls_conn_threads_stop(ls_conn_threads *all, double seconds, const ls_error *why)
{
    for (const double end = ls_now() + seconds; ls_conn_threads_busy(all) && ls_now() < end;)
        ls_nap();
    const double end = ls_now() + LS_PARTING_SECONDS;
    for (const conn_thread *each = all->first; each; each = each->next)
        ls_connection_hang_up(each->conn, why, end - ls_now());
    while (all->first)
        clear_away(&all->first);
}
