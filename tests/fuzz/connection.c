/* What a listener reads: a greeting, a proof that the target supplies, and frames. The endpoint has
 * no thread, and its connection is one end of a pair of sockets. */
#include <stdlib.h>
#include <unistd.h>

#include "comm/connection/endpoint.h"
#include "fuzz/targets.h"
#include "support/testing.h"

enum { MOST_BYTES = 64 << 10 }; /* the pair takes so many without a reader */

static void deliver(int socket, const void *bytes, size_t size)
{
    REQUIRE(send(socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
}

static bool shakes_hands(ls_connection *conn, int far_end, ls_text greeting)
{
    deliver(far_end, greeting.bytes, greeting.length);
    ls_accept_handshake(conn);
    if (conn->ending || conn->stage != LS_CONNECTION_PROVING) return false;
    const ls_proof proof =
        ls_greetings_prove(&conn->endpoint->token, LS_DIALLER, &conn->theirs, &conn->ours);
    deliver(far_end, &proof, sizeof proof);
    ls_accept_handshake(conn);
    return conn->stage == LS_CONNECTION_WAITING;
}

static bool receives(ls_connection *conn, int far_end, ls_text frames)
{
    deliver(far_end, frames.bytes, ls_min(frames.length, MOST_BYTES));
    REQUIRE(shutdown(far_end, SHUT_WR) == 0);
    while (!conn->ending)
        ls_connection_read(conn);
    ls_buffer message = {0};
    bool any = false;
    while (ls_connection_receive(conn, MOST_BYTES, &message, &err) == LS_OK)
        any = true;
    ls_buffer_release(&message);
    return any;
}

bool connection_accepts(ls_text input, bool is_greeting)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    ls_endpoint endpoint = {PTHREAD_MUTEX_INITIALIZER, .listener = -1, .waker = -1, .timeout = 1};
    endpoint.greeting = ls_greeting_of("a listener", endpoint.timeout, &endpoint.token);
    ls_connection *conn =
        ls_endpoint_add_connection(&endpoint, ends[0], &endpoint.address, LS_CONNECTION_GREETING);
    REQUIRE(conn);
    const ls_greeting sound = ls_greeting_fresh(&endpoint.greeting, "fuzzing");
    const bool accepted =
        is_greeting
            ? shakes_hands(conn, ends[1], (ls_text){input.bytes, ls_min(input.length, MOST_BYTES)})
            : shakes_hands(conn, ends[1], (ls_text){(const char *)&sound, sizeof sound}) &&
                  receives(conn, ends[1], input);
    ls_buffer_release(&conn->in.bytes);
    ls_buffer_release(&conn->out.bytes);
    ls_buffer_release(&conn->inbox.bytes);
    free(conn);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
    return accepted;
}
