/* Authenticated connections that wait to be accepted. Their heartbeats go on, so any that will
 * never be accepted must be refused. */
#include <stdio.h>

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

void ls_pending_check(ls_connection *conn)
{
    ls_endpoint *endpoint = conn->endpoint;
    const char *service = conn->theirs.service;
    if (conn->stage != LS_CONNECTION_WAITING) return;
    ls_error why;
    if (*endpoint->role && !find_offer(endpoint, service))
        ls_error_set(&why, LS_CONFLICT, "%s %s; %s", conn->ours.name, endpoint->role,
                     advice_for(service));
    else if (!conn->ending && endpoint->unwanted && strcmp(service, endpoint->unwanted) == 0)
        ls_error_set(&why, LS_CONFLICT,
                     "%s has no place for %s, as its %s is complete; check that no two tasks have "
                     "one index, and that all were given the same cluster",
                     conn->ours.name, conn->theirs.name, service);
    else
        return;
    send_away(conn, &why);
}

static void check_all_pending(ls_endpoint *endpoint)
{
    for (ls_connection *conn = endpoint->conns; conn; conn = conn->next)
        ls_pending_check(conn);
}

void ls_pending_refuse(ls_endpoint *endpoint, const char *service)
{
    endpoint->unwanted = service;
    check_all_pending(endpoint);
}

/* Workers connect before they read any data, so no scan can make one late. An evaluator has to wait
 * for the workers, or for its own predecessor to time out, and the chief's end dismisses it. */
void ls_pending_age(ls_connection *conn, double seconds)
{
    if (conn->stage != LS_CONNECTION_WAITING || conn->parting ||
        strcmp(conn->theirs.service, LS_EVALUATOR_SERVICE) == 0)
        return;
    const double patience = 1e-3 * (double)conn->theirs.timeout_ms;
    conn->waited += seconds;
    if (conn->waited <= patience) return;
    ls_error why;
    ls_error_set(&why, LS_IO_ERROR,
                 "%s is alive, but did not turn to %s within %g s; check that every task makes the "
                 "same calls, or raise --timeout",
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
