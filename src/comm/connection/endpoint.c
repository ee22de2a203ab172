#include "comm/connection/endpoint.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

void ls_endpoint_lock(ls_endpoint *endpoint)
{
    (void)pthread_mutex_lock(&endpoint->lock);
}

void ls_endpoint_unlock(ls_endpoint *endpoint)
{
    (void)pthread_mutex_unlock(&endpoint->lock);
}

void ls_endpoint_wake(ls_endpoint *endpoint)
{
    (void)eventfd_write(endpoint->waker, 1);
}

bool ls_endpoint_wait(ls_endpoint *endpoint, double deadline)
{
    const double now = ls_now();
    if (!(now < deadline)) return false;
    const double until = fmin(deadline, now + 1);
    const struct timespec when = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    (void)pthread_cond_timedwait(&endpoint->changed, &endpoint->lock, &when);
    return true;
}

ls_connection *ls_endpoint_add_connection(ls_endpoint *endpoint, int socket, const ls_address *from,
                                          ls_connection_stage stage)
{
    ls_connection *conn = calloc(1, sizeof *conn);
    if (!conn) return NULL;
    conn->endpoint = endpoint;
    conn->socket = socket;
    conn->from = *from;
    conn->stage = stage;
    conn->credit = conn->peer_credit = LS_CONNECTION_WINDOW;
    ls_connection **end = &endpoint->conns;
    while (*end)
        end = &(*end)->next;
    *end = conn;
    return conn;
}

/* 0, or the cause of the failure. */
static int listen_at(ls_endpoint *endpoint, const ls_address *address)
{
    const int made = ls_stream_socket(address);
    if (made < 0) return errno;
    socklen_t size = sizeof endpoint->address;
    if (bind(made, &address->any, ls_address_size(address)) == 0 && listen(made, SOMAXCONN) == 0 &&
        getsockname(made, &endpoint->address.any, &size) == 0) {
        endpoint->listener = made;
        return 0;
    }
    const int cause = errno;
    (void)close(made);
    return cause;
}

/* Listens at one of the member's addresses, or else `towards` one. Gives how many seconds a failure
 * is worth retrying. */
static double try_to_listen(ls_endpoint *endpoint, const ls_member *member, bool towards,
                            ls_error *why)
{
    ls_address found[LS_MOST_ADDRESSES];
    const size_t count = ls_member_resolve(member, found, why);
    if (count == 0) return endpoint->timeout;
    int cause = 0;
    /* With the port taken, another address would only hide this task behind whoever has it. */
    for (size_t i = 0; i < count && endpoint->listener < 0 && cause != EADDRINUSE; i++) {
        ls_address own = found[i];
        cause = towards && !ls_address_towards(&found[i], &own) ? errno : listen_at(endpoint, &own);
    }
    ls_error_set(why, LS_IO_ERROR, "%s", strerror(cause));
    if (cause == EADDRINUSE) {
        ls_error_append(why, "; stop the process that has the port, or choose another");
        return fmin(endpoint->timeout, 1); /* it may be this task's predecessor, on its way out */
    }
    if (cause != EADDRNOTAVAIL) return 0;
    ls_error_append(why, "; a task's address must be one of its own machine's, so check its index, "
                         "and on Kubernetes use a headless Service");
    /* A restarted pod's name points to its old address for a while. */
    return ls_member_has_host_name(member) ? endpoint->timeout : 0;
}

static ls_status start_listening(ls_endpoint *endpoint, const ls_member *self,
                                 const ls_member *coordinator, ls_error *err)
{
    const bool towards = !self->host && coordinator;
    const ls_member *member = towards ? coordinator : self;
    LS_TRY(ls_member_check_address(member, err));
    const double start = ls_now();
    ls_error why;
    for (unsigned attempts = 0;; attempts++) {
        const double patience = try_to_listen(endpoint, member, towards, &why);
        if (endpoint->listener >= 0) return LS_OK;
        if (!ls_pause_to_retry(attempts, start + patience)) break;
    }
    return ls_fail(err, LS_IO_ERROR, "%s cannot listen on %s%s: %s", self->name,
                   towards ? "the interface that leads to " : "", ls_member_address(member).text,
                   why.message);
}

static ls_status start_thread(ls_endpoint *endpoint, ls_error *err)
{
    endpoint->waker = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (endpoint->waker < 0)
        return ls_fail(err, LS_OUT_OF_MEMORY, "cannot start the network thread: %s; see ulimit -a",
                       strerror(errno));
    LS_TRY(ls_thread_start(&endpoint->thread, ls_endpoint_serve, endpoint, err));
    endpoint->running = true;
    return LS_OK;
}

