/* A task that serves its devices to one client at a time. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "base/thread.h"
#include "distribute/remote_protocol.h"
#include "lockstep/cluster.h"

typedef struct worker {
    ls_device_host host;
    ls_link *client;
    pthread_t thread;
    bool started;
    atomic_bool busy;
} worker;

static void *serve(void *context)
{
    worker *self = context;
    ls_serve_client(&self->host, self->client);
    atomic_store(&self->busy, false);
    return NULL;
}

/* A client that has just left may come straight back, before its last session is cleared away. */
static bool becomes_free(worker *self)
{
    const double end = ls_now() + 5;
    while (atomic_load(&self->busy) && ls_now() < end)
        ls_nap();
    if (atomic_load(&self->busy)) return false;
    if (self->started) (void)pthread_join(self->thread, NULL);
    self->started = false;
    return true;
}

static void admit(worker *self, ls_link *link)
{
    ls_error why;
    ls_error_set(&why, LS_CONFLICT,
                 "it is serving another client; one strategy, estimator or model may use a worker "
                 "at a time");
    if (becomes_free(self)) {
        self->client = link;
        atomic_store(&self->busy, true);
        self->started = ls_thread_start(&self->thread, serve, self, &why) == LS_OK;
        if (self->started) return;
        atomic_store(&self->busy, false);
    }
    ls_link_close(link, &why);
}

static ls_status listen_for_clients(const ls_settings *settings, ls_cluster *cluster, ls_error *err)
{
    const char *token = getenv("LOCKSTEP_JOB_TOKEN");
    LS_TRY(ls_cluster_resolve(NULL, cluster, err));
    if (!cluster->source || strcmp(cluster->source, "TF_CONFIG") != 0 ||
        cluster->role != LS_ROLE_TRAINER)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "a worker needs a TF_CONFIG that lists it as a chief or a worker");
    if (!token || !*token)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "a worker runs whatever its clients send, so set LOCKSTEP_JOB_TOKEN to a "
                       "secret that they share");
    const size_t threads = (size_t)ls_settings_int(settings, "threads");
    worker self = {
        {cluster, NULL,
         threads > 0 ? threads : ls_max(ls_usable_cores() / cluster->neighbour_count, 1)}};
    LS_TRY(ls_node_open(cluster->self, NULL, ls_settings_float(settings, "timeout"),
                        &self.host.node, err));
    for (;;) {
        /* Accepting fails only for a client of another release, which has been told so. */
        ls_link *link = NULL;
        if (ls_node_accept(self.host.node, LS_DEVICE_PURPOSE, 60, &link, NULL) == LS_OK && link)
            admit(&self, link);
    }
}

ls_status ls_worker_serve(const ls_settings *settings, ls_error *err)
{
    ls_settings *own = NULL;
    ls_cluster cluster = {0};
    ls_status status = ls_settings_copy(settings, &own, err);
    if (status == LS_OK) status = listen_for_clients(own, &cluster, err);
    ls_cluster_release(&cluster);
    ls_settings_destroy(own);
    return status;
}
