#include "http/connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>

#include "api/metrics.h"
#include "api/routes.h"

enum {
    IDLE_SECONDS = 75, /* longer than proxies keep theirs, so that they are the ones to close */
    GRACE_SECONDS = 1,
    FREE_BYTES = 16 << 10 /* that each may hold when memory is short, so that probes get through */
};

typedef enum phase { NEW, IDLE, RECEIVING, ANSWERING, SENDING, CLOSING } phase;

struct connection {
    LIST_ENTRY(connection) link;
    connections *owner;
    struct bufferevent *stream; /* a reference */
    struct evbuffer_cb_entry *meter;
    struct evhttp_connection *http; /* NULL while it is NEW */
    struct event *deadline;
    phase phase;
    size_t bytes; /* of its request and its reply */
    bool is_surplus, is_over_budget;
};

static void hold_bytes(connection *self, size_t bytes)
{
    self->owner->service->metrics->buffered_bytes += bytes - self->bytes;
    self->bytes = bytes;
}

static void enter(connection *self, phase next)
{
    const service *all = self->owner->service;
    double seconds = next == IDLE ? IDLE_SECONDS : all->options->request_timeout;
    if (next == CLOSING || self->is_surplus || (next == IDLE && all->draining))
        seconds = GRACE_SECONDS;
    self->phase = next;
    const struct timeval wait = {(time_t)seconds, (suseconds_t)(1e6 * (seconds - floor(seconds)))};
    (void)(next == ANSWERING ? event_del(self->deadline) : event_add(self->deadline, &wait));
}

/* NULL when out of memory. */
static connection **slot_of(connections *self, struct bufferevent *stream)
{
    buffer *slots = &self->by_descriptor;
    const size_t descriptor = (size_t)bufferevent_getfd(stream);
    while (slots->size / sizeof(void *) <= descriptor) {
        if (!buffer_reserve(slots, sizeof(void *))) return NULL;
        put_bytes(slots, (const void *)&(connection *){NULL}, sizeof(void *));
    }
    return (connection **)(void *)slots->bytes + descriptor;
}

static void destroy(connection *self)
{
    connections *owner = self->owner;
    metrics *counts = owner->service->metrics;
    hold_bytes(self, 0);
    LIST_REMOVE(self, link);
    counts->connections--;
    if (self->is_surplus && owner->surplus-- >= SPARE_CONNECTIONS && owner->socket)
        (void)evconnlistener_enable(owner->socket);
    if (owner->service->draining && counts->connections == 0)
        (void)event_base_loopbreak(owner->base);
    (void)evbuffer_remove_cb_entry(bufferevent_get_input(self->stream), self->meter);
    (void)bufferevent_decref(self->stream);
    event_free(self->deadline);
    free(self);
}

static void on_closed(struct evhttp_connection *http, void *context)
{
    connection *self = context, **slot = slot_of(self->owner, self->stream);
    evhttp_connection_set_closecb(http, NULL, NULL);
    if (slot) *slot = NULL;
    if (self->bytes > 0 && (self->phase == RECEIVING || self->phase == CLOSING))
        lingering_add(&self->owner->refused, self->owner->base, bufferevent_getfd(self->stream));
    destroy(self);
}

/* libevent 2.1 does not tell of a new connection, but makes it the context of its stream's
 * callbacks. This runs before anything is read. */
static void adopt(connection *self)
{
    void *http = NULL;
    bufferevent_getcb(self->stream, NULL, NULL, NULL, &http);
    connection **slot = http ? slot_of(self->owner, self->stream) : NULL;
    if (!slot) {
        if (http) evhttp_connection_free(http);
        destroy(self);
        return;
    }
    *slot = self;
    self->http = http;
    evhttp_connection_set_closecb(http, on_closed, self);
    enter(self, self->owner->service->draining ? IDLE : RECEIVING);
}

static void on_flushed(struct bufferevent *stream, void *context)
{
    (void)stream;
    evhttp_connection_free(((connection *)context)->http);
}

static void on_broken(struct bufferevent *stream, short what, void *context)
{
    (void)what;
    on_flushed(stream, context);
}

