/* Messages over a link's stream of frames. */
#include <math.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "comm/connection/endpoint.h"

static ls_status report_end(const ls_link *link, ls_error *err)
{
    if (err) *err = link->end;
    return link->end.status;
}

static void await_credit(ls_link *link)
{
    /* If neither side has any, both are sending, and no heartbeat would ever fail. */
    double deadline = INFINITY;
    while (link->credit == 0 && !link->ending) {
        if (link->peer_credit == 0 && isinf(deadline)) deadline = ls_now() + link->node->timeout;
        if (!ls_node_wait(link->node, deadline))
            ls_link_break(link, LS_CONFLICT, "%s and %s are both sending, and neither receives",
                          link->ours.name, link->theirs.name);
    }
}

static ls_status write_stream(ls_link *link, const char *bytes, size_t size, bool more_follows,
                              ls_error *err)
{
    while (size > 0) {
        if (link->credit == 0) ls_link_flush(link);
        await_credit(link);
        const size_t part = ls_min(size, ls_min(link->credit, LS_MOST_FRAME));
        (more_follows ? ls_link_put_for_later : ls_link_put)(link, LS_FRAME_DATA, bytes, part);
        if (link->ending) return report_end(link, err);
        link->credit -= part;
        bytes += part;
        size -= part;
    }
    return LS_OK;
}

ls_status ls_link_send(ls_link *link, const void *bytes, size_t size, ls_error *err)
{
    const uint64_t length = size;
    ls_node_lock(link->node);
    /* A length and its message share a packet. */
    ls_status status = write_stream(link, (const char *)&length, sizeof length, size > 0, err);
    if (status == LS_OK) status = write_stream(link, bytes, size, false, err);
    ls_node_unlock(link->node);
    return status;
}

static void return_credit(ls_link *link)
{
    const uint32_t freed =
        (uint32_t)(LS_LINK_WINDOW - link->peer_credit - ls_queue_size(&link->inbox));
    if (freed < LS_MOST_FRAME) return;
    link->peer_credit += freed;
    ls_link_put(link, LS_FRAME_CREDIT, &freed, sizeof freed);
}

static ls_status read_stream(ls_link *link, char *bytes, size_t size, ls_error *err)
{
    while (size > 0) {
        while (ls_queue_size(&link->inbox) == 0) {
            if (link->ending) return report_end(link, err);
            (void)ls_node_wait(link->node, INFINITY); /* silence ends the link */
        }
        const size_t part = ls_min(size, ls_queue_size(&link->inbox));
        ls_queue_take(&link->inbox, bytes, part);
        return_credit(link);
        bytes += part;
        size -= part;
    }
    return LS_OK;
}

/* What follows a message that cannot be taken is out of reach, so the link ends. */
static ls_status refuse_message(ls_link *link, uint64_t length, size_t most, ls_error *err)
{
    ls_error why;
    if (length > most)
        ls_error_set(&why, LS_IO_ERROR, "%s sent a message of %zu bytes, but %s takes at most %zu",
                     link->theirs.name, (size_t)length, link->ours.name, most);
    else
        ls_error_set(&why, LS_OUT_OF_MEMORY, "%s has no memory for a message of %zu bytes from %s",
                     link->ours.name, (size_t)length, link->theirs.name);
    ls_link_break(link, why.status, "%s", why.message);
    ls_queue_take(&link->inbox, NULL, ls_queue_size(&link->inbox));
    link->end = why; /* even if it had ended already */
    return report_end(link, err);
}

ls_status ls_link_receive(ls_link *link, size_t most, ls_buffer *message, ls_error *err)
{
    uint64_t length = 0;
    message->size = 0;
    ls_node_lock(link->node);
    ls_status status = read_stream(link, (char *)&length, sizeof length, err);
    if (status == LS_OK && (length > most || !ls_buffer_reserve(message, length)))
        status = refuse_message(link, length, most, err);
    if (status == LS_OK) status = read_stream(link, message->data, length, err);
    ls_node_unlock(link->node);
    if (status == LS_OK) message->size = length;
    return status;
}

static bool has_come(const ls_link *link)
{
    return link->ending || ls_queue_size(&link->inbox) > 0;
}

bool ls_link_poll(ls_link *link, double seconds)
{
    const double deadline = ls_now() + seconds;
    ls_node_lock(link->node);
    while (!has_come(link) && ls_node_wait(link->node, deadline)) {
    }
    const bool came = has_come(link);
    ls_node_unlock(link->node);
    return came;
}

static const ls_link *first_ended(ls_link *const *links, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (links[i]->ending) return links[i];
    return NULL;
}

ls_status ls_links_await(ls_link *const *links, size_t count, size_t wanted, ls_error *err)
{
    ls_node *node = links[wanted]->node;
    const ls_link *ended = NULL;
    ls_node_lock(node);
    while (ls_queue_size(&links[wanted]->inbox) == 0 && !(ended = first_ended(links, count)))
        (void)ls_node_wait(node, INFINITY); /* silence ends a link */
    const ls_status status = ended ? report_end(ended, err) : LS_OK;
    ls_node_unlock(node);
    return status;
}

ls_status ls_link_check(ls_link *link, ls_error *err)
{
    if (!link) return LS_OK;
    ls_node_lock(link->node);
    const ls_status status = link->ending ? report_end(link, err) : LS_OK;
    ls_node_unlock(link->node);
    return status;
}

bool ls_link_has_rival(const ls_link *link)
{
    bool found = false;
    ls_node_lock(link->node);
    for (const ls_link *each = link->node->links; each && !found; each = each->next)
        found = each != link && each->stage == LS_LINK_HELD && !each->ending && !each->parting &&
                strcmp(each->ours.purpose, link->ours.purpose) == 0;
    ls_node_unlock(link->node);
    return found;
}

const char *ls_link_peer(const ls_link *link)
{
    return link->theirs.name;
}

void ls_link_hang_up(ls_link *link, const ls_error *why, double seconds)
{
    ls_node *node = link->node;
    const double deadline = ls_now() + seconds;
    ls_error own;
    ls_node_lock(node);
    ls_error_set(&own, LS_IO_ERROR, "%s has closed its link to %s", link->ours.name,
                 link->theirs.name);
    link->watcher = NULL;
    /* The peer's thread hangs up once it has read everything. Closing sooner could reset the
     * connection, and lose what is still on its way. */
    ls_link_part(link, LS_FRAME_GOODBYE, why);
    while (!link->ending && ls_node_wait(node, deadline)) {
    }
    ls_link_end(link, LS_LINK_LOST, &own);
    ls_node_unlock(node);
}

void ls_link_close(ls_link *link, const ls_error *why)
{
    if (!link) return;
    ls_node *node = link->node;
    ls_link_hang_up(link, why, node->timeout);
    ls_node_lock(node);
    link->stage = LS_LINK_RELEASED;
    ls_node_wake(node);
    ls_node_unlock(node);
}
