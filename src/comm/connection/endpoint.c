#include "comm/connection/endpoint.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

uint64_t ls_service_nonce(void)
{
    uint64_t nonce = 0;
    return getentropy(&nonce, sizeof nonce) == 0 ? nonce : (uint64_t)(1e9 * ls_now());
}

void ls_endpoint_lock(ls_endpoint *endpoint)
{
    (void)pthread_mutex_lock(&endpoint->lock);
}

void ls_endpoint_unlock(ls_endpoint *endpoint)
{
    (void)pthread_mutex_unlock(&endpoint->lock);
}

void ls_endpoint_wake(ls_endpoint *endpoint)
{
    (void)eventfd_write(endpoint->waker, 1);
}

bool ls_endpoint_wait(ls_endpoint *endpoint, double deadline)
{
    const double left = deadline - ls_now();
    if (left > 0) ls_condition_wait(&endpoint->changed, &endpoint->lock, left);
    return left > 0;
}

ls_connection *ls_endpoint_add_connection(ls_endpoint *endpoint, ls_tls *tls,
                                          const ls_address *from, ls_connection_stage stage)
{
    ls_connection *conn = tls ? calloc(1, sizeof *conn) : NULL;
    if (!conn) {
        ls_tls_destroy(tls);
        return NULL;
    }
    conn->endpoint = endpoint;
    conn->tls = tls;
    conn->from = *from;
    conn->stage = stage;
    conn->credit = conn->peer_credit = LS_CONNECTION_WINDOW;
    ls_connection **end = &endpoint->conns;
    while (*end)
        end = &(*end)->next;
    *end = conn;
    return conn;
}

/* 0, or the cause of the failure. */
static int listen_at(ls_endpoint *endpoint, const ls_address *address)
{
    const int made = ls_stream_socket(address);
    if (made < 0) return errno;
    socklen_t size = sizeof endpoint->address;
    if (bind(made, &address->any, ls_address_size(address)) == 0 && listen(made, SOMAXCONN) == 0 &&
        getsockname(made, &endpoint->address.any, &size) == 0) {
        endpoint->listener = made;
        return 0;
    }
    const int cause = errno;
    (void)close(made);
    return cause;
}

/* Listens at one of the member's addresses, or else `towards` one. Gives how many seconds a failure
 * is worth retrying. */
static double try_to_listen(ls_endpoint *endpoint, const ls_member *member, bool towards,
                            ls_error *why)
{
    ls_address found[LS_MOST_ADDRESSES];
    const size_t count = ls_member_resolve(member, found, why);
    if (count == 0) return endpoint->timeout;
    int cause = 0;
    /* With the port taken, another address would only hide this task behind whoever has it. */
    for (size_t i = 0; i < count && endpoint->listener < 0 && cause != EADDRINUSE; i++) {
        ls_address own = found[i];
        const bool routed = !towards || ls_address_towards(&found[i], &own);
        if (routed && ls_address_is_loopback(&found[i]) && !ls_member_means_loopback(member))
            ls_address_widen(&own);
        cause = routed ? listen_at(endpoint, &own) : errno;
    }
    ls_error_set(why, LS_IO_ERROR, "%s", strerror(cause));
    if (cause == EADDRINUSE) {
        ls_error_append(why, "; stop the process that has the port, or choose another");
        return fmin(endpoint->timeout, 1); /* it may be this task's predecessor, on its way out */
    }
    if (cause != EADDRNOTAVAIL) return 0;
    ls_error_append(why, "; a task's address must be one of its own machine's, so check its index, "
                         "and on Kubernetes use a headless Service");
    /* A restarted pod's name points to its old address for a while. */
    return ls_member_has_host_name(member) ? endpoint->timeout : 0;
}

static ls_status start_listening(ls_endpoint *endpoint, const ls_member *self,
                                 const ls_member *coordinator, ls_error *err)
{
    const bool towards = !self->host && coordinator;
    const ls_member *member = towards ? coordinator : self;
    LS_TRY(ls_member_check_address(member, err));
    const double start = ls_now();
    ls_error why;
    for (unsigned attempts = 0;; attempts++) {
        const double patience = try_to_listen(endpoint, member, towards, &why);
        if (endpoint->listener >= 0) return LS_OK;
        if (!ls_pause_to_retry(attempts, start + patience)) break;
    }
    ls_error_prefix(&why, "{peer:%s} cannot listen on %s%s", self->name,
                    towards ? "the interface that leads to " : "", ls_member_address(member).text);
    return ls_error_pass(err, &why);
}