/* libevent cannot reply to a request that is not whole, so this takes the stream away from it. */
static void cut_short(connection *self, http_status status, const char *head, const char *message)
{
    exchange refused = {0};
    exchange_refuse(&refused, status, message);
    metrics_count(self->owner->service->metrics, &refused, 0);
    (void)bufferevent_disable(self->stream, EV_READ);
    bufferevent_setcb(self->stream, NULL, on_flushed, on_broken, self);
    (void)evbuffer_add_printf(bufferevent_get_output(self->stream),
                              "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n"
                              "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                              (int)status, head, refused.reply.size);
    (void)bufferevent_write(self->stream, refused.reply.bytes, refused.reply.size);
    (void)bufferevent_enable(self->stream, EV_WRITE);
    exchange_release(&refused);
    enter(self, CLOSING);
}

static void on_deadline(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    connection *self = context;
    if (self->phase == NEW)
        adopt(self);
    else if (self->phase != RECEIVING || self->bytes == 0)
        evhttp_connection_free(self->http);
    else if (self->is_over_budget || self->is_surplus)
        cut_short(self, STATUS_UNAVAILABLE, "Service Unavailable\r\nRetry-After: 1", NO_ROOM);
    else
        cut_short(self, STATUS_TOO_SLOW, "Request Timeout",
                  "the request did not arrive within the server's --request-timeout");
}

/* libevent is in the middle of a read, so a connection can be ended only later. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
    (void)input;
    connection *self = context;
    if (change->n_added == 0) return;
    hold_bytes(self, self->bytes + change->n_added);
    if (self->phase == IDLE) enter(self, RECEIVING);
    self->is_over_budget = !connection_has_room(self, self->bytes);
    if (self->is_over_budget && (self->phase == RECEIVING || self->phase == SENDING))
        event_active(self->deadline, EV_TIMEOUT, 0);
}

static struct bufferevent *make_stream(const connections *owner)
{
    if (!owner->tls) return bufferevent_socket_new(owner->base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *session = SSL_new(owner->tls);
    return session ? bufferevent_openssl_socket_new(
                         owner->base, -1, session, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                   : NULL;
}

/* When out of memory, the connection gets no record, and so its request is refused. */
struct bufferevent *connections_accept(struct event_base *base, void *self)
{
    connections *owner = self;
    struct bufferevent *stream = make_stream(owner);
    connection *made = stream ? malloc(sizeof *made) : NULL;
    if (!made) return stream;
    metrics *counts = owner->service->metrics;
    *made = (connection){.owner = owner,
                         .stream = stream,
                         .deadline = evtimer_new(base, on_deadline, made),
                         .is_surplus = counts->connections - owner->surplus >=
                                       owner->service->options->max_connections};
    if (made->deadline)
        made->meter = evbuffer_add_cb(bufferevent_get_input(stream), on_input, made);
    if (!made->meter) {
        if (made->deadline) event_free(made->deadline);
        free(made);
        return stream;
    }
    bufferevent_incref(stream);
    (void)bufferevent_set_max_single_write(stream, EV_SSIZE_MAX);
    LIST_INSERT_HEAD(&owner->all, made, link);
    counts->connections++;
    if (made->is_surplus && ++owner->surplus >= SPARE_CONNECTIONS)
        (void)evconnlistener_disable(owner->socket);
    event_active(made->deadline, EV_TIMEOUT, 0);
    return stream;
}

/* An idle client may be sending its next request just now, which closing at once would lose. */
void connections_drain(connections *self)
{
    self->socket = NULL;
    for (connection *each = LIST_FIRST(&self->all); each; each = LIST_NEXT(each, link))
        if (each->phase == IDLE || (each->phase == RECEIVING && each->bytes == 0))
            enter(each, IDLE);
    if (LIST_EMPTY(&self->all)) (void)event_base_loopbreak(self->base);
}

void connections_release(connections *self)
{
    for (connection *each = LIST_FIRST(&self->all), *next = NULL; each; each = next) {
        next = LIST_NEXT(each, link);
        destroy(each);
    }
    lingering_release(&self->refused);
    buffer_release(&self->by_descriptor);
    SSL_CTX_free(self->tls);
}

connection *connection_of(const connections *self, struct evhttp_request *request)
{
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    if (!http) return NULL;
    const size_t descriptor = (size_t)bufferevent_getfd(evhttp_connection_get_bufferevent(http));
    if (descriptor >= self->by_descriptor.size / sizeof(void *)) return NULL;
    return ((connection **)(void *)self->by_descriptor.bytes)[descriptor];
}

bool connection_is_surplus(const connection *self)
{
    return self->is_surplus;
}

bool connection_has_room(const connection *self, size_t bytes)
{
    const service *all = self->owner->service;
    return bytes <= FREE_BYTES || all->metrics->buffered_bytes <= all->options->max_buffered;
}

void connection_begin_answer(connection *self)
{
    enter(self, ANSWERING);
}

/* A client may have sent its next request already. */
static void on_sent(struct evhttp_request *request, void *context)
{
    (void)request;
    connection *self = context;
    hold_bytes(self, evbuffer_get_length(bufferevent_get_input(self->stream)));
    self->is_over_budget = false;
    enter(self, self->bytes > 0 ? RECEIVING : IDLE);
}

void connection_begin_reply(connection *self, struct evhttp_request *request, size_t bytes)
{
    hold_bytes(self, self->bytes + bytes);
    evhttp_request_set_on_complete_cb(request, on_sent, self);
    enter(self, SENDING);
}
