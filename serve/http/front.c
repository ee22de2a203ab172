#include "http/front.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <inttypes.h>

#include "api/metrics.h"
#include "api/routes.h"

enum { MOST_HEADER_BYTES = 16 << 10, SMALL_BODY = 2 << 10, OTHER_DESCRIPTORS = 64 };

static const char *method_name(enum evhttp_cmd_type method)
{
    switch (method) {
    case EVHTTP_REQ_GET: return "GET";
    case EVHTTP_REQ_POST: return "POST";
    case EVHTTP_REQ_HEAD: return "HEAD";
    case EVHTTP_REQ_PUT: return "PUT";
    case EVHTTP_REQ_DELETE: return "DELETE";
    case EVHTTP_REQ_PATCH: return "PATCH";
    default: return "OPTIONS";
    }
}

/* False when out of memory. */
static bool read_request(struct evhttp_request *request, exchange *out)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const size_t length = evbuffer_get_length(body);
    *out = (exchange){.method = method_name(evhttp_request_get_command(request)),
                      .path = path ? path : "",
                      .host = evhttp_request_get_host(request),
                      .authorization = evhttp_find_header(headers, "Authorization"),
                      .content_type = evhttp_find_header(headers, "Content-Type"),
                      .content_encoding = evhttp_find_header(headers, "Content-Encoding"),
                      .json_length = evhttp_find_header(headers, "Inference-Header-Content-Length"),
                      .body = {length > 0 ? (const char *)evbuffer_pullup(body, -1) : "", length}};
    return out->body.bytes != NULL;
}

static void add_count(struct evkeyvalq *headers, const char *name, uint64_t count)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, count);
    (void)evhttp_add_header(headers, name, text);
}

/* No value comes from the request. */
static void add_headers(struct evkeyvalq *headers, const exchange *done)
{
    (void)evhttp_add_header(headers, "Content-Type", done->reply_type);
    (void)evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    if (done->model) add_count(headers, "Model-Version", done->model->version);
    if (done->reply_json_length > 0)
        add_count(headers, "Inference-Header-Content-Length", done->reply_json_length);
    if (done->route && done->route->answer == page_html)
        (void)evhttp_add_header(headers, "Content-Security-Policy",
                                "default-src 'none'; script-src 'self'; style-src 'self'; "
                                "connect-src 'self'; img-src data:; form-action 'none'; "
                                "frame-ancestors 'none'");
    if (done->status == STATUS_UNAUTHORIZED)
        (void)evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
    if (done->status == STATUS_WRONG_METHOD && done->route)
        (void)evhttp_add_header(headers, "Allow",
                                done->route->kind == ROUTE_SCORES ? "POST" : "GET, HEAD");
    if (done->status == STATUS_UNAVAILABLE) (void)evhttp_add_header(headers, "Retry-After", "1");
}

static void note(front *self, const job *done)
{
    const double seconds = monotonic_time() - done->arrived;
    struct evhttp_connection *http = evhttp_request_get_connection(done->request);
    char *client = NULL;
    if (http) evhttp_connection_get_peer(http, &client, &(ev_uint16_t){0});
    metrics_count(self->service->metrics, &done->exchange, seconds);
    request_log_add(&self->log, &done->exchange, client ? client : "", seconds);
}

static void send_reply(front *self, job *done)
{
    struct evhttp_request *request = done->request;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    const buffer *reply = &done->exchange.reply;
    connection *own = connection_of(&self->connections, request);
    /* For HEAD, libevent would send the reply's body, and would read the request's as the next
     * request. So the first is left out, and the connection is closed. */
    const bool is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
    if (!is_head && reply->size > 0 &&
        evbuffer_add(evhttp_request_get_output_buffer(request), reply->bytes, reply->size) != 0)
        done->exchange.status = STATUS_UNAVAILABLE;
    note(self, done);
    add_headers(headers, &done->exchange);
    if (is_head || !own || connection_is_surplus(own) || self->service->draining)
        (void)evhttp_add_header(headers, "Connection", "close");
    if (own) connection_begin_reply(own, request, reply->size);
    evhttp_send_reply(request, (int)done->exchange.status, NULL, NULL);
    exchange_release(&done->exchange);
}

static void finish_job(void *context, job *done)
{
    front *self = context;
    self->service->metrics->pending_requests--;
    /* Small requests are all admitted at once, and each may have a reply of many megabytes. */
    const connection *own = connection_of(&self->connections, done->request);
    if (own && !connection_has_room(own, done->exchange.reply.size))
        exchange_refuse(&done->exchange, STATUS_UNAVAILABLE, NO_ROOM);
    send_reply(self, done);
    free(done);
}

