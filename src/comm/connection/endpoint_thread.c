/* The thread that moves a node's bytes, beats its links' hearts, and notices silence. */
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
static double beat_of(const ls_link *link)
{
    const double timeout = fmin(link->node->timeout, 1e-3 * (double)link->theirs.timeout_ms);
    return fmax(fmin(timeout / 8, 1), 1e-3);
}

static void check_pulse(ls_link *link)
{
    const double timeout = link->node->timeout;
    if (link->stage <= LS_LINK_PROVING) {
        if (link->unheard > fmin(timeout, HANDSHAKE_SECONDS)) ls_link_end(link, LS_LINK_LOST, NULL);
    } else if (link->unheard > timeout) {
        ls_link_break(link, LS_IO_ERROR,
                      "%s has been silent for %g s: it is frozen, or the network between it and %s "
                      "is cut; if it is only starved of CPU, raise --timeout",
                      link->theirs.name, timeout, link->ours.name);
    } else if (link->unspoken >= beat_of(link) && ls_queue_size(&link->out) == 0) {
        ls_link_put(link, LS_FRAME_CREDIT, &(uint32_t){0}, sizeof(uint32_t));
    }
}

static void close_socket(ls_link *link)
{
    if (link->socket < 0) return;
    (void)shutdown(link->socket, SHUT_WR); /* a forked child may hold a copy */
    (void)close(link->socket);
    link->socket = -1;
    ls_buffer_release(&link->in.bytes);
    ls_buffer_release(&link->out.bytes);
    link->in.taken = link->out.taken = 0;
}

/* One that ended before it was accepted is worth keeping if it has something to tell. */
static bool has_news(const ls_link *link)
{
    return link->stage == LS_LINK_WAITING &&
           (link->ending != LS_LINK_LOST || ls_queue_size(&link->inbox) > 0);
}

static void sweep(ls_node *node)
{
    size_t unclaimed = 0;
    for (ls_link **at = &node->links; *at;) {
        ls_link *link = *at;
        if (link->ending) close_socket(link);
        if (!node->stopping && (!link->ending || link->stage == LS_LINK_HELD ||
                                (has_news(link) && unclaimed++ < MOST_UNCLAIMED))) {
            at = &link->next;
            continue;
        }
        *at = link->next;
        close_socket(link);
        ls_buffer_release(&link->inbox.bytes);
        free(link);
    }
}

/* Lists the sockets in the links' order, and gives the longest that the poll may last. Short of
 * memory it lists what fits, and the rest are heard later or time out. */
static double list_sockets(ls_node *node, ls_buffer *polled)
{
    const struct pollfd own[OWN_DESCRIPTORS] = {{node->waker, POLLIN},
                                                {node->resting ? -1 : node->listener, POLLIN}};
    double tick = fmin(node->timeout / 8, node->resting ? 0.01 : 1);
    node->resting = false;
    polled->size = 0;
    bool fits = ls_buffer_append(polled, own, sizeof own);
    for (const ls_link *link = node->links; link && fits; link = link->next) {
        const struct pollfd entry = {link->socket,
                                     ls_queue_size(&link->out) > 0 ? POLLIN | POLLOUT : POLLIN};
        fits = ls_buffer_append(polled, &entry, sizeof entry);
        if (link->stage > LS_LINK_PROVING) tick = fmin(tick, beat_of(link));
    }
    return tick;
}

static void serve_link(ls_link *link, int events)
{
    if (events & POLLOUT) ls_link_flush(link);
    if (link->ending || !(events & ~POLLOUT)) return;
    if (link->stage <= LS_LINK_PROVING)
        ls_door_listen(link);
    else
        ls_link_read(link);
}

void *ls_node_serve(void *argument)
{
    ls_node *node = argument;
    ls_thread_stop_preempting();
    ls_buffer polled = {0};
    double then = ls_now();
    ls_node_lock(node);
    while (!node->stopping) {
        const double tick = list_sockets(node, &polled);
        struct pollfd *entries = polled.data;
        const size_t count = polled.size / sizeof *entries;
        ls_node_unlock(node);
        (void)poll(entries, count, ls_milliseconds(tick));
        ls_node_lock(node);

        /* Time in which this process was itself stopped is not the peers' silence. */
        const double now = ls_now(), passed = fmin(now - then, 2 * tick);
        then = now;
        size_t at = OWN_DESCRIPTORS; /* links that came during the poll are at the end */
        for (ls_link *link = node->links; link; link = link->next, at++) {
            link->unheard += passed;
            link->unspoken += passed;
            if (at < count) serve_link(link, entries[at].revents);
            if (!link->ending) check_pulse(link);
            if (!link->ending) ls_lobby_age(link, passed);
        }
        if (count > 0 && entries[0].revents) (void)eventfd_read(node->waker, &(eventfd_t){0});
        if (count > 0 && entries[1].revents) ls_door_admit(node);
        sweep(node);
        (void)pthread_cond_broadcast(&node->changed);
    }
    sweep(node);
    ls_node_unlock(node);
    ls_buffer_release(&polled);
    return NULL;
}