enum { HANDSHAKE_SECONDS = 10, MOST_UNCLAIMED = 64, OWN_DESCRIPTORS = 2 };

/* Often enough for the stricter of the two timeouts. */
static double beat_of(const ls_connection *conn)
{
    const double timeout = fmin(conn->endpoint->timeout, 1e-3 * (double)conn->theirs.timeout_ms);
    return fmax(fmin(timeout / 8, 1), 1e-3);
}

ls_pulse ls_connection_pulse_since(ls_connection *conn, double time)
{
    /* A beat can come a whole one late, and the count of the silence can lag by as much. */
    enum { BEATS_TO_SILENCE = 3, BEATS_TO_PROOF = 5 };
    ls_endpoint_lock(conn->endpoint);
    const double beat = beat_of(conn);
    const bool silent = conn->ending || conn->unheard > BEATS_TO_SILENCE * beat;
    ls_endpoint_unlock(conn->endpoint);
    if (silent) return LS_PULSE_STOPPED;
    return ls_now() > time + BEATS_TO_PROOF * beat ? LS_PULSE_BEATS : LS_PULSE_UNKNOWN;
}

static void check_pulse(ls_connection *conn)
{
    const double timeout = conn->endpoint->timeout;
    if (conn->stage <= LS_CONNECTION_PARKED) {
        const bool parked = conn->stage == LS_CONNECTION_PARKED;
        if (conn->unheard > (parked ? timeout : fmin(timeout, HANDSHAKE_SECONDS)))
            ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
    } else if (conn->unheard > timeout) {
        ls_connection_break(
            conn, LS_IO_ERROR,
            "{peer:%s} has been silent for %g s: it is frozen, or the network between it and "
            "{peer:%s} is cut; if it is only starved of CPU, raise --timeout",
            conn->theirs.name, timeout, conn->ours.name);
    } else if (conn->unspoken >= beat_of(conn) && !ls_connection_has_unsent(conn)) {
        ls_connection_put(conn, LS_FRAME_CREDIT, &(uint32_t){0}, sizeof(uint32_t));
    }
}

static void close_socket(ls_connection *conn)
{
    ls_tls_destroy(conn->tls);
    conn->tls = NULL;
    ls_buffer_release(&conn->in.bytes);
    ls_buffer_release(&conn->out.bytes);
    conn->in.taken = conn->out.taken = 0;
}

/* One that ended before it was accepted is worth keeping if it has something to tell. */
static bool has_news(const ls_connection *conn)
{
    return conn->stage == LS_CONNECTION_WAITING &&
           (conn->ending != LS_CONNECTION_LOST || ls_queue_size(&conn->inbox) > 0);
}

static void sweep(ls_endpoint *endpoint)
{
    size_t unclaimed = 0;
    for (ls_connection **at = &endpoint->conns; *at;) {
        ls_connection *conn = *at;
        if (conn->ending) close_socket(conn);
        if (!endpoint->stopping && (!conn->ending || conn->stage == LS_CONNECTION_HELD ||
                                    (has_news(conn) && unclaimed++ < MOST_UNCLAIMED))) {
            at = &conn->next;
            continue;
        }
        *at = conn->next;
        close_socket(conn);
        ls_buffer_release(&conn->inbox.bytes);
        free(conn);
    }
}

static struct pollfd entry_of(const ls_connection *conn)
{
    if (!conn->tls) return (struct pollfd){-1};
    const int socket = ls_tls_socket(conn->tls);
    if (conn->stage == LS_CONNECTION_PARKED) return (struct pollfd){socket, POLLRDHUP};
    const bool sends = conn->stage > LS_CONNECTION_PARKED && ls_connection_has_unsent(conn);
    return (struct pollfd){socket, sends ? POLLIN | POLLOUT : POLLIN};
}

/* Lists the sockets in the connections' order, and gives the longest that the poll may last. Short
 * of memory it lists what fits, and the rest are heard later or time out. */
