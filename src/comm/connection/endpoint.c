#include "comm/connection/endpoint.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/thread.h"

void ls_node_lock(ls_node *node)
{
    (void)pthread_mutex_lock(&node->lock);
}

void ls_node_unlock(ls_node *node)
{
    (void)pthread_mutex_unlock(&node->lock);
}

void ls_node_wake(ls_node *node)
{
    (void)eventfd_write(node->waker, 1);
}

bool ls_node_wait(ls_node *node, double deadline)
{
    const double now = ls_now();
    if (!(now < deadline)) return false;
    const double until = fmin(deadline, now + 1);
    const struct timespec when = {(time_t)until, (long)(1e9 * (until - floor(until)))};
    (void)pthread_cond_timedwait(&node->changed, &node->lock, &when);
    return true;
}

ls_link *ls_node_add_link(ls_node *node, int socket, const ls_address *from, ls_link_stage stage)
{
    ls_link *link = calloc(1, sizeof *link);
    if (!link) return NULL;
    link->node = node;
    link->socket = socket;
    link->from = *from;
    link->stage = stage;
    link->credit = link->peer_credit = LS_LINK_WINDOW;
    ls_link **end = &node->links;
    while (*end)
        end = &(*end)->next;
    *end = link;
    return link;
}

/* 0, or the cause of the failure. */
static int listen_at(ls_node *node, const ls_address *address)
{
    const int made = ls_stream_socket(address);
    if (made < 0) return errno;
    socklen_t size = sizeof node->address;
    if (bind(made, &address->any, ls_address_size(address)) == 0 && listen(made, SOMAXCONN) == 0 &&
        getsockname(made, &node->address.any, &size) == 0) {
        node->listener = made;
        return 0;
    }
    const int cause = errno;
    (void)close(made);
    return cause;
}

/* Listens at one of the member's addresses, or else `towards` one. Gives how many seconds a failure
 * is worth retrying. */
static double try_to_listen(ls_node *node, const ls_member *member, bool towards, ls_error *why)
{
    ls_address found[LS_MOST_ADDRESSES];
    const size_t count = ls_member_resolve(member, found, why);
    if (count == 0) return node->timeout;
    int cause = 0;
    /* With the port taken, another address would only hide this task behind whoever has it. */
    for (size_t i = 0; i < count && node->listener < 0 && cause != EADDRINUSE; i++) {
        ls_address own = found[i];
        cause = towards && !ls_address_towards(&found[i], &own) ? errno : listen_at(node, &own);
    }
    ls_error_set(why, LS_IO_ERROR, "%s", strerror(cause));
    if (cause == EADDRINUSE) {
        ls_error_append(why, "; stop the process that has the port, or choose another");
        return fmin(node->timeout, 1); /* it may be this task's predecessor, on its way out */
    }
    if (cause != EADDRNOTAVAIL) return 0;
    ls_error_append(why, "; a task's address must be one of its own machine's, so check its index, "
                         "and on Kubernetes use a headless Service");
    /* A restarted pod's name points to its old address for a while. */
    return ls_member_has_host_name(member) ? node->timeout : 0;
}

static ls_status start_listening(ls_node *node, const ls_member *self, const ls_member *coordinator,
                                 ls_error *err)
{
    const bool towards = !self->host && coordinator;
    const ls_member *member = towards ? coordinator : self;
    LS_TRY(ls_member_check_address(member, err));
    const double start = ls_now();
    ls_error why;
    for (unsigned attempts = 0;; attempts++) {
        const double patience = try_to_listen(node, member, towards, &why);
        if (node->listener >= 0) return LS_OK;
        if (!ls_pause_to_retry(attempts, start + patience)) break;
    }
    return ls_fail(err, LS_IO_ERROR, "%s cannot listen on %s%s: %s", self->name,
                   towards ? "the interface that leads to " : "", ls_member_address(member).text,
                   why.message);
}

static ls_status start_thread(ls_node *node, ls_error *err)
{
    node->waker = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (node->waker < 0)
        return ls_fail(err, LS_OUT_OF_MEMORY, "cannot start the network thread: %s; see ulimit -a",
                       strerror(errno));
    LS_TRY(ls_thread_start(&node->thread, ls_node_serve, node, err));
    node->running = true;
    return LS_OK;
}

