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

struct ls_relay {
    ls_node *node;
    ls_scored_hook *hook;
    void *hook_context;
    pthread_t thread;
    atomic_bool stopping;
    ls_error farewell;

    pthread_mutex_t lock; /* guards the rest */
    offer offers[MOST_OFFERS];
    size_t count;
    bool first_taken; /* the evaluator has it */
    uint64_t latest;  /* the step that was offered last */
    bool connected, lost;
    json_t *news;
};

/* With the lock held. News that finds no memory is dropped. */
static void add_news(ls_relay *relay, json_t *item)
{
    relay->news = ls_json_push(relay->news ? relay->news : json_array(), item);
}

void ls_relay_offer(ls_relay *relay, const char *directory, uint64_t step, bool essential)
{
    if (!relay) return;
    (void)pthread_mutex_lock(&relay->lock);
    offer *last = relay->count > 0 ? &relay->offers[relay->count - 1] : NULL;
    const int descriptor = step == relay->latest ? -1
                                                 : open(ls_checkpoint_path(directory, step).text,
                                                        O_RDONLY | O_CLOEXEC);
    if (last && step == relay->latest) last->essential |= essential;
    if (descriptor >= 0) {
        const bool replaces = last && !last->essential && relay->count > relay->first_taken;
        if (replaces) (void)close(last->descriptor);
        relay->count += !replaces;
        relay->offers[relay->count - 1] = (offer){descriptor, step, essential};
        relay->latest = step;
    }
    (void)pthread_mutex_unlock(&relay->lock);
}

static bool take_offer(ls_relay *relay, offer *taken)
{
    (void)pthread_mutex_lock(&relay->lock);
    const bool any = relay->first_taken = relay->count > 0;
    if (any) *taken = relay->offers[0];
    (void)pthread_mutex_unlock(&relay->lock);
    return any;
}

/* With the lock held. */
static void drop_first(ls_relay *relay)
{
    (void)close(relay->offers[0].descriptor);
    memmove(relay->offers, relay->offers + 1, --relay->count * sizeof(offer));
    relay->first_taken = false;
}

static ls_status send_checkpoint(const ls_relay *relay, ls_link *link, offer taken, ls_buffer *room,
                                 ls_error *err)
{
    struct stat facts;
    if (fstat(taken.descriptor, &facts) != 0) return ls_system_error(err, "read", "a checkpoint");
    const uint64_t size = (uint64_t)facts.st_size;
    room->size = 0;
    if (!ls_buffer_reserve(room, LS_RELAY_CHUNK)) return ls_fail_memory(err);
    LS_TRY(ls_link_send(link, (uint64_t[]){taken.step, size}, 2 * sizeof size, err));
    for (uint64_t at = 0; at < size && !atomic_load(&relay->stopping); at += LS_RELAY_CHUNK) {
        const size_t part = ls_min(LS_RELAY_CHUNK, size - at);
        LS_TRY(ls_file_read_at(taken.descriptor, "a checkpoint", at, room->data, part, err));
        LS_TRY(ls_link_send(link, room->data, part, err));
    }
    return LS_OK;
}

/* Only this thread drops an offer that is taken, so the hook needs no lock. */
static void pass_on(ls_relay *relay, offer taken, json_t *metrics)
{
    ls_error why;
    const ls_status status =
        relay->hook(relay->hook_context, taken.descriptor, taken.step, metrics, &why);
    (void)pthread_mutex_lock(&relay->lock);
    if (status != LS_OK) add_news(relay, json_string(why.message));
    /* The news goes to another thread, so it shares no value with this one. */
    add_news(relay, json_pack("[Io]", (json_int_t)taken.step, json_deep_copy(metrics)));
    drop_first(relay);
    (void)pthread_mutex_unlock(&relay->lock);
}