ls_status ls_endpoint_open(const ls_member *self, const ls_member *coordinator, double timeout,
                           ls_endpoint **out, ls_error *err)
{
    *out = NULL;
    if (!(timeout > 0)) return ls_fail(err, LS_INVALID_ARGUMENT, "--timeout must be above 0");
    if (!self->name || !self->name[0] || strlen(self->name) >= LS_NAME_SIZE)
        return ls_fail(err, LS_INVALID_ARGUMENT, "a task's name must have 1 to %d bytes",
                       LS_NAME_SIZE - 1);
    ls_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint) return ls_fail_memory(err);
    endpoint->listener = endpoint->waker = -1;
    endpoint->timeout = timeout;
    ls_condition_init(&endpoint->changed);
    (void)pthread_mutex_init(&endpoint->lock, NULL);

    ls_status status = ls_token_read(&endpoint->token, err);
    endpoint->greeting = ls_greeting_of(self->name, timeout, &endpoint->token);
    if (status == LS_OK) status = start_listening(endpoint, self, coordinator, err);
    if (status == LS_OK) status = start_thread(endpoint, err);
    if (status == LS_OK)
        *out = endpoint;
    else
        ls_endpoint_close(endpoint);
    return status;
}

/* Tells those who wait to be accepted that they will not be, so that they can dial the next
 * endpoint at this address. True while any has yet to hear it. */
static bool dismiss_waiting(ls_endpoint *endpoint)
{
    bool pending = false;
    for (ls_connection *conn = endpoint->conns; conn; conn = conn->next) {
        if (conn->stage <= LS_CONNECTION_PROVING) ls_connection_end(conn, LS_CONNECTION_LOST, NULL);
        if (conn->stage == LS_CONNECTION_WAITING)
            ls_connection_send_last(conn, LS_FRAME_UNTAKEN, NULL);
        pending |= conn->parting && !conn->ending;
    }
    return pending;
}

void ls_endpoint_close(ls_endpoint *endpoint)
{
    if (!endpoint) return;
    if (endpoint->running) {
        ls_endpoint_lock(endpoint);
        /* This stops the listening even if a forked child holds a copy of the socket. */
        (void)shutdown(endpoint->listener, SHUT_RDWR);
        const double deadline = ls_now() + fmin(endpoint->timeout, 1);
        while (dismiss_waiting(endpoint) && ls_endpoint_wait(endpoint, deadline)) {
        }
        endpoint->stopping = true;
        ls_endpoint_wake(endpoint);
        ls_endpoint_unlock(endpoint);
        (void)pthread_join(endpoint->thread, NULL);
    }
    if (endpoint->listener >= 0) (void)close(endpoint->listener);
    if (endpoint->waker >= 0) (void)close(endpoint->waker);
    (void)pthread_cond_destroy(&endpoint->changed);
    (void)pthread_mutex_destroy(&endpoint->lock);
    ls_token_forget(&endpoint->token);
    free(endpoint);
}

unsigned ls_endpoint_port(const ls_endpoint *endpoint)
{
    return ls_address_port(&endpoint->address);
}

void ls_endpoint_mention_refusals(ls_endpoint *endpoint, ls_error *err)
{
    ls_endpoint_lock(endpoint);
    if (endpoint->last_refusal.status != LS_OK)
        ls_error_append(err, "; %s", endpoint->last_refusal.message);
    ls_endpoint_unlock(endpoint);
}

static ls_connection *first_waiting(const ls_endpoint *endpoint, const char *service)
{
    ls_connection *conn = endpoint->conns;
    while (conn &&
           (conn->stage != LS_CONNECTION_WAITING || strcmp(conn->theirs.service, service) != 0))
        conn = conn->next;
    return conn;
}

ls_status ls_endpoint_accept(ls_endpoint *endpoint, const char *service, double seconds,
                             ls_connection **out, ls_error *err)
{
    *out = NULL;
    const double deadline = ls_now() + seconds;
    ls_status status = LS_OK;
    ls_endpoint_lock(endpoint);
    ls_connection *conn = first_waiting(endpoint, service);
    while (!conn && ls_endpoint_wait(endpoint, deadline))
        conn = first_waiting(endpoint, service);
    if (conn && conn->ending == LS_CONNECTION_FOREIGN) {
        status = ls_fail(err, LS_CONFLICT, "%s", conn->end.message);
        conn->stage = LS_CONNECTION_RELEASED;
    } else if (conn) {
        conn->stage = LS_CONNECTION_HELD;
        *out = conn;
    }
    ls_endpoint_unlock(endpoint);
    return status;
}

ls_address_text ls_endpoint_host(const ls_endpoint *endpoint)
{
    return ls_address_host(&endpoint->address);
}