ls_status ls_node_open(const ls_member *self, const ls_member *coordinator, double timeout,
                       ls_node **out, ls_error *err)
{
    *out = NULL;
    if (!(timeout > 0)) return ls_fail(err, LS_INVALID_ARGUMENT, "--timeout must be above 0");
    if (!self->name || !self->name[0] || strlen(self->name) >= LS_NAME_SIZE)
        return ls_fail(err, LS_INVALID_ARGUMENT, "a task's name must have 1 to %d bytes",
                       LS_NAME_SIZE - 1);
    ls_node *node = calloc(1, sizeof *node);
    if (!node) return ls_fail_memory(err);
    node->listener = node->waker = -1;
    node->timeout = timeout;
    ls_condition_init(&node->changed);
    (void)pthread_mutex_init(&node->lock, NULL);

    ls_status status = ls_token_read(&node->token, err);
    node->greeting = ls_greeting_of(self->name, timeout, &node->token);
    if (status == LS_OK) status = start_listening(node, self, coordinator, err);
    if (status == LS_OK) status = start_thread(node, err);
    if (status == LS_OK)
        *out = node;
    else
        ls_node_close(node);
    return status;
}

/* Tells those who wait to be accepted that they will not be, so that they can dial the next node
 * at this address. True while any has yet to hear it. */
static bool dismiss_waiting(ls_node *node)
{
    bool pending = false;
    for (ls_link *link = node->links; link; link = link->next) {
        if (link->stage <= LS_LINK_PROVING) ls_link_end(link, LS_LINK_LOST, NULL);
        if (link->stage == LS_LINK_WAITING) ls_link_part(link, LS_FRAME_UNTAKEN, NULL);
        pending |= link->parting && !link->ending;
    }
    return pending;
}

void ls_node_close(ls_node *node)
{
    if (!node) return;
    if (node->running) {
        ls_node_lock(node);
        /* This stops the listening even if a forked child holds a copy of the socket. */
        (void)shutdown(node->listener, SHUT_RDWR);
        const double deadline = ls_now() + fmin(node->timeout, 1);
        while (dismiss_waiting(node) && ls_node_wait(node, deadline)) {
        }
        node->stopping = true;
        ls_node_wake(node);
        ls_node_unlock(node);
        (void)pthread_join(node->thread, NULL);
    }
    if (node->listener >= 0) (void)close(node->listener);
    if (node->waker >= 0) (void)close(node->waker);
    (void)pthread_cond_destroy(&node->changed);
    (void)pthread_mutex_destroy(&node->lock);
    ls_token_forget(&node->token);
    free(node);
}

unsigned ls_node_port(const ls_node *node)
{
    return ls_address_port(&node->address);
}

void ls_node_mention_strangers(ls_node *node, ls_error *err)
{
    ls_node_lock(node);
    if (node->stranger.status != LS_OK) ls_error_append(err, "; %s", node->stranger.message);
    ls_node_unlock(node);
}

static ls_link *first_waiting(const ls_node *node, const char *purpose)
{
    ls_link *link = node->links;
    while (link && (link->stage != LS_LINK_WAITING || strcmp(link->theirs.purpose, purpose) != 0))
        link = link->next;
    return link;
}

ls_status ls_node_accept(ls_node *node, const char *purpose, double seconds, ls_link **out,
                         ls_error *err)
{
    *out = NULL;
    const double deadline = ls_now() + seconds;
    ls_status status = LS_OK;
    ls_node_lock(node);
    ls_link *link = first_waiting(node, purpose);
    while (!link && ls_node_wait(node, deadline))
        link = first_waiting(node, purpose);
    if (link && link->ending == LS_LINK_FOREIGN) {
        status = ls_fail(err, LS_CONFLICT, "%s", link->end.message);
        link->stage = LS_LINK_RELEASED;
    } else if (link) {
        link->stage = LS_LINK_HELD;
        *out = link;
    }
    ls_node_unlock(node);
    return status;
}

ls_address_text ls_node_host(const ls_node *node)
{
    return ls_address_host(&node->address);
}
