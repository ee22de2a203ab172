/* Frames through sockets that take and give only a piece at a time. The endpoint has no thread, so
 * the test decides where each piece ends. */
#include <unistd.h>

#include "base/numbers.h"
#include "comm/stream_pair.h"
#include "comm/task_group.h"

enum { TOTAL = 300 << 10 };

typedef struct end {
    ls_connection *conn;
    stream_end stream;
} end;

static end open_end(ls_endpoint *endpoint, ls_tls_side side)
{
    const stream_end stream = open_stream_end(endpoint->tls, side);
    ls_connection *conn =
        ls_endpoint_add_connection(endpoint, stream.tls, &endpoint->address, LS_CONNECTION_HELD);
    REQUIRE(conn);
    return (end){conn, stream};
}

static void close_end(end side)
{
    free_connection(side.conn);
    REQUIRE(close(side.stream.far) == 0);
}

/* As often a few bytes, which split a header, as many. */
static size_t draw_size(dice *from)
{
    return 1 + roll(from, roll(from, 2) ? 2 * sizeof(ls_frame) : MOST_PIECE);
}

/* False if the sender's socket was empty. */
static bool deliver(end sender, end receiver, size_t most)
{
    const size_t size = pass_piece(sender.stream, receiver.stream, most);
    ls_connection_read(receiver.conn);
    return size > 0;
}

static void count_note(void *context, const void *note, size_t size)
{
    REQUIRE(size == sizeof(size_t) && memcmp(note, context, size) == 0);
    ++*(size_t *)context;
}

static void check_stream(dice *from, const uint8_t *bytes)
{
    ls_endpoint endpoint = {PTHREAD_MUTEX_INITIALIZER, .listener = -1, .waker = -1};
    OK(ls_tls_context_create(&endpoint.tls, &err));
    const end sender = open_end(&endpoint, LS_DIALLER), receiver = open_end(&endpoint, LS_LISTENER);
    shake_ends(sender.stream, receiver.stream);
    size_t notes_sent = 0, notes_heard = 0, most_queued = 0;
    receiver.conn->on_note = count_note;
    receiver.conn->context = &notes_heard;
    for (size_t sent = 0, size = 0; sent < TOTAL; sent += size) {
        size = ls_min(draw_size(from), TOTAL - sent);
        if (roll(from, 4) == 0) {
            ls_connection_put_for_later(sender.conn, LS_FRAME_NOTE, &notes_sent, sizeof notes_sent);
            notes_sent++;
        }
        ls_connection_put(sender.conn, LS_FRAME_DATA, bytes + sent, size);
        most_queued = ls_max(most_queued, ls_queue_size(&sender.conn->out));
        for (size_t turns = roll(from, 8); turns > 0; turns--) {
            (void)deliver(sender, receiver, draw_size(from));
            ls_connection_flush(sender.conn);
        }
    }
    do
        ls_connection_flush(sender.conn);
    while (deliver(sender, receiver, draw_size(from)));

    const ls_connection *got = receiver.conn;
    REQUIRE(most_queued > 0 && !sender.conn->ending && !got->ending);
    REQUIRE(got->inbox.bytes.size == TOTAL && memcmp(got->inbox.bytes.data, bytes, TOTAL) == 0);
    assert_int_equal(notes_heard, notes_sent);
    assert_int_equal(got->peer_credit, LS_CONNECTION_WINDOW - TOTAL);
    close_end(sender);
    close_end(receiver);
    ls_tls_context_destroy(endpoint.tls);
}

TEST(frames_arrive_whole_wherever_sends_and_reads_end)
{
    dice from = {1};
    uint8_t *bytes = scratch_memory(TOTAL, 1);
    for (size_t at = 0; at < TOTAL; at++)
        bytes[at] = (uint8_t)roll(&from, 256);
    for (size_t stream = 0; stream < 20; stream++)
        check_stream(&from, bytes);
}

RUN_NETWORK_TESTS(CASE(frames_arrive_whole_wherever_sends_and_reads_end))
