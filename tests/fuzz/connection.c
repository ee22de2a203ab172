/* What a listener reads: a stranger's bytes, and within TLS a greeting and frames. The endpoint has
 * no thread. */
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "comm/stream_pair.h"
#include "fuzz/targets.h"
#include "support/testing.h"

enum { MOST_BYTES = 64 << 10 }; /* a pair of sockets takes so many without a reader */

typedef struct visit {
    ls_connection *conn;
    stream_end dialler, listener;
} visit;

static void deliver(const visit *call, ls_text text)
{
    (void)ls_tls_write(call->dialler.tls, text.bytes, ls_min(text.length, MOST_BYTES));
    do
        (void)ls_tls_flush(call->dialler.tls);
    while (pass_piece(call->dialler, call->listener, MOST_PIECE));
}

static bool greets(const visit *call, ls_text greeting)
{
    shake_ends(call->dialler, call->listener);
    deliver(call, greeting);
    ls_accept_handshake(call->conn);
    return call->conn->stage == LS_CONNECTION_WAITING;
}

static bool receives(const visit *call, ls_text frames)
{
    deliver(call, frames);
    REQUIRE(shutdown(call->listener.far, SHUT_WR) == 0);
    while (!call->conn->ending)
        ls_connection_read(call->conn);
    ls_buffer message = {0};
    bool any = false;
    while (ls_connection_receive(call->conn, MOST_BYTES, &message, &err) == LS_OK)
        any = true;
    ls_buffer_release(&message);
    return any;
}

static bool turns_away(const visit *call, ls_text bytes)
{
    const size_t size = ls_min(bytes.length, MOST_BYTES);
    REQUIRE(write(call->listener.far, bytes.bytes, size) == (ssize_t)size);
    REQUIRE(shutdown(call->listener.far, SHUT_WR) == 0);
    while (!call->conn->ending)
        ls_accept_handshake(call->conn);
    REQUIRE(call->conn->stage <= LS_CONNECTION_PROVING);
    return true;
}

bool connection_accepts(ls_text input, connection_part part)
{
    static ls_tls_context *context;
    if (!context) {
        REQUIRE(setenv("LOCKSTEP_JOB_TOKEN", "the fuzzer's own token", 1) == 0);
        OK(ls_tls_context_create(&context, &err));
    }
    ls_endpoint endpoint = {PTHREAD_MUTEX_INITIALIZER, .listener = -1, .waker = -1, .timeout = 1};
    endpoint.greeting = ls_greeting_of("a listener", endpoint.timeout);
    ls_greeting sound = endpoint.greeting;
    memcpy(sound.service, "fuzzing", sizeof "fuzzing");
    visit call = {.dialler = open_stream_end(context, LS_DIALLER),
                  .listener = open_stream_end(context, LS_LISTENER)};
    call.conn = ls_endpoint_add_connection(&endpoint, call.listener.tls, &endpoint.address,
                                           LS_CONNECTION_UNKNOWN);
    REQUIRE(call.conn);
    const bool accepted = part == CONNECTION_STRANGER ? turns_away(&call, input)
                          : part == CONNECTION_GREETING
                              ? greets(&call, input)
                              : greets(&call, (ls_text){(const char *)&sound, sizeof sound}) &&
                                    receives(&call, input);
    free_connection(call.conn);
    ls_tls_destroy(call.dialler.tls);
    REQUIRE(close(call.dialler.far) == 0 && close(call.listener.far) == 0);
    return accepted;
}
