#include "comm/ucx.h"

#ifdef LS_HAVE_UCX

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "comm/call.h"
#include "comm/ucx_library.h"

typedef struct route {
    ls_ucx *ucx;
    ucp_ep_h endpoint;
    bool used;
} route;

struct ls_ucx {
    const ls_ucx_library *api;
    const ls_team *team;
    ls_watch *watch;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL after a failure */
    ucp_address_t *address;
    size_t address_size;
    int events;
    ls_transfer_list pending;
    ls_error trouble; /* the first that UCX reported */
    route routes[];
};

static void lose(ls_ucx *ucx, size_t peer, ucs_status_t status)
{
    if (ucx->trouble.status != LS_OK) return;
    const ls_team *team = ucx->team;
    ls_error_set(&ucx->trouble, LS_IO_ERROR,
                 "%s is gone, or out of the reach of %s (%s); see its log, and if it was running, "
                 "check that tasks reach each other on the ports of UCX_TCP_PORT_RANGE",
                 team->names[peer], team->names[team->rank], ucx->api->ucs_status_string(status));
}

static void on_broken(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    const route *broken = context;
    lose(broken->ucx, (size_t)(broken - broken->ucx->routes), status);
}

static void complete(ls_transfer *transfer, ucs_status_t status)
{
    ls_ucx *ucx = transfer->owner;
    const ls_team *team = ucx->team;
    ls_transfer_list_remove(&ucx->pending, transfer);
    transfer->owner = NULL;
    if (status == UCS_OK)
        atomic_store_explicit(&transfer->done, true, memory_order_release);
    else if (status != UCS_ERR_MESSAGE_TRUNCATED)
        lose(ucx, transfer->peer, status);
    else if (ucx->trouble.status == LS_OK)
        (void)ls_fail_size(&ucx->trouble, team->names[transfer->peer], team->names[team->rank],
                           transfer->size);
}

static void on_complete(void *request, ucs_status_t status, void *context)
{
    ls_transfer *transfer = context;
    const ls_ucx *ucx = transfer->owner;
    complete(transfer, status);
    ucx->api->ucp_request_free(request);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *context)
{
    const ls_transfer *transfer = context;
    if (status == UCS_OK && info->length != transfer->size) status = UCS_ERR_MESSAGE_TRUNCATED;
    on_complete(request, status, context);
}

/* UCX finishes connecting only when it first needs a reply, and 1.13 aborts if an endpoint is
 * closed just then. Asking for a reply to the first message gets that over with while the team
 * meets. */
static void *send_on(route *to, const ls_transfer *transfer, ucp_tag_t tag,
                     const ucp_request_param_t *how)
{
    const ls_ucx_library *api = to->ucx->api;
    const bool first = !to->used;
    to->used = true;
    return (first ? api->ucp_tag_send_sync_nbx
                  : api->ucp_tag_send_nbx)(to->endpoint, transfer->bytes, transfer->size, tag, how);
}

static void post(void *self, ls_transfer *transfer)
{
    ls_ucx *ucx = self;
    if (ucx->trouble.status != LS_OK) return;
    transfer->owner = ucx;
    ls_transfer_list_add(&ucx->pending, transfer);
    const uint64_t sender = transfer->sending ? ucx->team->rank : transfer->peer;
    const ucp_tag_t tag = sender << LS_TAG_BITS | transfer->tag;
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                               UCP_OP_ATTR_FIELD_USER_DATA |
                                               UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                               .user_data = transfer,
                               .memory_type = UCS_MEMORY_TYPE_HOST};
    if (transfer->sending) {
        how.cb.send = on_complete;
        transfer->request = send_on(&ucx->routes[transfer->peer], transfer, tag, &how);
    } else {
        how.cb.recv = on_received;
        how.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the callback checks the length */
        transfer->request = ucx->api->ucp_tag_recv_nbx(ucx->worker, transfer->bytes, transfer->size,
                                                       tag, UINT64_MAX, &how);
    }
    if (transfer->owner && !UCS_PTR_IS_PTR(transfer->request))
        complete(transfer, UCS_PTR_STATUS(transfer->request));
}

static bool progress(void *self)
{
    const ls_ucx *ucx = self;
    return ucx->api->ucp_worker_progress(ucx->worker) > 0;
}

static void doze(void *self, double seconds)
{
    const ls_ucx *ucx = self;
    if (ucx->api->ucp_worker_arm(ucx->worker) != UCS_OK) {
        (void)sched_yield(); /* it stays busy while a peer's queue is full, so let the peer run */
        return;
    }
    struct pollfd entries[] = {{ucx->events, POLLIN}, {ls_watch_alarm(ucx->watch), POLLIN}};
    if (poll(entries, 2, ls_milliseconds(seconds)) > 0 && entries[1].revents)
        (void)eventfd_read(entries[1].fd, &(eventfd_t){0});
}

static ls_status check(void *self, uint64_t calls, ls_error *err)
{
    const ls_ucx *ucx = self;
    LS_TRY(ls_watch_check(ucx->watch, calls, err));
    if (ucx->trouble.status != LS_OK) *err = ucx->trouble;
    return ucx->trouble.status;
}

static void stalled(void *self, size_t peer)
{
    ls_watch_stalled(((ls_ucx *)self)->watch, peer);
}

static void finished(void *self, uint64_t calls)
{
    ls_watch_finished(((ls_ucx *)self)->watch, calls);
}

