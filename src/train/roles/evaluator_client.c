#include "train/roles/evaluator_client.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "base/os/thread.h"
#include "store/model_dir.h"

static const double look_seconds = 0.01;

/* An open file outlives the pruning of its name. */
typedef struct offer {
    int descriptor;
    uint64_t step;
    bool essential;
} offer;

/* At most: one being scored, the last and the kept. */
enum { MOST_OFFERS = 3 };

struct ls_evaluator_client {
    ls_endpoint *endpoint;
    ls_scored_hook *hook;
    void *hook_context;
    pthread_t thread;
    atomic_bool stopping;
    ls_error goodbye;

    pthread_mutex_t lock; /* guards the rest */
    offer offers[MOST_OFFERS];
    size_t count;
    bool first_taken; /* the evaluator has it */
    uint64_t latest;  /* the step that was offered last */
    bool connected, lost;
    json_t *news;
};

/* With the lock held. News that finds no memory is dropped. */
static void add_news(ls_evaluator_client *client, json_t *item)
{
    client->news = ls_json_push(client->news ? client->news : json_array(), item);
}

void ls_evaluator_client_offer(ls_evaluator_client *client, const char *directory, uint64_t step,
                               bool essential)
{
    if (!client) return;
    (void)pthread_mutex_lock(&client->lock);
    offer *last = client->count > 0 ? &client->offers[client->count - 1] : NULL;
    const int descriptor = step == client->latest ? -1
                                                  : open(ls_checkpoint_path(directory, step).text,
                                                         O_RDONLY | O_CLOEXEC);
    if (last && step == client->latest) last->essential |= essential;
    if (descriptor >= 0) {
        const bool replaces = last && !last->essential && client->count > client->first_taken;
        if (replaces) (void)close(last->descriptor);
        client->count += !replaces;
        client->offers[client->count - 1] =
            (offer){.descriptor = descriptor, .step = step, .essential = essential};
        client->latest = step;
    }
    (void)pthread_mutex_unlock(&client->lock);
}

static bool take_offer(ls_evaluator_client *client, offer *taken)
{
    (void)pthread_mutex_lock(&client->lock);
    const bool any = client->first_taken = client->count > 0;
    if (any) *taken = client->offers[0];
    (void)pthread_mutex_unlock(&client->lock);
    return any;
}

/* With the lock held. */
static void drop_first(ls_evaluator_client *client)
{
    (void)close(client->offers[0].descriptor);
    memmove(client->offers, client->offers + 1, --client->count * sizeof(offer));
    client->first_taken = false;
}

/* Only this thread drops an offer that is taken, so the hook needs no lock. */
static void pass_on(ls_evaluator_client *client, offer taken, json_t *metrics)
{
    ls_error why;
    const ls_status status =
        client->hook(client->hook_context, taken.descriptor, taken.step, metrics, &why);
    (void)pthread_mutex_lock(&client->lock);
    if (status != LS_OK) add_news(client, json_string(why.message));
    /* The news goes to another thread, so it shares no value with this one. */
    add_news(client, json_pack("[Io]", (json_int_t)taken.step, json_deep_copy(metrics)));
    drop_first(client);
    (void)pthread_mutex_unlock(&client->lock);
}

typedef struct session {
    ls_rpc_server rpc;
    ls_evaluator_client *client;
    bool scoring;
    offer taken; /* if so */
    uint64_t sent, size;
} session;

static ls_status dismiss(ls_rpc_server *rpc, ls_error *err)
{
    rpc->ended = true;
    return ls_error_pass(err, &((session *)rpc)->client->goodbye);
}

static ls_status give_next(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    json_t *metrics = ls_read_json(&rpc->request);
    rpc->request.failed |= self->scoring != json_is_object(metrics);
    const ls_status status = ls_rpc_check(rpc, err);
    if (status == LS_OK && self->scoring) pass_on(self->client, self->taken, metrics);
    json_decref(metrics);
    LS_TRY(status);
    for (;; ls_nap()) {
        if (*rpc->stopping) return dismiss(rpc, err);
        LS_TRY(ls_connection_check(rpc->conn, err));
        self->scoring = take_offer(self->client, &self->taken);
        if (self->scoring) break;
    }
    struct stat facts;
    if (fstat(self->taken.descriptor, &facts) != 0)
        return ls_system_error(err, "read", "a checkpoint");
    self->sent = 0;
    self->size = (uint64_t)facts.st_size;
    ls_write_word(rpc->reply, self->taken.step);
    ls_write_word(rpc->reply, self->size);
    rpc->first_kind = rpc->last_kind = LS_EVALUATOR_READ;
    return LS_OK;
}