static double list_sockets(ls_endpoint *endpoint, ls_buffer *polled)
{
    const struct pollfd own[OWN_DESCRIPTORS] = {
        {endpoint->waker, POLLIN}, {endpoint->resting ? -1 : endpoint->listener, POLLIN}};
    double tick = fmin(endpoint->timeout / 8, endpoint->resting ? 0.01 : 1);
    endpoint->resting = false;
    polled->size = 0;
    bool fits = ls_buffer_append(polled, own, sizeof own);
    for (const ls_connection *conn = endpoint->conns; conn && fits; conn = conn->next) {
        const struct pollfd entry = entry_of(conn);
        fits = ls_buffer_append(polled, &entry, sizeof entry);
        if (conn->stage > LS_CONNECTION_PARKED) tick = fmin(tick, beat_of(conn));
    }
    return tick;
}

static void serve_conn(ls_connection *conn, int events)
{
    if (events & POLLOUT) ls_connection_flush(conn);
    if (conn->ending || !(events & ~POLLOUT)) return;
    if (conn->stage <= LS_CONNECTION_PROVING)
        ls_accept_handshake(conn);
    else if (conn->stage == LS_CONNECTION_PARKED)
        ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
    else
        ls_connection_read(conn);
}

/* The endpoint's thread: it moves the bytes, sends heartbeats and times out silent peers. */
static void *serve(void *argument)
{
    ls_endpoint *endpoint = argument;
    ls_thread_stop_preempting();
    ls_buffer polled = {0};
    double then = ls_now();
    ls_endpoint_lock(endpoint);
    while (!endpoint->stopping) {
        const double tick = list_sockets(endpoint, &polled);
        struct pollfd *entries = polled.data;
        const size_t count = polled.size / sizeof *entries;
        ls_endpoint_unlock(endpoint);
        (void)ls_poll(entries, count, tick);
        ls_endpoint_lock(endpoint);

        /* Time in which this process was itself stopped is not the peers' silence. */
        const double now = ls_now(), passed = fmin(now - then, 2 * tick);
        then = now;
        size_t at = OWN_DESCRIPTORS; /* connections that came during the poll are at the end */
        for (ls_connection *conn = endpoint->conns; conn; conn = conn->next, at++) {
            conn->unheard += passed;
            conn->unspoken += passed;
            if (at < count) serve_conn(conn, entries[at].revents);
            if (!conn->ending) check_pulse(conn);
            if (!conn->ending) ls_pending_age(conn, passed);
        }
        if (count > 0 && entries[0].revents) (void)eventfd_read(endpoint->waker, &(eventfd_t){0});
        if (count > 0 && entries[1].revents) ls_accept_sockets(endpoint);
        sweep(endpoint);
        (void)pthread_cond_broadcast(&endpoint->changed);
    }
    sweep(endpoint);
    ls_endpoint_unlock(endpoint);
    ls_buffer_release(&polled);
    return NULL;
}

static ls_status start_thread(ls_endpoint *endpoint, ls_error *err)
{
    endpoint->waker = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (endpoint->waker < 0)
        return ls_fail(err, LS_OUT_OF_MEMORY, "cannot start the network thread: %s; see ulimit -a",
                       strerror(errno));
    LS_TRY(ls_thread_start(&endpoint->thread, serve, endpoint, err));
    endpoint->running = true;
    return LS_OK;
}

ls_status ls_endpoint_open(const ls_member *self, const ls_member *coordinator, double timeout,
                           ls_endpoint **out, ls_error *err)
{
    *out = NULL;
    if (!(timeout > 0)) return ls_refuse(err, "--timeout must be above 0");
    if (!self->name || !self->name[0] || strlen(self->name) >= LS_NAME_SIZE)
        return ls_refuse(err, "a task's name must have 1 to %d bytes", LS_NAME_SIZE - 1);
    ls_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint) return ls_fail_memory(err);
    endpoint->listener = endpoint->waker = -1;
    endpoint->timeout = timeout;
    (void)pthread_cond_init(&endpoint->changed, NULL);
    (void)pthread_mutex_init(&endpoint->lock, NULL);

    ls_status status = ls_tls_context_create(&endpoint->tls, err);
    endpoint->greeting = ls_greeting_of(self->name, timeout);
    if (status == LS_OK) status = start_listening(endpoint, self, coordinator, err);
    if (status == LS_OK) status = start_thread(endpoint, err);
    if (status == LS_OK)
        *out = endpoint;
    else
        ls_endpoint_close(endpoint);
    return status;
}

