/* The dialler's side of the handshake. It runs on the caller's thread, which has to wait anyway. */
#include <errno.h>
#include <math.h>

#include "base/os/clock.h"
#include "comm/connection/endpoint.h"
#include "comm/connection/token.h"

/* Then the name is looked up again, in case it has moved. */
enum { CONNECT_SECONDS = 5 };

typedef struct attempt {
    ls_endpoint *endpoint;
    const ls_member *peer;
    const char *service;
    ls_canceller canceller;
    double deadline;
    ls_address address;
    ls_tls *tls;
    ls_greeting ours, theirs;
    ls_error why;
    bool again;    /* the peer has been reached before */
    size_t closed; /* the addresses that refused this round's connection */
    bool hopeless; /* the peer would only answer the same again, or it was called off */
} attempt;

static bool give_cause(attempt *call, int cause)
{
    call->closed += cause == ECONNREFUSED;
    /* The last attempt is cut short by the deadline, so an earlier one knows more. */
    if (cause != ETIMEDOUT || call->why.status == LS_OK)
        ls_error_set(&call->why, LS_IO_ERROR, "%s", strerror(cause));
    return false;
}

static bool is_called_off(attempt *call)
{
    if (ls_canceller_check(call->canceller, &call->why) != LS_OK) call->hopeless = true;
    return call->hopeless;
}

static bool await(attempt *call, short events, double deadline)
{
    struct pollfd entry = {ls_tls_socket(call->tls), events};
    while (ls_poll(&entry, 1, fmin(deadline - ls_now(), LS_CANCEL_POLL_SECONDS)) <= 0) {
        if (is_called_off(call)) return false;
        if (ls_now() >= deadline) return give_cause(call, ETIMEDOUT);
    }
    return true;
}

static bool reach(attempt *call)
{
    const ls_address *address = &call->address;
    const int socket = ls_stream_socket(address);
    if (socket < 0) return give_cause(call, errno);
    call->tls = ls_tls_create(call->endpoint->tls, socket, LS_DIALLER);
    if (!call->tls) return give_cause(call, ENOMEM);
    if (connect(socket, &address->any, ls_address_size(address)) != 0 && errno != EINPROGRESS)
        return give_cause(call, errno);
    if (!await(call, POLLOUT, fmin(call->deadline, ls_now() + CONNECT_SECONDS))) return false;
    int cause = 0;
    (void)getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    /* A socket that is assigned the very port that it dials connects to itself. */
    ls_address own = {0};
    (void)getsockname(socket, &own.any, &(socklen_t){sizeof own});
    if (!cause && ls_address_port(&own) == ls_address_port(address) &&
        strcmp(ls_address_host(&own).text, ls_address_host(address).text) == 0)
        cause = ECONNREFUSED;
    return !cause || give_cause(call, cause);
}

static bool explain(attempt *call, ls_tls_state state)
{
    ls_error *why = &call->why;
    call->hopeless = state != LS_TLS_GONE;
    if (state == LS_TLS_GONE)
        ls_error_set(why, LS_IO_ERROR, "it hung up on the handshake, as lockstep 0.1 would");
    else if (state == LS_TLS_NO_MEMORY)
        (void)ls_fail_memory(why);
    else if (state != LS_TLS_OTHER_TOKEN)
        ls_error_set(why, LS_CONFLICT, "what listens there is not lockstep; check the address");
    else if (ls_token_is_given())
        ls_error_set(why, LS_CONFLICT,
                     "it has another LOCKSTEP_JOB_TOKEN, or none; give every task of the job the "
                     "same one");
    else
        ls_error_set(why, LS_CONFLICT,
                     "it has another secret, and {peer:%s} has no LOCKSTEP_JOB_TOKEN; unless they "
                     "share a home directory, set that to one long random text on every task",
                     call->endpoint->greeting.name);
    return false;
}

/* Waits for the peer's next bytes, unless the stream has ended. */
static bool hear_more(attempt *call)
{
    const ls_tls_state state = ls_tls_state_of(call->tls);
    if (state > LS_TLS_READY) return explain(call, state);
    /* A peer that never stops sending would leave the wait no occasion to look. */
    if (is_called_off(call)) return false;
    if (ls_now() >= call->deadline) return give_cause(call, ETIMEDOUT);
    return await(call, POLLIN, call->deadline);
}

