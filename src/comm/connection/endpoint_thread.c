/* An endpoint's background thread: it moves the bytes, sends heartbeats and times out silent peers.
 */
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/thread.h"
#include "comm/connection/endpoint.h"

enum { HANDSHAKE_SECONDS = 10, MOST_UNCLAIMED = 64, OWN_DESCRIPTORS = 2 };

/* Often enough for the stricter of the two timeouts. */
static double beat_of(const ls_connection *conn)
{
    const double timeout = fmin(conn->endpoint->timeout, 1e-3 * (double)conn->theirs.timeout_ms);
    return fmax(fmin(timeout / 8, 1), 1e-3);
}

static void check_pulse(ls_connection *conn)
{
    const double timeout = conn->endpoint->timeout;
    if (conn->stage <= LS_CONNECTION_PROVING) {
        if (conn->unheard > fmin(timeout, HANDSHAKE_SECONDS))
            ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
    } else if (conn->unheard > timeout) {
        ls_connection_break(
            conn, LS_IO_ERROR,
            "%s has been silent for %g s: it is frozen, or the network between it and %s "
            "is cut; if it is only starved of CPU, raise --timeout",
            conn->theirs.name, timeout, conn->ours.name);
    } else if (conn->unspoken >= beat_of(conn) && ls_queue_size(&conn->out) == 0) {
        ls_connection_put(conn, LS_FRAME_CREDIT, &(uint32_t){0}, sizeof(uint32_t));
    }
}

static void close_socket(ls_connection *conn)
{
    if (conn->socket < 0) return;
    (void)shutdown(conn->socket, SHUT_WR); /* a forked child may hold a copy */
    (void)close(conn->socket);
    conn->socket = -1;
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
        const struct pollfd entry = {conn->socket,
                                     ls_queue_size(&conn->out) > 0 ? POLLIN | POLLOUT : POLLIN};
        fits = ls_buffer_append(polled, &entry, sizeof entry);
        if (conn->stage > LS_CONNECTION_PROVING) tick = fmin(tick, beat_of(conn));
    }
    return tick;
}

static void serve_conn(ls_connection *conn, int events)
{
    if (events & POLLOUT) ls_connection_flush(conn);
    if (conn->ending || !(events & ~POLLOUT)) return;
    if (conn->stage <= LS_CONNECTION_PROVING)
        ls_accept_handshake(conn);
    else
        ls_connection_read(conn);
}

void *ls_endpoint_serve(void *argument)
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
        (void)poll(entries, count, ls_milliseconds(tick));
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
