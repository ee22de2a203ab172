/* Messages over a connection's stream of frames. */
#include <math.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "comm/connection/endpoint.h"

static void await_credit(ls_connection *conn)
{
    /* If neither side has any, both are sending, and no heartbeat would ever fail. */
    double deadline = INFINITY;
    while (conn->credit == 0 && !conn->ending) {
        if (conn->peer_credit == 0 && isinf(deadline))
            deadline = ls_now() + conn->endpoint->timeout;
        if (!ls_endpoint_wait(conn->endpoint, deadline))
            ls_connection_break(conn, LS_CONFLICT,
                                "{peer:%s} and {peer:%s} are both sending, and neither receives",
                                conn->ours.name, conn->theirs.name);
    }
}

static ls_status write_stream(ls_connection *conn, const char *bytes, size_t size,
                              bool more_follows, ls_error *err)
{
    while (size > 0) {
        if (conn->credit == 0) ls_connection_flush(conn);
        await_credit(conn);
        const size_t part = ls_min(size, ls_min(conn->credit, LS_MOST_FRAME));
        (more_follows ? ls_connection_put_for_later : ls_connection_put)(conn, LS_FRAME_DATA, bytes,
                                                                         part);
        if (conn->ending) return ls_error_pass(err, &conn->end);
        conn->credit -= part;
        bytes += part;
        size -= part;
    }
    return LS_OK;
}

ls_status ls_connection_send(ls_connection *conn, const void *bytes, size_t size, ls_error *err)
{
    const uint64_t length = size;
    ls_endpoint_lock(conn->endpoint);
    /* A length and its message share a packet. */
    ls_status status = write_stream(conn, (const char *)&length, sizeof length, size > 0, err);
    if (status == LS_OK) status = write_stream(conn, bytes, size, false, err);
    ls_endpoint_unlock(conn->endpoint);
    return status;
}

static void return_credit(ls_connection *conn)
{
    const uint32_t freed =
        (uint32_t)(LS_CONNECTION_WINDOW - conn->peer_credit - ls_queue_size(&conn->inbox));
    if (freed < LS_MOST_FRAME) return;
    conn->peer_credit += freed;
    ls_connection_put(conn, LS_FRAME_CREDIT, &freed, sizeof freed);
}

static ls_status read_stream(ls_connection *conn, char *bytes, size_t size, ls_error *err)
{
    while (size > 0) {
        while (ls_queue_size(&conn->inbox) == 0) {
            if (conn->ending) return ls_error_pass(err, &conn->end);
            (void)ls_endpoint_wait(conn->endpoint, INFINITY); /* silence ends the connection */
        }
        const size_t part = ls_min(size, ls_queue_size(&conn->inbox));
        ls_queue_take(&conn->inbox, bytes, part);
        return_credit(conn);
        bytes += part;
        size -= part;
    }
    return LS_OK;
}

/* What follows a message that cannot be taken is out of reach, so the connection ends. */
static ls_status refuse_message(ls_connection *conn, uint64_t length, size_t most, ls_error *err)
{
    ls_error why;
    if (length > most)
        ls_error_set(&why, LS_IO_ERROR,
                     "{peer:%s} sent a message of %zu bytes, but {peer:%s} takes at most %zu",
                     conn->theirs.name, (size_t)length, conn->ours.name, most);
    else
        ls_error_set(&why, LS_OUT_OF_MEMORY,
                     "{peer:%s} has no memory for a message of %zu bytes from {peer:%s}",
                     conn->ours.name, (size_t)length, conn->theirs.name);
    ls_connection_send_last(conn, LS_FRAME_GOODBYE, &why);
    ls_connection_end(conn, LS_CONNECTION_LOST, &why);
    ls_queue_take(&conn->inbox, NULL, ls_queue_size(&conn->inbox));
    conn->end = why; /* even if it had ended already */
    return ls_error_pass(err, &conn->end);
}

ls_status ls_connection_receive(ls_connection *conn, size_t most, ls_buffer *message, ls_error *err)
{
    uint64_t length = 0;
    message->size = 0;
    ls_endpoint_lock(conn->endpoint);
    ls_status status = read_stream(conn, (char *)&length, sizeof length, err);
    if (status == LS_OK && (length > most || !ls_buffer_reserve(message, length)))
        status = refuse_message(conn, length, most, err);
    if (status == LS_OK) status = read_stream(conn, message->data, length, err);
    ls_endpoint_unlock(conn->endpoint);
    if (status == LS_OK) message->size = length;
    return status;
}

static bool has_come(const ls_connection *conn)
{
    return conn->ending || ls_queue_size(&conn->inbox) > 0;
}

bool ls_connection_poll(ls_connection *conn, double seconds)
{
    const double deadline = ls_now() + seconds;
    ls_endpoint_lock(conn->endpoint);
    while (!has_come(conn) && ls_endpoint_wait(conn->endpoint, deadline)) {
    }
    const bool came = has_come(conn);
    ls_endpoint_unlock(conn->endpoint);
    return came;
}

ls_connection_ending ls_connection_ending_of(ls_connection *conn)
{
    ls_endpoint_lock(conn->endpoint);
    const ls_connection_ending ending = conn->ending;
    ls_endpoint_unlock(conn->endpoint);
    return ending;
}

ls_status ls_connection_check(ls_connection *conn, ls_error *err)
{
    if (!conn) return LS_OK;
    ls_endpoint_lock(conn->endpoint);
    const ls_status status = conn->ending ? ls_error_pass(err, &conn->end) : LS_OK;
    ls_endpoint_unlock(conn->endpoint);
    return status;
}

bool ls_connection_has_rival(const ls_connection *conn)
{
    bool found = false;
    ls_endpoint_lock(conn->endpoint);
    for (const ls_connection *each = conn->endpoint->conns; each && !found; each = each->next)
        found = each != conn && each->stage == LS_CONNECTION_HELD && !each->ending &&
                !each->parting && strcmp(each->ours.service, conn->ours.service) == 0;
    ls_endpoint_unlock(conn->endpoint);
    return found;
}

const char *ls_connection_peer(const ls_connection *conn)
{
    return conn->theirs.name;
}

void ls_connection_hang_up(ls_connection *conn, const ls_error *why, double seconds)
{
    ls_endpoint *endpoint = conn->endpoint;
    const double deadline = ls_now() + seconds;
    ls_error own;
    ls_endpoint_lock(endpoint);
    ls_error_set(&own, LS_IO_ERROR, "{peer:%s} has closed its connection to {peer:%s}",
                 conn->ours.name, conn->theirs.name);
    conn->on_note = NULL;
    /* The peer's thread hangs up once it has read everything. Closing sooner could reset the
     * connection, and lose what is still on its way. */
    ls_connection_send_last(conn, LS_FRAME_GOODBYE, why);
    while (!conn->ending && ls_endpoint_wait(endpoint, deadline)) {
    }
    ls_connection_end(conn, LS_CONNECTION_LOST, &own);
    ls_endpoint_unlock(endpoint);
}

void ls_connection_close(ls_connection *conn, const ls_error *why)
{
    if (!conn) return;
    ls_endpoint *endpoint = conn->endpoint;
    ls_connection_hang_up(conn, why, endpoint->timeout);
    ls_endpoint_lock(endpoint);
    conn->stage = LS_CONNECTION_RELEASED;
    ls_endpoint_wake(endpoint);
    ls_endpoint_unlock(endpoint);
}