/* Closing gracefully would wait for peers, which may be busy or dead. */
static void stop_worker(ls_ucx *ucx)
{
    if (!ucx->worker) return;
    const ls_ucx_library *api = ucx->api;
    for (ls_transfer *each = ucx->pending.first, *next = NULL; each; each = next) {
        next = each->next;
        if (!each->sending) api->ucp_request_cancel(ucx->worker, each->request);
    }
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (size_t rank = 0; rank < ucx->team->size; rank++) {
        if (!ucx->routes[rank].endpoint) continue;
        void *closing = api->ucp_ep_close_nbx(ucx->routes[rank].endpoint, &force);
        if (UCS_PTR_IS_PTR(closing)) api->ucp_request_free(closing);
    }
    /* A message that was cut off halfway never completes, and goes with the worker. */
    const double deadline = ls_now() + 0.1;
    while ((progress(ucx) || ucx->pending.first) && ls_now() < deadline)
        (void)sched_yield();
    if (ucx->address) api->ucp_worker_release_address(ucx->worker, ucx->address);
    api->ucp_worker_destroy(ucx->worker);
    ucx->worker = NULL;
}

static void fail(void *self, ls_error *failure)
{
    /* The verdict comes first, or the peers would take our going for the cause. */
    ls_watch_fail(((ls_ucx *)self)->watch, failure);
    stop_worker(self);
}

static void leave(void *self, uint64_t calls)
{
    ls_ucx *ucx = self;
    if (!ls_watch_has_ended(ucx->watch)) ls_watch_leave(ucx->watch, calls);
    while (!ls_watch_has_ended(ucx->watch))
        if (!progress(ucx)) doze(ucx, 0.1);
    ls_watch_destroy(ucx->watch);
    ls_ucx_close(ucx);
}

static const ls_transport transport = {post, progress, doze, check, stalled, finished, fail, leave};

ls_status ls_ucx_check_built(ls_error *err)
{
    (void)err;
    return LS_OK;
}

static ucs_status_t start_worker(ls_ucx *ucx, const ls_address *own)
{
    const ls_ucx_library *api = ucx->api;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ls_ucx_create_context(api, own, &ucx->context);
    if (status == UCS_OK) status = api->ucp_worker_create(ucx->context, &wanted, &ucx->worker);
    if (status == UCS_OK) status = api->ucp_worker_get_efd(ucx->worker, &ucx->events);
    if (status != UCS_OK) return status;
    return api->ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->address_size);
}

ls_status ls_ucx_open(const ls_address *own, const ls_team *team, ls_ucx **out, ls_error *err)
{
    *out = NULL;
    ls_ucx *ucx = calloc(1, sizeof *ucx + team->size * sizeof(route));
    if (!ucx) return ls_fail_memory(err);
    ucx->team = team;

    /* UCX starts a thread, which must not be handed the program's signals. */
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    ls_status status = ls_ucx_load(&ucx->api, err);
    const ucs_status_t started = status == LS_OK ? start_worker(ucx, own) : UCS_OK;
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);

    if (started != UCS_OK)
        status = ls_fail(err, LS_IO_ERROR,
                         "cannot start UCX on %s (%s); check any UCX_ variables, and set "
                         "UCX_LOG_LEVEL=info to see why",
                         ls_address_host(own).text, ucx->api->ucs_status_string(started));
    if (status == LS_OK)
        *out = ucx;
    else
        ls_ucx_close(ucx);
    return status;
}

void ls_ucx_close(ls_ucx *ucx)
{
    if (!ucx) return;
    stop_worker(ucx);
    if (ucx->context) ucx->api->ucp_cleanup(ucx->context);
    free(ucx);
}

const char *ls_ucx_version(const ls_ucx *ucx)
{
    return ucx->api->ucp_get_version_string();
}

ls_text ls_ucx_address(const ls_ucx *ucx)
{
    return (ls_text){(const char *)ucx->address, ucx->address_size};
}

void ls_ucx_connect(ls_ucx *ucx, ls_team *team, ls_watch *watch, const ls_text *addresses)
{
    ucx->watch = watch;
    team->transport = &transport;
    team->self = ucx;
    for (size_t rank = 0; rank < team->size && ucx->trouble.status == LS_OK; rank++) {
        if (rank == team->rank) continue;
        route *each = &ucx->routes[rank];
        each->ucx = ucx;
        /* In any other mode, a peer's death aborts this process or leaves sends hanging. */
        const ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                        .address = (const ucp_address_t *)addresses[rank].bytes,
                                        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                        .err_handler = {on_broken, each}};
        const ucs_status_t status = ucx->api->ucp_ep_create(ucx->worker, &wanted, &each->endpoint);
        if (status == UCS_OK) continue;
        each->endpoint = NULL;
        lose(ucx, rank, status);
    }
}

#else

ls_status ls_ucx_check_built(ls_error *err)
{
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot train across processes, as it has no UCX; install libucx-dev "
                   "and libsodium-dev, and build lockstep again");
}

ls_status ls_ucx_open(const ls_address *own, const ls_team *team, ls_ucx **out, ls_error *err)
{
    (void)own, (void)team;
    *out = NULL;
    return ls_ucx_check_built(err);
}

void ls_ucx_close(ls_ucx *ucx)
{
    (void)ucx;
}

const char *ls_ucx_version(const ls_ucx *ucx)
{
    (void)ucx;
    return "";
}

ls_text ls_ucx_address(const ls_ucx *ucx)
{
    (void)ucx;
    return ls_text_of("");
}

void ls_ucx_connect(ls_ucx *ucx, ls_team *team, ls_watch *watch, const ls_text *addresses)
{
    (void)ucx, (void)team, (void)watch, (void)addresses;
}

#endif
