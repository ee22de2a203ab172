/* A task that serves its devices to one client at a time. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "base/os/cores.h"
#include "base/os/thread.h"
#include "comm/connection/address.h"
#include "comm/connection/handshake.h"
#include "distribute/ps/protocol.h"
#include "distribute/remote/protocol.h"
#include "job/resolve/resolve.h"
#include "lockstep/cluster.h"

enum { CLEARING_SECONDS = 5 };

typedef struct worker {
    ls_listener *listener;
    void *context;
    ls_device_host host;

    bool in_session;
    pthread_t thread;
    ls_connection *conn; /* the thread closes it */
    char client[LS_NAME_SIZE];
    atomic_bool busy;
    ls_error ending;
} worker;

static void emit(const worker *self, json_t *event)
{
    if (event && self->listener) self->listener(self->context, ls_report_view(event));
    json_decref(event);
}

static void *serve(void *context)
{
    worker *self = context;
    ls_serve_client(&self->host, self->conn, &self->ending);
    atomic_store(&self->busy, false);
    return NULL;
}

static void clear_finished_session(worker *self)
{
    if (!self->in_session || atomic_load(&self->busy)) return;
    (void)pthread_join(self->thread, NULL);
    self->in_session = false;
    emit(self, json_pack("{ss ss ss}", "event", "session_end", "client", self->client, "message",
                         self->ending.message));
}

/* A client that has just left may come straight back, before its last session is cleared away. */
static bool becomes_free(worker *self, const ls_connection *conn)
{
    const double end = ls_now() + CLEARING_SECONDS;
    while (atomic_load(&self->busy) && !ls_connection_has_rival(conn) && ls_now() < end)
        ls_nap();
    clear_finished_session(self);
    return !self->in_session;
}

static ls_status start_session(worker *self, ls_connection *conn, ls_error *err)
{
    if (!becomes_free(self, conn))
        return ls_fail(err, LS_CONFLICT,
                       "it is serving another client, {peer:%s}; one strategy, estimator or model "
                       "may use a worker at a time",
                       self->client);
    self->conn = conn;
    (void)snprintf(self->client, sizeof self->client, "%s", ls_connection_peer(conn));
    atomic_store(&self->busy, true);
    const ls_status status = ls_thread_start(&self->thread, serve, self, err);
    self->in_session = status == LS_OK;
    if (self->in_session)
        emit(self, json_pack("{ss ss}", "event", "session_start", "client", self->client));
    else
        atomic_store(&self->busy, false);
    return status;
}

static void serve_client(worker *self)
{
    ls_connection *conn = NULL;
    ls_error why;
    /* Accepting fails only for a client of another release, which has been told so. */
    ls_status status = ls_endpoint_accept(self->host.endpoint, LS_DEVICE_SERVICE,
                                          self->in_session ? 0.1 : 60, &conn, &why);
    clear_finished_session(self);
    if (conn) status = start_session(self, conn, &why);
    if (status == LS_OK) return;
    emit(self, json_pack("{ss ss* ss}", "event", "refusal", "client",
                         conn ? ls_connection_peer(conn) : NULL, "message", why.message));
    ls_error_prefix(&why, "{peer:%s}", self->host.cluster->self->name);
    ls_connection_close(conn, &why);
}

static ls_status hold_variables(const worker *self, ls_placement_options options, ls_error *err)
{
    ls_placement placement;
    options.strategy = "parameter-server";
    ls_status status = ls_placement_resolve(&options, &placement, err);
    if (status == LS_OK)
        status = ls_server_run(&placement, NULL, self->listener, self->context, err);
    ls_placement_release(&placement);
    return status;
}

static ls_status listen_for_clients(worker *self, const ls_placement_options *options,
                                    ls_cluster *cluster, ls_error *err)
{
    LS_TRY(ls_cluster_resolve(NULL, cluster, err));
    if (cluster->role == LS_ROLE_SERVER) return hold_variables(self, *options, err);
    if (!cluster->source || strcmp(cluster->source, "TF_CONFIG") != 0 ||
        cluster->role != LS_ROLE_TRAINER)
        return ls_refuse(err,
                         "a worker needs a TF_CONFIG that lists it as a chief, a worker or a ps");
    const size_t threads = options->threads;
    const ls_plugin_choice plugin = ls_plugin_choice_read(&options->plugin, &cluster->arena);
    LS_TRY(ls_arena_check(&cluster->arena, err));
    self->host = (ls_device_host){
        .cluster = cluster,
        .endpoint = NULL,
        .threads = threads > 0 ? threads : ls_max(ls_usable_cores() / cluster->neighbour_count, 1),
        .plugin = &plugin};
    LS_TRY(ls_endpoint_open(cluster->self, NULL, options->timeout, &self->host.endpoint, err));
    ls_endpoint_offer(self->host.endpoint, LS_DEVICE_SERVICE);
    ls_endpoint_set_role(self->host.endpoint,
                         "runs 'lockstep worker', which serves only its devices");
    emit(self, json_pack("{ss ss ss}", "event", "listening", "task", cluster->self->name, "address",
                         ls_member_address(cluster->self).text));
    for (;;)
        serve_client(self);
}

ls_status ls_worker_serve(const ls_settings *settings, ls_listener *listener, void *context,
                          ls_error *err)
{
    const ls_job *job = NULL;
    ls_cluster cluster = {0};
    worker self = {.listener = listener, .context = context};
    ls_status status = ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err);
    if (status == LS_OK) status = listen_for_clients(&self, &job->placement, &cluster, err);
    ls_cluster_release(&cluster);
    ls_job_destroy(job);
    return status;
}
