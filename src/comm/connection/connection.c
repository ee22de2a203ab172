/* Messages over a connection's stream of frames. */
#include <math.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "comm/connection/endpoint.h"

/* What travels on a connection after the handshake. */

static char *queue_front(const ls_queue *queue)
{
    return (char *)queue->bytes.data + queue->taken;
}

static void queue_take(ls_queue *queue, void *bytes, size_t size)
{
    if (size == 0) return;
    if (bytes) memcpy(bytes, queue_front(queue), size);
    queue->taken += size;
    const size_t left = ls_queue_size(queue);
    /* Closing the gap only when it is the larger part moves each byte once, on average. */
    if (left > queue->taken) return;
    memmove(queue->bytes.data, queue_front(queue), left);
    queue->bytes.size = left;
    queue->taken = 0;
}

ls_error ls_error_from_wire(const void *bytes)
{
    ls_error sent;
    memcpy(&sent, bytes, sizeof sent);
    if (sent.status <= LS_OK || sent.status >= 256) sent.status = LS_IO_ERROR;
    return ls_error_clean_copy(&sent);
}

void ls_connection_end(ls_connection *conn, ls_connection_ending ending, const ls_error *why)
{
    if (conn->ending) return;
    conn->ending = ending;
    if (why) conn->end = *why;
    if (conn->on_note) conn->on_note(conn->context, NULL, 0);
    ls_endpoint_wake(conn->endpoint);
}

static void run_out_of_memory(ls_connection *conn)
{
    ls_error why;
    ls_error_set(&why, LS_OUT_OF_MEMORY, "{peer:%s} ran out of memory while talking to {peer:%s}",
                 conn->ours.name, conn->theirs.name);
    ls_connection_end(conn, LS_CONNECTION_LOST, &why);
}

/* Queues a frame's head, and makes room for its bytes. */
static bool begin_frame(ls_connection *conn, ls_frame_kind kind, size_t size)
{
    if (conn->ending || conn->parting) return false;
    const ls_frame frame = {.kind = kind, .size = (uint32_t)size};
    if (!ls_buffer_reserve(&conn->out.bytes, sizeof frame + size)) {
        run_out_of_memory(conn);
        return false;
    }
    (void)ls_buffer_append(&conn->out.bytes, &frame, sizeof frame);
    conn->unspoken = 0;
    return true;
}

/* Sends the queue and then these bytes, of which only what the stream will not take is copied. */
static void flush_before(ls_connection *conn, const char *bytes, size_t size)
{
    ls_queue *out = &conn->out;
    size_t taken = 0;
    while (ls_tls_flush(conn->tls) && (ls_queue_size(out) > 0 || taken < size)) {
        queue_take(out, NULL, ls_tls_write(conn->tls, queue_front(out), ls_queue_size(out)));
        if (ls_queue_size(out) == 0 && taken < size)
            taken += ls_tls_write(conn->tls, bytes + taken, size - taken);
    }
    if (taken < size) (void)ls_buffer_append(&out->bytes, bytes + taken, size - taken);
    if (ls_connection_has_unsent(conn)) ls_endpoint_wake(conn->endpoint);
}

void ls_connection_put(ls_connection *conn, ls_frame_kind kind, const void *bytes, size_t size)
{
    if (begin_frame(conn, kind, size)) flush_before(conn, bytes, size);
}

void ls_connection_put_for_later(ls_connection *conn, ls_frame_kind kind, const void *bytes,
                                 size_t size)
{
    if (begin_frame(conn, kind, size)) (void)ls_buffer_append(&conn->out.bytes, bytes, size);
}

void ls_connection_flush(ls_connection *conn)
{
    if (ls_connection_has_unsent(conn)) flush_before(conn, NULL, 0);
}

void ls_connection_send_last(ls_connection *conn, ls_frame_kind kind, const ls_error *why)
{
    const ls_error sent = why ? ls_error_clean_copy(why) : (ls_error){0};
    ls_connection_put(conn, kind, &sent, why ? sizeof sent : 0);
    conn->parting = true;
}

void ls_connection_break(ls_connection *conn, ls_status status, const char *format, ...)
{
    ls_error why;
    va_list values;
    va_start(values, format);
    ls_error_vset(&why, status, format, values);
    va_end(values);
    ls_connection_send_last(conn, LS_FRAME_GOODBYE, &why);
    ls_connection_end(conn, LS_CONNECTION_LOST, &why);
}

