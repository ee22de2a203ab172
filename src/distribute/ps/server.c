#include "distribute/ps/protocol.h"

#include "base/json.h"
#include "base/os/clock.h"
#include "distribute/shards/service.h"

static const double look_seconds = 0.02;

typedef struct server {
    ls_rpc_server greeter; /* answers the first request of one who would be the chief */
    const ls_placement *placement;
    const atomic_bool *stopping;
    ls_endpoint *endpoint;
    ls_slices *slices;
    ls_service_name service;
    ls_conn_threads chief, workers;
    bool lingers; /* these two belong to the thread that serves the chief, until it returns */
    ls_error ending;
} server;

static ls_shard_service shard_service_for(const server *self, ls_request_kind last_allowed)
{
    ls_shard_service service = ls_shard_service_of(self->slices, last_allowed);
    service.asked_to_stop = self->stopping;
    service.threads = self->placement->threads;
    return service;
}

static void serve_chief(void *context, ls_connection *conn)
{
    server *self = context;
    ls_shard_service service = shard_service_for(self, LS_REQUEST_END);
    const ls_status status = ls_shard_service_run(&service, conn, &self->ending);
    self->ending.status = service.rpc.ended ? LS_OK : status;
    self->lingers = service.rpc.ended && service.lingers;
    ls_slices_publish(self->slices, true);
}

static void serve_worker(void *context, ls_connection *conn)
{
    ls_shard_service service = shard_service_for(context, LS_REQUEST_ATTACH);
    (void)ls_shard_service_run(&service, conn, NULL);
}

static ls_status lead(ls_rpc_server *rpc, ls_error *err)
{
    server *self = (server *)rpc;
    const ls_cluster *cluster = &self->placement->cluster;
    self->service = ls_service_for_job(ls_read_word(&rpc->request, UINT64_MAX));
    const size_t servers = ls_read_word(&rpc->request, SIZE_MAX);
    LS_TRY(ls_rpc_check(rpc, err));
    if (servers != cluster->server_count || strcmp(rpc->client, cluster->trainers->name) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} expects the chief {peer:%s} and %zu servers, and {peer:%s} has "
                       "%zu; give every task the same cluster",
                       cluster->self->name, cluster->trainers->name, cluster->server_count,
                       rpc->client, servers);
    ls_endpoint_offer(self->endpoint, self->service.text);
    rpc->ended = true;
    return LS_OK;
}

static ls_status greet_chief(server *self, ls_connection *conn, double seconds, ls_error *err)
{
    static ls_rpc_handler *const handlers[] = {[LS_REQUEST_LEAD] = lead};
    self->greeter = (ls_rpc_server){.handlers = handlers,
                                    .first_kind = LS_REQUEST_LEAD,
                                    .last_kind = LS_REQUEST_LEAD,
                                    .longest = 3 * sizeof(uint64_t),
                                    .failure_is_final = true};
    if (ls_connection_poll(conn, seconds)) return ls_rpc_serve(&self->greeter, conn, err);
    return ls_fail(err, LS_IO_ERROR, "{peer:%s} said nothing", ls_connection_peer(conn));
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
        if (greet_chief(self, conn, end - ls_now(), &last) == LS_OK)
            return ls_conn_threads_add(&self->chief, conn, serve_chief, self, err);
        ls_connection_close(conn, &last);
    }
    ls_error_set(err, LS_IO_ERROR,
                 "the chief, {peer:%s}, did not come within %g s; check that it has started, or "
                 "raise --timeout",
                 placement->cluster.trainers->name, placement->timeout);
    if (last.status != LS_OK) {
        ls_error_append(err, " (");
        ls_error_append_cause(err, &last);
        ls_error_append(err, ")");
    }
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
    /* A worker that is turned away has been told why. */
    while (ls_conn_threads_busy(&self->chief) ||
           (self->lingers && ls_conn_threads_busy(&self->workers)))
        (void)ls_conn_threads_accept(&self->workers, self->endpoint, self->service.text,
                                     look_seconds, serve_worker, self, NULL);
    return ls_error_pass(err, &self->ending);
}

ls_status ls_server_run(const ls_placement *placement, const atomic_bool *stopping,
                        ls_listener *listener, void *context, ls_error *err)
{
    server self = {.placement = placement, .stopping = stopping};
    ls_error why = {0};
    why.status = serve(&self, listener, context, &why);
    ls_conn_threads_stop(&self.workers, 0, why.status == LS_OK ? NULL : &why);
    ls_endpoint_close(self.endpoint);
    ls_slices_destroy(self.slices);
    return ls_error_pass(err, &why);
}
