#include "distribute/ps/server.h"

#include "base/json.h"
#include "base/os/clock.h"
#include "comm/connection/threads.h"
#include "distribute/shards/service.h"

static const double look_seconds = 0.02;

typedef struct server {
    const ls_placement *placement;
    const atomic_bool *stopping;
    ls_node *node;
    ls_slices *slices;
    ls_job_purpose purpose;
    ls_attendants chief, workers;
    bool lingers; /* these two are the chief's attendant's, until it returns */
    ls_error ending;
} server;

static ls_service service_for(const server *self, const ls_link *link, ls_request_kind last_allowed)
{
    return (ls_service){self->slices, ls_link_peer(link), last_allowed, self->stopping,
                        self->placement->threads};
}

static void attend_chief(void *context, ls_link *link)
{
    server *self = context;
    ls_service service = service_for(self, link, LS_REQUEST_END);
    const ls_status status = ls_service_attend(&service, link, &self->ending);
    self->ending.status = service.ended ? LS_OK : status;
    self->lingers = service.ended && service.lingers;
    ls_slices_publish(self->slices, true);
}

static void attend_worker(void *context, ls_link *link)
{
    ls_service service = service_for(context, link, LS_REQUEST_ATTACH);
    (void)ls_service_attend(&service, link, NULL);
}

/* The chief's first message is the job's number, and its count of servers. */
static ls_status greet_chief(server *self, ls_link *link, ls_buffer *message, ls_error *err)
{
    const ls_cluster *cluster = &self->placement->cluster;
    LS_TRY(ls_link_receive(link, 2 * sizeof(uint64_t), message, err));
    ls_reader reader = ls_reader_of(message);
    self->purpose = ls_purpose_for_job(ls_read_word(&reader, UINT64_MAX));
    const size_t servers = ls_read_word(&reader, SIZE_MAX);
    LS_TRY(ls_reader_finish(&reader, ls_link_peer(link), err));
    if (servers != cluster->server_count ||
        strcmp(ls_link_peer(link), cluster->trainers->name) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "%s expects the chief %s and %zu servers, and %s has %zu; give every task "
                       "the same cluster",
                       cluster->self->name, cluster->trainers->name, cluster->server_count,
                       ls_link_peer(link), servers);
    ls_node_offer(self->node, self->purpose.text);
    return ls_link_send(link, NULL, 0, err);
}

static ls_status await_chief(server *self, ls_error *err)
{
    const ls_placement *placement = self->placement;
    ls_error last = {0};
    for (const double end = ls_now() + placement->timeout; ls_now() < end;) {
        if (self->stopping && *self->stopping)
            return ls_fail(err, LS_INTERRUPTED, "the server was stopped before its chief came");
        ls_link *link = NULL;
        (void)ls_node_accept(self->node, LS_CHIEF_PURPOSE, look_seconds, &link, &last);
        if (!link) continue;
        ls_buffer message = {0};
        last.status = ls_link_poll(link, end - ls_now())
                          ? greet_chief(self, link, &message, &last)
                          : ls_fail(&last, LS_IO_ERROR, "%s said nothing", ls_link_peer(link));
        ls_buffer_release(&message);
        if (last.status == LS_OK)
            return ls_attendants_add(&self->chief, link, attend_chief, self, err);
        ls_link_close(link, &last);
    }
    ls_error_set(
        err, LS_IO_ERROR,
        "the chief, %s, did not come within %g s; check that it has started, or raise --timeout",
        placement->cluster.trainers->name, placement->timeout);
    if (last.status != LS_OK) ls_error_append(err, " (%s)", last.message);
    ls_node_mention_strangers(self->node, err);
    return LS_IO_ERROR;
}

static ls_status serve(server *self, ls_listener *listener, void *context, ls_error *err)
{
    const ls_cluster *cluster = &self->placement->cluster;
    LS_TRY(ls_slices_create(cluster->self->name, cluster->rank, cluster->server_count,
                            &self->slices, err));
    LS_TRY(
        ls_node_open(cluster->self, cluster->trainers, self->placement->timeout, &self->node, err));
    ls_node_offer(self->node, LS_CHIEF_PURPOSE);
    ls_node_declare(self->node, "is a parameter server");
    LS_TRY(await_chief(self, err));
    json_t *event = json_pack("{ss ss ss}", "event", "serving", "task", cluster->self->name,
                              "client", cluster->trainers->name);
    if (event && listener) listener(context, ls_report_view(event));
    json_decref(event);
    for (bool led = true; led || (self->lingers && ls_attendants_busy(&self->workers));
         led = ls_attendants_busy(&self->chief)) {
        ls_link *link = NULL;
        /* A worker that is turned away has been told why. */
        (void)ls_node_accept(self->node, self->purpose.text, look_seconds, &link, NULL);
        if (link) (void)ls_attendants_add(&self->workers, link, attend_worker, self, NULL);
        (void)ls_attendants_busy(&self->workers);
    }
    return ls_error_pass(err, &self->ending);
}

ls_status ls_server_run(const ls_placement *placement, const atomic_bool *stopping,
                        ls_listener *listener, void *context, ls_error *err)
{
    server self = {placement, stopping};
    ls_error why = {0};
    why.status = serve(&self, listener, context, &why);
    ls_attendants_dismiss(&self.workers, 0, why.status == LS_OK ? NULL : &why);
    if (self.node) ls_node_close(self.node);
    ls_slices_destroy(self.slices);
    return ls_error_pass(err, &why);
}