static bool is_allowed(const ls_connection *conn, ls_frame frame)
{
    switch (frame.kind) {
    case LS_FRAME_DATA: return frame.size <= ls_min(LS_MOST_FRAME, conn->peer_credit);
    case LS_FRAME_CREDIT: return frame.size == sizeof(uint32_t);
    case LS_FRAME_NOTE: return frame.size <= 2 * sizeof(ls_error);
    case LS_FRAME_GOODBYE: return frame.size == 0 || frame.size == sizeof(ls_error);
    case LS_FRAME_UNTAKEN: return frame.size == 0;
    default: return false;
    }
}

static void refuse_frame(ls_connection *conn, ls_frame frame)
{
    ls_connection_break(conn, LS_IO_ERROR,
                        "{peer:%s} broke the protocol: it sent {peer:%s} a frame of kind %u and %u "
                        "bytes that makes no sense; check that every task runs the same build",
                        conn->theirs.name, conn->ours.name, frame.kind, frame.size);
}

static void take_signal(ls_connection *conn, ls_frame frame, const char *bytes)
{
    uint32_t credit = 0;
    ls_error why;
    if (frame.kind == LS_FRAME_CREDIT) {
        memcpy(&credit, bytes, sizeof credit);
        if (credit > LS_CONNECTION_WINDOW - conn->credit)
            refuse_frame(conn, frame);
        else
            conn->credit += credit;
    } else if (frame.kind == LS_FRAME_NOTE) {
        if (conn->on_note) conn->on_note(conn->context, bytes, frame.size);
    } else if (frame.kind == LS_FRAME_UNTAKEN) {
        ls_error_set(
            &why, LS_IO_ERROR,
            "{peer:%s} stopped listening before it took the '%s' connection from {peer:%s}",
            conn->theirs.name, conn->ours.service, conn->ours.name);
        ls_connection_end(conn, LS_CONNECTION_UNTAKEN, &why);
    } else if (frame.size > 0) {
        why = ls_error_from_wire(bytes);
        ls_connection_end(conn, LS_CONNECTION_EXPLAINED, &why);
    } else {
        ls_error_set(&why, LS_IO_ERROR, "{peer:%s} has closed its connection to {peer:%s}",
                     conn->theirs.name, conn->ours.name);
        ls_connection_end(conn, LS_CONNECTION_LOST, &why);
    }
}

static void take_data(ls_connection *conn, ls_frame frame, const char *bytes, size_t size)
{
    conn->data_to_come = frame.size - size;
    conn->peer_credit -= size;
    if (!ls_buffer_append(&conn->inbox.bytes, bytes, size)) run_out_of_memory(conn);
}

static void take_frames(ls_connection *conn)
{
    ls_frame frame;
    while (!conn->ending && ls_queue_size(&conn->in) >= sizeof frame) {
        memcpy(&frame, queue_front(&conn->in), sizeof frame);
        const char *bytes = queue_front(&conn->in) + sizeof frame;
        const size_t size = ls_min(frame.size, ls_queue_size(&conn->in) - sizeof frame);
        if (!is_allowed(conn, frame))
            refuse_frame(conn, frame);
        else if (frame.kind == LS_FRAME_DATA)
            take_data(conn, frame, bytes, size);
        else if (size == frame.size)
            take_signal(conn, frame, bytes);
        else
            return;
        queue_take(&conn->in, NULL, sizeof frame + size);
    }
}

/* The rest of a frame of data goes straight to the inbox, and anything else to `in`. False when
 * all that was received has been read. */
static bool read_some(ls_connection *conn)
{
    enum { AHEAD = 4 << 10 };
    const bool is_data = conn->data_to_come > 0;
    const size_t wanted = is_data ? conn->data_to_come : AHEAD;
    ls_buffer *into = is_data ? &conn->inbox.bytes : &conn->in.bytes;
    if (!ls_buffer_reserve(into, wanted)) {
        run_out_of_memory(conn);
        return false;
    }
    const size_t got = ls_tls_read(conn->tls, (char *)into->data + into->size, wanted);
    into->size += got;
    if (got > 0) conn->unheard = 0;
    if (is_data) {
        conn->data_to_come -= got;
        conn->peer_credit -= got;
    }
    take_frames(conn);
    return got == wanted;
}

void ls_connection_read(ls_connection *conn)
{
    ls_tls_receive(conn->tls);
    while (!conn->ending && read_some(conn)) {
    }
    ls_error why;
    if (ls_tls_check(conn->tls, conn->ours.name, conn->theirs.name, &why) != LS_OK)
        ls_connection_end(conn, LS_CONNECTION_LOST, &why);
}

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
        queue_take(&conn->inbox, bytes, part);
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
    queue_take(&conn->inbox, NULL, ls_queue_size(&conn->inbox));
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

static ls_status check_connection(void *conn, ls_error *err)
{
    return ls_connection_check(conn, err);
}

ls_canceller ls_connection_canceller(ls_connection *conn)
{
    return (ls_canceller){check_connection, conn};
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