/* NULL if there is room for the request. */
static const char *find_overload(const front *self, const connection *own, route_kind kind)
{
    const serve_options *options = self->service->options;
    const metrics *counts = self->service->metrics;
    if (kind == ROUTE_OPEN) return NULL;
    if (connection_is_surplus(own)) return "the server has too many connections; try again";
    if (kind != ROUTE_SCORES) return NULL;
    if (counts->pending_requests >= options->threads + options->max_queue)
        return "too many requests are waiting; try again";
    if (counts->buffered_bytes > options->max_buffered) return NO_ROOM;
    return NULL;
}

/* With one thread, handing a few rows over would only add to their time. */
static bool needs_worker(const front *self, const exchange *asked)
{
    return asked->route->kind == ROUTE_SCORES &&
           (self->service->options->threads > 1 || asked->body.length > SMALL_BODY);
}

/* False if a worker has taken the job, and otherwise it has its reply. */
static bool answer_now(front *self, const connection *own, job *next)
{
    exchange *asked = &next->exchange;
    const char *overload = "the server is out of memory";
    if (read_request(next->request, asked) && own) {
        if (!exchange_route(asked, self->service)) return true;
        overload = find_overload(self, own, asked->route->kind);
    }
    if (overload) {
        exchange_refuse(asked, STATUS_UNAVAILABLE, overload);
    } else if (needs_worker(self, asked)) {
        self->service->metrics->pending_requests++;
        workers_submit(self->workers, next);
        return false;
    } else {
        exchange_answer(asked, self->service, self->json);
    }
    return true;
}

static void on_request(struct evhttp_request *request, void *context)
{
    front *self = context;
    connection *own = connection_of(&self->connections, request);
    job *next = malloc(sizeof *next);
    if (!next) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    *next = (job){.request = request, .arrived = monotonic_time()};
    if (own) connection_begin_answer(own);
    if (!answer_now(self, own, next)) return;
    send_reply(self, next);
    free(next);
}

void front_reopen_files(front *self)
{
    const serve_listener listener = self->service->models->listener;
    ls_error err;
    if (request_log_open(&self->log, &err) != LS_OK)
        tell(listener, SERVE_WARNING, "%s; the old log stays open", err.message);
    if (tls_load(self->service->options, &self->connections.tls, &err) != LS_OK)
        tell(listener, SERVE_WARNING, "%s; the old certificate stays", err.message);
}

static ls_status start_listening(front *self, struct event_base *base, ls_error *err)
{
    const serve_options *options = self->service->options;
    const size_t descriptors =
        options->max_connections + SPARE_CONNECTIONS + MOST_LINGERING + OTHER_DESCRIPTORS;
    const ls_status status = listening_open(base, options, descriptors, &self->address, err);
    if (status != LS_OK) return status;
    self->bound = evhttp_bind_listener(self->http, self->address.socket);
    if (!self->bound) {
        evconnlistener_free(self->address.socket);
        return FAIL_MEMORY(err);
    }
    self->connections.socket = self->address.socket;
    return LS_OK;
}

ls_status front_open(front *self, struct event_base *base, service *all, ls_error *err)
{
    *self = (front){.service = all,
                    .http = evhttp_new(base),
                    .connections = {.service = all, .base = base},
                    .log = {.path = all->options->request_log, .listener = all->models->listener},
                    .json = json_reader_create()};
    if (!self->http || !self->json) return FAIL_MEMORY(err);
    evhttp_set_max_headers_size(self->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(self->http, (ev_ssize_t)all->options->max_body);
    evhttp_set_allowed_methods(self->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_HEAD |
                                               EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                                               EVHTTP_REQ_PATCH | EVHTTP_REQ_OPTIONS);
    evhttp_set_bevcb(self->http, connections_accept, &self->connections);
    evhttp_set_gencb(self->http, on_request, self);
    ls_status status = request_log_open(&self->log, err);
    if (status == LS_OK) status = tls_load(all->options, &self->connections.tls, err);
    if (status == LS_OK) status = start_listening(self, base, err);
    if (status == LS_OK) status = workers_start(base, all, finish_job, self, &self->workers, err);
    return status;
}

void front_drain(front *self)
{
    self->service->draining = true;
    evhttp_del_accept_socket(self->http, self->bound);
    self->bound = NULL;
    connections_drain(&self->connections);
}

void front_close(front *self)
{
    workers_destroy(self->workers);
    self->connections.socket = NULL;
    if (self->http) evhttp_free(self->http);
    connections_release(&self->connections);
    request_log_close(&self->log);
    json_reader_destroy(self->json);
}