/* Tells those who wait to be accepted that they will not be, so that they can dial the next
 * endpoint at this address. True while any has yet to hear it. */
static bool dismiss_waiting(ls_endpoint *endpoint)
{
    bool pending = false;
    for (ls_connection *conn = endpoint->conns; conn; conn = conn->next) {
        if (conn->stage <= LS_CONNECTION_PARKED) ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
        if (conn->stage == LS_CONNECTION_WAITING)
            ls_connection_send_last(conn, LS_FRAME_UNTAKEN, NULL);
        pending |= conn->parting && !conn->ending;
    }
    return pending;
}

void ls_endpoint_close(ls_endpoint *endpoint)
{
    if (!endpoint) return;
    if (endpoint->running) {
        ls_endpoint_lock(endpoint);
        /* This stops the listening even if a forked child holds a copy of the socket. */
        (void)shutdown(endpoint->listener, SHUT_RDWR);
        const double deadline = ls_now() + fmin(endpoint->timeout, 1);
        while (dismiss_waiting(endpoint) && ls_endpoint_wait(endpoint, deadline)) {
        }
        endpoint->stopping = true;
        ls_endpoint_wake(endpoint);
        ls_endpoint_unlock(endpoint);
        (void)pthread_join(endpoint->thread, NULL);
    }
    if (endpoint->listener >= 0) (void)close(endpoint->listener);
    if (endpoint->waker >= 0) (void)close(endpoint->waker);
    (void)pthread_cond_destroy(&endpoint->changed);
    (void)pthread_mutex_destroy(&endpoint->lock);
    ls_tls_context_destroy(endpoint->tls);
    free(endpoint);
}

unsigned ls_endpoint_port(const ls_endpoint *endpoint)
{
    return ls_address_port(&endpoint->address);
}

void ls_endpoint_mention_refusals(ls_endpoint *endpoint, ls_error *err)
{
    ls_endpoint_lock(endpoint);
    if (endpoint->last_refusal.status != LS_OK) ls_error_append(err, "; ");
    ls_error_append_cause(err, &endpoint->last_refusal);
    ls_endpoint_unlock(endpoint);
}

/* The oldest at this stage for the service, or NULL if there is none by the deadline. */
static ls_connection *await_first(ls_endpoint *endpoint, ls_connection_stage stage,
                                  const char *service, double deadline)
{
    do {
        for (ls_connection *conn = endpoint->conns; conn; conn = conn->next)
            if (conn->stage == stage && strcmp(conn->theirs.service, service) == 0) return conn;
    } while (ls_endpoint_wait(endpoint, deadline));
    return NULL;
}

ls_tls *ls_endpoint_accept_stream(ls_endpoint *endpoint, const char *service, double seconds)
{
    ls_endpoint_lock(endpoint);
    ls_connection *conn = await_first(endpoint, LS_CONNECTION_PARKED, service, ls_now() + seconds);
    ls_tls *tls = conn ? conn->tls : NULL;
    if (conn) {
        conn->tls = NULL;
        conn->stage = LS_CONNECTION_RELEASED;
        ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
    }
    ls_endpoint_unlock(endpoint);
    return tls;
}

ls_status ls_endpoint_accept(ls_endpoint *endpoint, const char *service, double seconds,
                             ls_connection **out, ls_error *err)
{
    *out = NULL;
    const double deadline = ls_now() + seconds;
    ls_status status = LS_OK;
    ls_endpoint_lock(endpoint);
    ls_connection *conn = await_first(endpoint, LS_CONNECTION_WAITING, service, deadline);
    if (conn && conn->ending == LS_CONNECTION_FOREIGN) {
        status = ls_error_pass(err, &conn->end);
        conn->stage = LS_CONNECTION_RELEASED;
    } else if (conn) {
        conn->stage = LS_CONNECTION_HELD;
        *out = conn;
    }
    ls_endpoint_unlock(endpoint);
    return status;
}
