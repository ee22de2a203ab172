#include "train/roles/evaluator_client.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/thread.h"
#include "base/wire.h"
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

static ls_status send_checkpoint(const ls_evaluator_client *client, ls_connection *conn,
                                 offer taken, ls_buffer *room, ls_error *err)
{
    struct stat facts;
    if (fstat(taken.descriptor, &facts) != 0) return ls_system_error(err, "read", "a checkpoint");
    const uint64_t size = (uint64_t)facts.st_size;
    room->size = 0;
    if (!ls_buffer_reserve(room, LS_EVALUATOR_MESSAGE_BYTES)) return ls_fail_memory(err);
    LS_TRY(ls_connection_send(conn, (uint64_t[]){taken.step, size}, 2 * sizeof size, err));
    for (uint64_t at = 0; at < size && !atomic_load(&client->stopping);
         at += LS_EVALUATOR_MESSAGE_BYTES) {
        const size_t part = ls_min(LS_EVALUATOR_MESSAGE_BYTES, size - at);
        LS_TRY(ls_file_read_at(taken.descriptor, "a checkpoint", at, room->data, part, err));
        LS_TRY(ls_connection_send(conn, room->data, part, err));
    }
    return LS_OK;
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

static ls_status take_metrics(ls_evaluator_client *client, ls_connection *conn, ls_buffer *message,
                              bool *is_free, ls_error *err)
{
    LS_TRY(ls_connection_receive(conn, LS_EVALUATOR_MESSAGE_BYTES, message, err));
    ls_reader reader = ls_reader_of(message);
    json_t *metrics = ls_read_json(&reader);
    (void)pthread_mutex_lock(&client->lock);
    reader.failed |= *is_free || client->first_taken != json_is_object(metrics);
    const bool scored = !reader.failed && client->first_taken;
    const offer taken = client->offers[0];
    (void)pthread_mutex_unlock(&client->lock);
    if (scored) pass_on(client, taken, metrics);
    json_decref(metrics);
    *is_free = true;
    return ls_reader_finish(&reader, ls_connection_peer(conn), err);
}

static ls_status serve(ls_evaluator_client *client, ls_connection *conn, ls_buffer *room,
                       ls_error *err)
{
    for (bool is_free = false; !atomic_load(&client->stopping);) {
        offer taken;
        if (is_free && take_offer(client, &taken)) {
            is_free = false;
            LS_TRY(send_checkpoint(client, conn, taken, room, err));
        } else if (ls_connection_poll(conn, look_seconds)) {
            LS_TRY(take_metrics(client, conn, room, &is_free, err));
        }
    }
    return client->goodbye.status == LS_OK ? ls_connection_send(conn, "", 0, err)
                                           : ls_error_pass(err, &client->goodbye);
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
    ls_buffer room = {0};
    while (!atomic_load(&client->stopping)) {
        ls_connection *conn = NULL;
        ls_error why;
        if (ls_endpoint_accept(client->endpoint, LS_EVALUATOR_SERVICE, look_seconds, &conn, &why) !=
            LS_OK)
            note_connection(client, false, &why);
        if (!conn) continue;
        note_connection(client, true, NULL);
        const ls_status status = serve(client, conn, &room, &why);
        ls_connection_close(conn, status == LS_OK ? NULL : &why);
        note_connection(client, false, status == LS_OK ? NULL : &why);
    }
    ls_buffer_release(&room);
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
