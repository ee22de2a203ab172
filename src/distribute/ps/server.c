#include "distribute/ps/server.h"

#include "base/json.h"
#include "base/os/clock.h"
#include "comm/connection/threads.h"
#include "distribute/shards/service.h"

static const double look_seconds = 0.02;

typedef struct server {
    const ls_placement *placement;
    const atomic_bool *stopping;
    ls_endpoint *endpoint;
    ls_slices *slices;
    ls_service_name service;
    ls_conn_threads chief, workers;
    bool lingers; /* these two belong to the thread that serves the chief, until it returns */
    ls_error ending;
} server;

static ls_shard_service shard_service_for(const server *self, const ls_connection *conn,
                                          ls_request_kind last_allowed)
{
    return (ls_shard_service){.slices = self->slices,
                              .client = ls_connection_peer(conn),
                              .last_allowed = last_allowed,
                              .stopping = self->stopping,
                              .threads = self->placement->threads};
}

static void serve_chief(void *context, ls_connection *conn)
{
    server *self = context;
    ls_shard_service shard_service = shard_service_for(self, conn, LS_REQUEST_END);
    const ls_status status = ls_shard_service_run(&shard_service, conn, &self->ending);
    self->ending.status = shard_service.ended ? LS_OK : status;
    self->lingers = shard_service.ended && shard_service.lingers;
    ls_slices_publish(self->slices, true);
}

static void serve_worker(void *context, ls_connection *conn)
{
    ls_shard_service shard_service = shard_service_for(context, conn, LS_REQUEST_ATTACH);
    (void)ls_shard_service_run(&shard_service, conn, NULL);
}

/* The chief's first message is the job's number, and its count of servers. */
static ls_status greet_chief(server *self, ls_connection *conn, ls_buffer *message, ls_error *err)
{
    const ls_cluster *cluster = &self->placement->cluster;
    LS_TRY(ls_connection_receive(conn, 2 * sizeof(uint64_t), message, err));
    ls_reader reader = ls_reader_of(message);
    self->service = ls_service_for_job(ls_read_word(&reader, UINT64_MAX));
    const size_t servers = ls_read_word(&reader, SIZE_MAX);
    LS_TRY(ls_reader_finish(&reader, ls_connection_peer(conn), err));
    if (servers != cluster->server_count ||
        strcmp(ls_connection_peer(conn), cluster->trainers->name) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "%s expects the chief %s and %zu servers, and %s has %zu; give every task "
                       "the same cluster",
                       cluster->self->name, cluster->trainers->name, cluster->server_count,
                       ls_connection_peer(conn), servers);
    ls_endpoint_offer(self->endpoint, self->service.text);
    return ls_connection_send(conn, NULL, 0, err);
}

static ls_status await_chief(server *self, ls_error *err)
{
    const ls_placement *placement = self->placement;
    ls_error last = {0};
    for (const double end = ls_now() + placement->timeout; ls_now() < end;) {
        if (self->stopping && *self->stopping)
            return ls_fail(err, LS_INTERRUPTED, "the server was stopped before its chief came");
        ls_connection *conn = NULL;
        (void)ls_endpoint_accept(self->endpoint, LS_CHIEF_SERVICE, look_seconds, &conn, &last);
        if (!conn) continue;
        ls_buffer message = {0};
        last.status =
            ls_connection_poll(conn, end - ls_now())
                ? greet_chief(self, conn, &message, &last)
                : ls_fail(&last, LS_IO_ERROR, "%s said nothing", ls_connection_peer(conn));
        ls_buffer_release(&message);
        if (last.status == LS_OK)
            return ls_conn_threads_add(&self->chief, conn, serve_chief, self, err);
        ls_connection_close(conn, &last);
    }
    ls_error_set(
        err, LS_IO_ERROR,
        "the chief, %s, did not come within %g s; check that it has started, or raise --timeout",
        placement->cluster.trainers->name, placement->timeout);
    if (last.status != LS_OK) ls_error_append(err, " (%s)", last.message);
    ls_endpoint_mention_refusals(self->endpoint, err);
    return LS_IO_ERROR;
}

static ls_status serve(server *self, ls_listener *listener, void *context, ls_error *err)
{
    const ls_cluster *cluster = &self->placement->cluster;
    LS_TRY(ls_slices_create(cluster->self->name, cluster->rank, cluster->server_count,
                            &self->slices, err));
    LS_TRY(ls_endpoint_open(cluster->self, cluster->trainers, self->placement->timeout,
                            &self->endpoint, err));
    ls_endpoint_offer(self->endpoint, LS_CHIEF_SERVICE);
    ls_endpoint_set_role(self->endpoint, "is a parameter server");
    LS_TRY(await_chief(self, err));
    json_t *event = json_pack("{ss ss ss}", "event", "serving", "task", cluster->self->name,
                              "client", cluster->trainers->name);
    if (event && listener) listener(context, ls_report_view(event));
    json_decref(event);
    for (bool led = true; led || (self->lingers && ls_conn_threads_busy(&self->workers));
         led = ls_conn_threads_busy(&self->chief)) {
        ls_connection *conn = NULL;
        /* A worker that is turned away has been told why. */
        (void)ls_endpoint_accept(self->endpoint, self->service.text, look_seconds, &conn, NULL);
        if (conn) (void)ls_conn_threads_add(&self->workers, conn, serve_worker, self, NULL);
        (void)ls_conn_threads_busy(&self->workers);
    }
    return ls_error_pass(err, &self->ending);
}

ls_status ls_server_run(const ls_placement *placement, const atomic_bool *stopping,
                        ls_listener *listener, void *context, ls_error *err)
{
    server self = {.placement = placement, .stopping = stopping};
    ls_error why = {0};
    why.status = serve(&self, listener, context, &why);
    ls_conn_threads_stop(&self.workers, 0, why.status == LS_OK ? NULL : &why);
    if (self.endpoint) ls_endpoint_close(self.endpoint);
    ls_slices_destroy(self.slices);
    return ls_error_pass(err, &why);
}