static ls_status take_metrics(ls_relay *relay, ls_link *link, ls_buffer *message, bool *is_free,
                              ls_error *err)
{
    LS_TRY(ls_link_receive(link, LS_RELAY_CHUNK, message, err));
    ls_reader reader = ls_reader_of(message);
    json_t *metrics = ls_read_json(&reader);
    (void)pthread_mutex_lock(&relay->lock);
    reader.failed |= *is_free || relay->first_taken != json_is_object(metrics);
    const bool scored = !reader.failed && relay->first_taken;
    const offer taken = relay->offers[0];
    (void)pthread_mutex_unlock(&relay->lock);
    if (scored) pass_on(relay, taken, metrics);
    json_decref(metrics);
    *is_free = true;
    return ls_reader_finish(&reader, ls_link_peer(link), err);
}

static ls_status serve(ls_relay *relay, ls_link *link, ls_buffer *room, ls_error *err)
{
    for (bool is_free = false; !atomic_load(&relay->stopping);) {
        offer taken;
        if (is_free && take_offer(relay, &taken)) {
            is_free = false;
            LS_TRY(send_checkpoint(relay, link, taken, room, err));
        } else if (ls_link_poll(link, look_seconds)) {
            LS_TRY(take_metrics(relay, link, room, &is_free, err));
        }
    }
    return relay->farewell.status == LS_OK ? ls_link_send(link, "", 0, err)
                                           : ls_error_pass(err, &relay->farewell);
}

static void note_connection(ls_relay *relay, bool connected, ls_error *why)
{
    (void)pthread_mutex_lock(&relay->lock);
    relay->connected = connected;
    relay->lost = why != NULL;
    /* The next evaluator starts from the newest. */
    if (relay->first_taken && relay->count > 1 && !relay->offers[0].essential) drop_first(relay);
    relay->first_taken = false;
    if (why) {
        ls_error_prefix(why, "training goes on without its evaluator");
        add_news(relay, json_string(why->message));
    }
    (void)pthread_mutex_unlock(&relay->lock);
}

static void *run(void *context)
{
    ls_relay *relay = context;
    ls_buffer room = {0};
    while (!atomic_load(&relay->stopping)) {
        ls_link *link = NULL;
        ls_error why;
        if (ls_node_accept(relay->node, LS_EVALUATOR_PURPOSE, look_seconds, &link, &why) != LS_OK)
            note_connection(relay, false, &why);
        if (!link) continue;
        note_connection(relay, true, NULL);
        const ls_status status = serve(relay, link, &room, &why);
        ls_link_close(link, status == LS_OK ? NULL : &why);
        note_connection(relay, false, status == LS_OK ? NULL : &why);
    }
    ls_buffer_release(&room);
    return NULL;
}

ls_status ls_relay_start(ls_node *node, ls_scored_hook *hook, void *context, ls_relay **out,
                         ls_error *err)
{
    ls_relay *relay = calloc(1, sizeof *relay);
    if (!relay) return ls_fail_memory(err);
    *relay =
        (ls_relay){node, hook, context, .lock = PTHREAD_MUTEX_INITIALIZER, .latest = UINT64_MAX};
    const ls_status status = ls_thread_start(&relay->thread, run, relay, err);
    if (status == LS_OK)
        *out = relay;
    else
        free(relay);
    return status;
}

void ls_relay_stop(ls_relay *relay, const ls_error *why)
{
    if (!relay) return;
    relay->farewell = *why;
    atomic_store(&relay->stopping, true);
    (void)pthread_join(relay->thread, NULL);
    while (relay->count > 0)
        drop_first(relay);
    json_decref(relay->news);
    free(relay);
}

json_t *ls_relay_take_news(ls_relay *relay)
{
    if (!relay) return NULL;
    (void)pthread_mutex_lock(&relay->lock);
    json_t *news = relay->news;
    relay->news = NULL;
    (void)pthread_mutex_unlock(&relay->lock);
    return news;
}

ls_relay_state ls_relay_state_of(ls_relay *relay)
{
    (void)pthread_mutex_lock(&relay->lock);
    const ls_relay_state state = relay->count == 0  ? LS_RELAY_DONE
                                 : relay->connected ? LS_RELAY_BUSY
                                 : relay->lost      ? LS_RELAY_LOST
                                                    : LS_RELAY_ALONE;
    (void)pthread_mutex_unlock(&relay->lock);
    return state;
}
