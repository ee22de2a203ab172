/* The dialler's side of the handshake. It runs on the caller's thread, which has to wait anyway. */
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "comm/connection/endpoint.h"

/* Then the name is looked up again, in case it has moved. */
enum { CONNECT_SECONDS = 5 };

typedef struct attempt {
    ls_endpoint *endpoint;
    const ls_member *peer;
    const char *service;
    ls_connection *cancel_on;
    double deadline;
    int socket;
    ls_greeting ours, theirs;
    ls_error why;
    bool hopeless; /* the peer would only answer the same again, or `cancel_on` has ended */
} attempt;

static bool give_cause(attempt *call, int cause)
{
    /* The last attempt is cut short by the deadline, so an earlier one knows more. */
    if (cause != ETIMEDOUT || call->why.status == LS_OK)
        ls_error_set(&call->why, LS_IO_ERROR, "%s", strerror(cause));
    return false;
}

static bool is_called_off(attempt *call)
{
    if (ls_connection_check(call->cancel_on, &call->why) != LS_OK) call->hopeless = true;
    return call->hopeless;
}

static bool await(attempt *call, short events, double deadline)
{
    struct pollfd entry = {call->socket, events};
    while (ls_poll(&entry, 1, fmin(deadline - ls_now(), LS_CANCEL_POLL_SECONDS)) <= 0) {
        if (is_called_off(call)) return false;
        if (ls_now() >= deadline) return give_cause(call, ETIMEDOUT);
    }
    return true;
}

static bool reach(attempt *call, const ls_address *address)
{
    if (connect(call->socket, &address->any, ls_address_size(address)) != 0 && errno != EINPROGRESS)
        return give_cause(call, errno);
    if (!await(call, POLLOUT, fmin(call->deadline, ls_now() + CONNECT_SECONDS))) return false;
    int cause = 0;
    (void)getsockopt(call->socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    /* A socket that is assigned the very port that it dials connects to itself. */
    ls_address own = {0};
    (void)getsockname(call->socket, &own.any, &(socklen_t){sizeof own});
    if (!cause && ls_address_port(&own) == ls_address_port(address) &&
        strcmp(ls_address_host(&own).text, ls_address_host(address).text) == 0)
        cause = ECONNREFUSED;
    return !cause || give_cause(call, cause);
}

/* Sends our part, which a new socket takes whole, and reads theirs, which is as long. */
static bool trade(attempt *call, const void *ours, void *theirs, size_t size)
{
    if (send(call->socket, ours, size, MSG_NOSIGNAL) != (ssize_t)size)
        return give_cause(call, ECONNRESET);
    for (size_t have = 0; have < size;) {
        if (!await(call, POLLIN, call->deadline)) return false;
        const ssize_t got = recv(call->socket, (char *)theirs + have, size - have, 0);
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        if (got <= 0) return give_cause(call, got < 0 ? errno : ECONNRESET);
        have += (size_t)got;
        if (theirs == &call->theirs && !ls_greeting_is_sound(theirs, have)) {
            ls_error_set(&call->why, LS_CONFLICT,
                         "what listens there is not lockstep; check the address");
            call->hopeless = true;
            return false;
        }
    }
    return true;
}

static ls_status judge(const attempt *call, const ls_proof *proof, ls_error *err)
{
    const ls_greeting *ours = &call->ours, *theirs = &call->theirs;
    const ls_proof right = ls_greetings_prove(&call->endpoint->token, LS_LISTENER, ours, theirs);
    if (!ls_proofs_match(proof, &right)) {
        const char *advice = "give every task of the job the same one";
        if (!ours->has_token == !theirs->has_token)
            return ls_fail(err, LS_CONFLICT, "it has another LOCKSTEP_JOB_TOKEN; %s", advice);
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} has no LOCKSTEP_JOB_TOKEN, but {peer:%s} has; %s",
                       (ours->has_token ? theirs : ours)->name,
                       (ours->has_token ? ours : theirs)->name, advice);
    }
    LS_TRY(ls_greetings_agree(ours, theirs, err));
    if (call->peer->name && strcmp(call->peer->name, theirs->name) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "the task there is {peer:%s}; give every task the same cluster",
                       theirs->name);
    return LS_OK;
}

static bool shake_hands(attempt *call)
{
    call->ours = ls_greeting_fresh(&call->endpoint->greeting, call->service);
    if (!trade(call, &call->ours, &call->theirs, sizeof call->ours)) return false;
    const ls_proof ours =
        ls_greetings_prove(&call->endpoint->token, LS_DIALLER, &call->ours, &call->theirs);
    ls_proof theirs;
    if (!trade(call, &ours, &theirs, sizeof ours)) return false;
    call->hopeless = judge(call, &theirs, &call->why) != LS_OK;
    return !call->hopeless;
}

static ls_connection *hand_to_endpoint(attempt *call, const ls_address *address)
{
    ls_endpoint_lock(call->endpoint);
    ls_connection *conn =
        ls_endpoint_add_connection(call->endpoint, call->socket, address, LS_CONNECTION_HELD);
    if (conn) {
        conn->ours = call->ours;
        conn->theirs = call->theirs;
        ls_endpoint_wake(call->endpoint);
    } else {
        (void)ls_fail_memory(&call->why);
        call->hopeless = true;
    }
    ls_endpoint_unlock(call->endpoint);
    return conn;
}

static ls_connection *try_each_address(attempt *call)
{
    ls_address found[LS_MOST_ADDRESSES];
    const size_t count = ls_member_resolve(call->peer, found, &call->why);
    ls_connection *conn = NULL;
    for (size_t i = 0; i < count && !conn && !call->hopeless; i++) {
        call->socket = ls_stream_socket(&found[i]);
        if (call->socket < 0) {
            (void)give_cause(call, errno);
            continue;
        }
        if (reach(call, &found[i]) && shake_hands(call)) conn = hand_to_endpoint(call, &found[i]);
        if (!conn) (void)close(call->socket);
    }
    return conn;
}

ls_status ls_endpoint_dial_cancellable(ls_endpoint *endpoint, const ls_member *peer,
                                       const char *service, ls_connection *cancel_on,
                                       ls_connection **out, ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_member_check_address(peer, err));
    if (!service[0] || strlen(service) >= LS_SERVICE_SIZE)
        return ls_refuse(err, "a service's name must have 1 to %d bytes", LS_SERVICE_SIZE - 1);
    attempt call = {.endpoint = endpoint,
                    .peer = peer,
                    .service = service,
                    .cancel_on = cancel_on,
                    .deadline = ls_now() + endpoint->timeout};
    for (unsigned attempts = 0;; attempts++) {
        *out = try_each_address(&call);
        if (*out) return LS_OK;
        if (is_called_off(&call) || !ls_pause_to_retry(attempts, call.deadline)) break;
    }
    const char *name = peer->name ? peer->name : "the task";
    const ls_address_text address = ls_member_address(peer);
    if (call.hopeless) {
        ls_error_prefix(&call.why, "cannot connect to {peer:%s} at %s", name, address.text);
    } else {
        ls_error_prefix(&call.why, "{peer:%s} did not answer at %s within %g s", name, address.text,
                        endpoint->timeout);
        ls_error_append(
            &call.why, "; check that it has started and that its port is open, or raise --timeout");
    }
    return ls_error_pass(err, &call.why);
}

ls_status ls_endpoint_dial(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                           ls_connection **out, ls_error *err)
{
    return ls_endpoint_dial_cancellable(endpoint, peer, service, NULL, out, err);
}