static ls_status judge(const attempt *call, ls_error *err)
{
    const ls_greeting *theirs = &call->theirs;
    LS_TRY(ls_greetings_agree(&call->ours, theirs, err));
    if (call->peer->name && strcmp(call->peer->name, theirs->name) != 0)
        return ls_fail(err, LS_CONFLICT,
                       "the task there is {peer:%s}; give every task the same cluster",
                       theirs->name);
    return LS_OK;
}

static bool shake_hands(attempt *call)
{
    while (ls_tls_shake(call->tls) != LS_TLS_READY)
        if (!hear_more(call)) return false;
    call->ours = ls_greeting_send(call->tls, &call->endpoint->greeting, call->service);
    for (size_t heard = 0; !ls_greeting_read(call->tls, &call->theirs, &heard);) {
        if (!hear_more(call)) return false;
        ls_tls_receive(call->tls);
    }
    if (!ls_greeting_is_sound(&call->theirs)) return explain(call, LS_TLS_GARBLED);
    call->hopeless = judge(call, &call->why) != LS_OK;
    return !call->hopeless;
}

static bool try_each_address(attempt *call)
{
    ls_address found[LS_MOST_ADDRESSES];
    const size_t count = ls_member_resolve(call->peer, found, &call->why);
    call->closed = 0;
    for (size_t i = 0; i < count && !call->hopeless; i++) {
        call->address = found[i];
        if (reach(call) && shake_hands(call)) return true;
        ls_tls_destroy(call->tls);
        call->tls = NULL;
    }
    call->hopeless |= call->again && count > 0 && call->closed == count;
    return false;
}

static ls_status dial(attempt *call, ls_error *err)
{
    const ls_member *peer = call->peer;
    const double timeout = call->endpoint->timeout;
    LS_TRY(ls_member_check_address(peer, err));
    if (!call->service[0] || strlen(call->service) >= LS_SERVICE_SIZE)
        return ls_refuse(err, "a service's name must have 1 to %d bytes", LS_SERVICE_SIZE - 1);
    call->deadline = ls_now() + timeout;
    for (unsigned attempts = 0;; attempts++) {
        if (try_each_address(call)) return LS_OK;
        if (is_called_off(call) || !ls_pause_to_retry(attempts, call->deadline)) break;
    }
    const char *name = peer->name ? peer->name : "the task";
    const ls_address_text address = ls_member_address(peer);
    if (call->hopeless) {
        ls_error_prefix(&call->why, "cannot connect to {peer:%s} at %s", name, address.text);
    } else {
        ls_error_prefix(&call->why, "{peer:%s} did not answer at %s within %g s", name,
                        address.text, timeout);
        ls_error_append(
            &call->why,
            "; check that it has started and that its port is open, or raise --timeout");
    }
    return ls_error_pass(err, &call->why);
}

ls_status ls_endpoint_dial_stream(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                                  ls_canceller canceller, ls_tls **out, ls_error *err)
{
    attempt call = {.endpoint = endpoint, .peer = peer, .service = service, .canceller = canceller};
    const ls_status status = dial(&call, err);
    *out = call.tls;
    return status;
}

static ls_status dial_connection(attempt *call, ls_connection **out, ls_error *err)
{
    ls_endpoint *endpoint = call->endpoint;
    *out = NULL;
    LS_TRY(dial(call, err));
    ls_endpoint_lock(endpoint);
    ls_connection *conn = *out =
        ls_endpoint_add_connection(endpoint, call->tls, &call->address, LS_CONNECTION_HELD);
    if (conn) {
        conn->ours = call->ours;
        conn->theirs = call->theirs;
        ls_connection_read(conn); /* no poll would show what came along with the greeting */
        ls_endpoint_wake(endpoint);
    }
    ls_endpoint_unlock(endpoint);
    return conn ? LS_OK : ls_fail_memory(err);
}

ls_status ls_endpoint_dial_cancellable(ls_endpoint *endpoint, const ls_member *peer,
                                       const char *service, ls_canceller canceller,
                                       ls_connection **out, ls_error *err)
{
    attempt call = {.endpoint = endpoint, .peer = peer, .service = service, .canceller = canceller};
    return dial_connection(&call, out, err);
}

ls_status ls_endpoint_redial(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                             ls_canceller canceller, ls_connection **out, ls_error *err)
{
    return dial_connection(&(attempt){.endpoint = endpoint,
                                      .peer = peer,
                                      .service = service,
                                      .canceller = canceller,
                                      .again = true},
                           out, err);
}

ls_status ls_endpoint_dial(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                           ls_connection **out, ls_error *err)
{
    return ls_endpoint_dial_cancellable(endpoint, peer, service, (ls_canceller){0}, out, err);
}