static ls_status give_chunk(ls_rpc_server *rpc, ls_error *err)
{
    session *self = (session *)rpc;
    if (*rpc->stopping) return dismiss(rpc, err);
    const size_t at = self->sent, size = ls_min(LS_EVALUATOR_CHUNK, self->size - at);
    void *room = ls_write_space(rpc->reply, size);
    self->sent += size;
    if (self->sent == self->size) rpc->first_kind = rpc->last_kind = LS_EVALUATOR_NEXT;
    return room ? ls_file_read_at(self->taken.descriptor, "a checkpoint", at, room, size, err)
                : ls_fail_memory(err);
}

static ls_status serve(ls_evaluator_client *client, ls_connection *conn, ls_error *err)
{
    static ls_rpc_handler *const handlers[] = {
        [LS_EVALUATOR_NEXT] = give_next, [LS_EVALUATOR_READ] = give_chunk};
    session self = {.rpc = {.handlers = handlers,
                            .longest = LS_EVALUATOR_CHUNK,
                            .failure_is_final = true,
                            .stopping = &client->stopping,
                            .on_stop = dismiss},
                    .client = client};
    return ls_rpc_serve(&self.rpc, conn, err);
}

static void note_connection(ls_evaluator_client *client, bool connected, ls_error *why)
{
    (void)pthread_mutex_lock(&client->lock);
    client->connected = connected;
    client->lost = why != NULL;
    /* The next evaluator starts from the newest. */
    if (client->first_taken && client->count > 1 && !client->offers[0].essential)
        drop_first(client);
    client->first_taken = false;
    if (why) {
        ls_error_prefix(why, "training goes on without its evaluator");
        add_news(client, json_string(why->message));
    }
    (void)pthread_mutex_unlock(&client->lock);
}

static void *run(void *context)
{
    ls_evaluator_client *client = context;
    while (!atomic_load(&client->stopping)) {
        ls_connection *conn = NULL;
        ls_error why;
        if (ls_endpoint_accept(client->endpoint, LS_EVALUATOR_SERVICE, look_seconds, &conn, &why) !=
            LS_OK)
            note_connection(client, false, &why);
        if (!conn) continue;
        note_connection(client, true, NULL);
        const ls_status status = serve(client, conn, &why);
        ls_connection_close(conn, status == LS_OK ? NULL : &why);
        note_connection(client, false, status == LS_OK ? NULL : &why);
    }
    return NULL;
}

ls_status ls_evaluator_client_start(ls_endpoint *endpoint, ls_scored_hook *hook, void *context,
                                    ls_evaluator_client **out, ls_error *err)
{
    ls_evaluator_client *client = calloc(1, sizeof *client);
    if (!client) return ls_fail_memory(err);
    *client = (ls_evaluator_client){.endpoint = endpoint,
                                    .hook = hook,
                                    .hook_context = context,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .latest = UINT64_MAX};
    const ls_status status = ls_thread_start(&client->thread, run, client, err);
    if (status == LS_OK)
        *out = client;
    else
        free(client);
    return status;
}

void ls_evaluator_client_stop(ls_evaluator_client *client, const ls_error *why)
{
    if (!client) return;
    client->goodbye = *why;
    atomic_store(&client->stopping, true);
    (void)pthread_join(client->thread, NULL);
    while (client->count > 0)
        drop_first(client);
    json_decref(client->news);
    free(client);
}

json_t *ls_evaluator_client_take_news(ls_evaluator_client *client)
{
    if (!client) return NULL;
    (void)pthread_mutex_lock(&client->lock);
    json_t *news = client->news;
    client->news = NULL;
    (void)pthread_mutex_unlock(&client->lock);
    return news;
}

ls_evaluator_client_state ls_evaluator_client_state_of(ls_evaluator_client *client)
{
    (void)pthread_mutex_lock(&client->lock);
    const ls_evaluator_client_state state = client->count == 0  ? LS_EVALUATOR_DONE
                                            : client->connected ? LS_EVALUATOR_BUSY
                                            : client->lost      ? LS_EVALUATOR_LOST
                                                                : LS_EVALUATOR_ABSENT;
    (void)pthread_mutex_unlock(&client->lock);
    return state;
}
