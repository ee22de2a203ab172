/* Who gets a connection to a listener. Until it has proved itself, a peer gets one socket for a few
 * seconds, and nothing waits for it. It is then pending until it is accepted. Its heartbeats go on,
 * so any that will never be accepted must be refused. */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/numbers.h"
#include "comm/connection/endpoint.h"

static void send_away(ls_connection *conn, const ls_error *why)
{
    ls_connection_send_last(conn, LS_FRAME_GOODBYE, why);
    conn->stage = LS_CONNECTION_RELEASED;
}

static char *find_offer(ls_endpoint *endpoint, const char *service)
{
    for (size_t i = 0; i < LS_MOST_OFFERS; i++)
        if (strcmp(endpoint->offers[i], service) == 0) return endpoint->offers[i];
    return NULL;
}

static const char *advice_for(const char *service)
{
    if (strcmp(service, LS_DEVICE_SERVICE) == 0)
        return "run 'lockstep worker' there to use its devices";
    if (strcmp(service, LS_EVALUATOR_SERVICE) == 0)
        return "an evaluator needs 'lockstep train' to run there";
    if (strncmp(service, LS_SESSION_PREFIX, strlen(LS_SESSION_PREFIX)) == 0)
        return "the client's session there has ended";
    if (strncmp(service, LS_SHARDS_SERVICE, strlen(LS_SHARDS_SERVICE)) == 0)
        return "it does not serve this job, which has probably ended";
    return "to work together, give every task the same command and the same cluster";
}

static void check_pending(ls_connection *conn)
{
    ls_endpoint *endpoint = conn->endpoint;
    const char *service = conn->theirs.service;
    if (conn->stage != LS_CONNECTION_WAITING) return;
    ls_error why;
    if (*endpoint->role && !find_offer(endpoint, service))
        ls_error_set(&why, LS_CONFLICT, "{peer:%s} %s; %s", conn->ours.name, endpoint->role,
                     advice_for(service));
    else if (!conn->ending && endpoint->unwanted && strcmp(service, endpoint->unwanted) == 0)
        ls_error_set(&why, LS_CONFLICT,
                     "{peer:%s} has no place for {peer:%s}, as its %s is complete; check that no "
                     "two tasks have one index, and that all were given the same cluster",
                     conn->ours.name, conn->theirs.name, service);
    else
        return;
    send_away(conn, &why);
}

static void check_all_pending(ls_endpoint *endpoint)
{
    for (ls_connection *conn = endpoint->conns; conn; conn = conn->next)
        check_pending(conn);
}

void ls_pending_refuse(ls_endpoint *endpoint, const char *service)
{
    endpoint->unwanted = service;
    check_all_pending(endpoint);
}

/* Workers connect before they read any data, so no scan can make one late. An evaluator has to wait
 * for the workers, or for its own predecessor to time out, and the chief's end dismisses it. A
 * worker that returns to an elastic job waits likewise for the end of a loop. */
void ls_pending_age(ls_connection *conn, double seconds)
{
    if (conn->stage != LS_CONNECTION_WAITING || conn->parting ||
        strcmp(conn->theirs.service, LS_EVALUATOR_SERVICE) == 0 ||
        strcmp(conn->theirs.service, LS_ROSTER_SERVICE) == 0)
        return;
    const double patience = 1e-3 * (double)conn->theirs.timeout_ms;
    conn->waited += seconds;
    if (conn->waited <= patience) return;
    ls_error why;
    ls_error_set(&why, LS_IO_ERROR,
                 "{peer:%s} is alive, but did not turn to {peer:%s} within %g s; check that every "
                 "task makes the same calls, or raise --timeout",
                 conn->ours.name, conn->theirs.name, patience);
    send_away(conn, &why);
}

void ls_endpoint_offer(ls_endpoint *endpoint, const char *service)
{
    ls_endpoint_lock(endpoint);
    char *place = find_offer(endpoint, "");
    if (place) (void)snprintf(place, LS_SERVICE_SIZE, "%s", service);
    ls_endpoint_unlock(endpoint);
}

void ls_endpoint_withdraw(ls_endpoint *endpoint, const char *service)
{
    ls_endpoint_lock(endpoint);
    char *place = find_offer(endpoint, service);
    if (place) *place = '\0';
    check_all_pending(endpoint);
    ls_endpoint_unlock(endpoint);
}

void ls_endpoint_set_role(ls_endpoint *endpoint, const char *role)
{
    ls_endpoint_lock(endpoint);
    (void)snprintf(endpoint->role, sizeof endpoint->role, "%s", role);
    check_all_pending(endpoint);
    ls_endpoint_unlock(endpoint);
}

/* Admitting few at a time lets a real task finish its handshake in the midst of a flood. */
enum { MOST_UNAUTHENTICATED = 128, ADMITTED_AT_ONCE = 8 };

/* Strangers must not use up the descriptors that the task needs for its files. */
static size_t room_for_strangers(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return MOST_UNAUTHENTICATED;
    return ls_min(MOST_UNAUTHENTICATED, files.rlim_cur / 8);
}

/* A real task that is dropped dials again. Those that have sent nothing sound go first. */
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
                         "{peer:%s} could not take a connection (%s); see ulimit -n",
                         endpoint->greeting.name, strerror(errno));
            make_room(endpoint, 1);
            endpoint->resting = true;
            return;
        }
        make_room(endpoint, room_for_strangers());
        (void)ls_endpoint_add_connection(endpoint,
                                         ls_tls_create(endpoint->tls, socket, LS_LISTENER), &from,
                                         LS_CONNECTION_UNKNOWN);
    }
}

static void answer_greeting(ls_connection *conn)
{
    const char *service = conn->theirs.service;
    conn->ours = ls_greeting_send(conn->tls, &conn->endpoint->greeting, service);
    const bool bare = strncmp(service, LS_STREAM_PREFIX, strlen(LS_STREAM_PREFIX)) == 0;
    conn->stage = bare ? LS_CONNECTION_PARKED : LS_CONNECTION_WAITING;
    conn->unheard = 0;
    ls_error why;
    if (ls_greetings_agree(&conn->ours, &conn->theirs, &why) != LS_OK)
        ls_connection_end(conn, LS_CONNECTION_FOREIGN, &why);
    check_pending(conn);
}

void ls_accept_handshake(ls_connection *conn)
{
    const ls_tls_state state = ls_tls_shake(conn->tls);
    if (state == LS_TLS_PROVING) conn->stage = LS_CONNECTION_PROVING;
    if (state == LS_TLS_OTHER_TOKEN)
        ls_error_set(&conn->endpoint->last_refusal, LS_CONFLICT,
                     "someone at %s was turned away for lacking this task's secret, so give every "
                     "task the same LOCKSTEP_JOB_TOKEN",
                     ls_address_host(&conn->from).text);
    const bool greeted = ls_greeting_read(conn->tls, &conn->theirs, &conn->greeted);
    if (greeted && ls_greeting_is_sound(&conn->theirs))
        answer_greeting(conn);
    else if (greeted || ls_tls_state_of(conn->tls) > LS_TLS_READY)
        ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
}
