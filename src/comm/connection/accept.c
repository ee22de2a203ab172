/* The listener's side of the handshake. Until its proof holds, a peer gets one socket and a few
 * fixed bytes, and nothing waits for it. */
#include <errno.h>
#include <unistd.h>

#include "comm/connection/endpoint.h"

/* Admitting few at a time lets a real task finish its handshake in the midst of a flood. */
enum { MOST_UNAUTHENTICATED = 128, ADMITTED_AT_ONCE = 8 };

/* A real task that is dropped dials again. Those that have not even greeted go first. */
static void make_room(ls_endpoint *endpoint, size_t most)
{
    ls_connection *oldest = NULL;
    size_t count = 0;
    for (ls_connection *conn = endpoint->conns; conn; conn = conn->next) {
        if (conn->ending || conn->stage > LS_CONNECTION_PROVING) continue;
        if (!oldest || conn->stage < oldest->stage) oldest = conn;
        count++;
    }
    if (oldest && count >= most) ls_connection_end(oldest, LS_CONNECTION_LOST, NULL);
}

void ls_accept_sockets(ls_endpoint *endpoint)
{
    for (size_t i = 0; i < ADMITTED_AT_ONCE; i++) {
        ls_address from = {0};
        socklen_t size = sizeof from;
        const int socket =
            accept4(endpoint->listener, &from.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            if (errno == EAGAIN || errno == ECONNABORTED) return;
            ls_error_set(&endpoint->last_refusal, LS_IO_ERROR,
                         "%s could not take a connection (%s); see ulimit -n",
                         endpoint->greeting.name, strerror(errno));
            make_room(endpoint, 1);
            endpoint->resting = true;
            return;
        }
        make_room(endpoint, MOST_UNAUTHENTICATED);
        if (!ls_endpoint_add_connection(endpoint, socket, &from, LS_CONNECTION_GREETING))
            (void)close(socket);
    }
}

/* A new socket's buffer takes so few bytes whole. */
static bool say(ls_connection *conn, const void *bytes, size_t size)
{
    if (send(conn->socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size) return true;
    ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
    return false;
}

static void judge_proof(ls_connection *conn)
{
    ls_endpoint *endpoint = conn->endpoint;
    ls_proof proof = ls_greetings_prove(&endpoint->token, LS_DIALLER, &conn->theirs, &conn->ours);
    if (!ls_proofs_match(&proof, &conn->proof)) {
        ls_error_set(&endpoint->last_refusal, LS_CONFLICT,
                     "someone at %s who claimed to be %s was turned away for having %s "
                     "LOCKSTEP_JOB_TOKEN",
                     ls_address_host(&conn->from).text, conn->theirs.name,
                     conn->theirs.has_token ? "another" : "no");
        /* Any answer at all tells the dialler that trying again is no use. */
        (void)say(conn, &(ls_proof){0}, sizeof proof);
        ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
        return;
    }
    proof = ls_greetings_prove(&endpoint->token, LS_LISTENER, &conn->theirs, &conn->ours);
    if (!say(conn, &proof, sizeof proof)) return;
    conn->stage = LS_CONNECTION_WAITING;
    conn->unheard = 0;
    /* Only now, so that no unauthenticated peer can make the listener fail. */
    ls_error why;
    if (ls_greetings_agree(&conn->ours, &conn->theirs, &why) != LS_OK)
        ls_connection_end(conn, LS_CONNECTION_FOREIGN, &why);
    ls_pending_check(conn);
}

void ls_accept_handshake(ls_connection *conn)
{
    const bool greeting = conn->stage == LS_CONNECTION_GREETING;
    char *into = greeting ? (char *)&conn->theirs : (char *)&conn->proof;
    const size_t size = greeting ? sizeof conn->theirs : sizeof conn->proof;
    const ssize_t got = recv(conn->socket, into + conn->shaken, size - conn->shaken, 0);
    if (got < 0 && errno == EAGAIN) return;
    if (got > 0) conn->shaken += (size_t)got;
    if (got <= 0 || (greeting && !ls_greeting_is_sound(&conn->theirs, conn->shaken))) {
        ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
        return;
    }
    if (conn->shaken < size) return;
    conn->shaken = 0;
    if (!greeting) {
        judge_proof(conn);
        return;
    }
    conn->ours = ls_greeting_fresh(&conn->endpoint->greeting, conn->theirs.service);
    if (say(conn, &conn->ours, sizeof conn->ours)) conn->stage = LS_CONNECTION_PROVING;
}
