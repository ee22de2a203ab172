/* Transfers are UCX's tagged messages.
 *
 * On one machine, the receiver of a long message copies it straight out of the sender's memory.
 * Nothing can stop it from doing so after the sender has failed and reused that memory. So the
 * sender confirms with an empty message that it held on to the end, and only then is either done.
 */
#include "comm/transport/ucx.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "comm/collective/call.h"
#include "comm/transport/ucx_library.h"

typedef struct ls_ucx ls_ucx;

typedef struct route_to {
    ls_ucx *ucx;
    ucp_ep_h endpoint;
    bool near; /* on this machine */
    bool used;
} route_to;

struct ls_ucx {
    ls_carrier carrier;
    const ls_ucx_library *api;
    const ls_comm *comm;
    bool uses_network;
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    int events;
    ls_transfer_list pending, unconfirmed;
    route_to routes[];
};

/* UCX sends anything shorter along with its header. */
enum { LEAST_ZERO_COPY = 4096 };

/* Between the caller's tag and the sender's rank. */
static const uint64_t confirming = UINT64_C(1) << LS_TAG_BITS;

static void lose(ls_ucx *ucx, size_t peer, ucs_status_t status)
{
    if (ucx->carrier.trouble.status != LS_OK) return;
    const ls_comm *comm = ucx->comm;
    ls_error_set(&ucx->carrier.trouble, LS_IO_ERROR,
                 "{peer:%s} is gone, or out of the reach of {peer:%s} (%s); see its log, and if it "
                 "was running, %s",
                 comm->names[peer], comm->names[comm->rank], ucx->api->ucs_status_string(status),
                 ucx->uses_network
                     ? "check that tasks reach each other on the ports of UCX_TCP_PORT_RANGE"
                     : "set LOCKSTEP_TRANSPORT=tls to do without shared memory");
}

static size_t size_on_wire(const ls_transfer *transfer)
{
    return transfer->tag & confirming ? 0 : transfer->size;
}

static void complete(ls_transfer *transfer, ucs_status_t status)
{
    ls_ucx *ucx = transfer->owner;
    const ls_comm *comm = ucx->comm;
    ls_transfer_list_remove(&ucx->pending, transfer);
    transfer->owner = NULL;
    if (status == UCS_ERR_MESSAGE_TRUNCATED && ucx->carrier.trouble.status == LS_OK)
        (void)ls_fail_size(&ucx->carrier.trouble, comm->names[transfer->peer],
                           comm->names[comm->rank], transfer->size);
    else if (status != UCS_OK)
        lose(ucx, transfer->peer, status);
    else if (ucx->routes[transfer->peer].near && size_on_wire(transfer) >= LEAST_ZERO_COPY)
        ls_transfer_list_add(&ucx->unconfirmed, transfer);
    else
        atomic_store_explicit(&transfer->done, true, memory_order_release);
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
    if (status == UCS_OK && info->length != size_on_wire(context))
        status = UCS_ERR_MESSAGE_TRUNCATED;
    on_complete(request, status, context);
}

static ucp_tag_t tag_from(uint64_t sender, const ls_transfer *transfer)
{
    return sender << LS_UCX_RANK_SHIFT | transfer->tag;
}

/* UCX finishes connecting only when it first needs a reply, and 1.13 aborts if an endpoint closes
 * just then. Asking for a reply to the first message gets that over with while the ranks check
 * their routes. */
static void *start_send(ls_ucx *ucx, const ls_transfer *transfer, ucp_request_param_t how)
{
    route_to *route = &ucx->routes[transfer->peer];
    __typeof__(ucp_tag_send_nbx) *call =
        route->used ? ucx->api->ucp_tag_send_nbx : ucx->api->ucp_tag_send_sync_nbx;
    route->used = true;
    how.cb.send = on_complete;
    return call(route->endpoint, transfer->bytes, size_on_wire(transfer),
                tag_from(ucx->comm->rank, transfer), &how);
}

static void *start_receive(ls_ucx *ucx, const ls_transfer *transfer, ucp_request_param_t how)
{
    how.cb.recv = on_received;
    how.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the callback checks the length */
    return ucx->api->ucp_tag_recv_nbx(ucx->worker, transfer->bytes, size_on_wire(transfer),
                                      tag_from(transfer->peer, transfer), UINT64_MAX, &how);
}

static void post(ls_carrier *self, ls_transfer *transfer)
{
    ls_ucx *ucx = (ls_ucx *)self;
    if (ucx->carrier.trouble.status != LS_OK) return;
    transfer->owner = ucx;
    ls_transfer_list_add(&ucx->pending, transfer);
    const ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                     UCP_OP_ATTR_FIELD_USER_DATA |
                                                     UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                     .user_data = transfer,
                                     .memory_type = UCS_MEMORY_TYPE_HOST};
    transfer->request = (transfer->sending ? start_send : start_receive)(ucx, transfer, how);
    if (transfer->owner && !UCS_PTR_IS_PTR(transfer->request))
        complete(transfer, UCS_PTR_STATUS(transfer->request));
}

static bool progress(ls_carrier *self)
{
    ls_ucx *ucx = (ls_ucx *)self;
    const bool moved = ucx->api->ucp_worker_progress(ucx->worker) > 0 || ucx->unconfirmed.first;
    while (ucx->unconfirmed.first) {
        ls_transfer *transfer = ucx->unconfirmed.first;
        ls_transfer_list_remove(&ucx->unconfirmed, transfer);
        transfer->tag |= confirming;
        post(self, transfer);
    }
    return moved;
}

static void on_broken(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    const route_to *broken = context;
    lose(broken->ucx, (size_t)(broken - broken->ucx->routes), status);
}

/* It cannot be armed while a peer's queue is full. */
static bool watch(ls_carrier *self, struct pollfd *entries, size_t *count)
{
    const ls_ucx *ucx = (ls_ucx *)self;
    entries[(*count)++] = (struct pollfd){ucx->events, POLLIN};
    return ucx->api->ucp_worker_arm(ucx->worker) == UCS_OK;
}

/* Closing gracefully would wait for peers, which may be busy or dead. */
static void stop_worker(ls_ucx *ucx)
{
    const ls_ucx_library *api = ucx->api;
    for (ls_transfer *each = ucx->pending.first, *next = NULL; each; each = next) {
        next = each->next;
        if (!each->sending) api->ucp_request_cancel(ucx->worker, each->request);
    }
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (size_t rank = 0; rank < ucx->comm->size; rank++) {
        if (!ucx->routes[rank].endpoint) continue;
        void *closing = api->ucp_ep_close_nbx(ucx->routes[rank].endpoint, &force);
        if (UCS_PTR_IS_PTR(closing)) api->ucp_request_free(closing);
    }
    /* A message that was cut off halfway never completes, and goes with the worker. */
    const double deadline = ls_now() + 0.1;
    while ((api->ucp_worker_progress(ucx->worker) || ucx->pending.first) && ls_now() < deadline)
        (void)sched_yield();
    if (ucx->address) api->ucp_worker_release_address(ucx->worker, ucx->address);
    api->ucp_worker_destroy(ucx->worker);
}

static void destroy(ls_carrier *self)
{
    ls_ucx *ucx = (ls_ucx *)self;
    if (ucx->worker) stop_worker(ucx);
    if (ucx->context) ucx->api->ucp_cleanup(ucx->context);
    free(ucx);
}

static ucs_status_t start_worker(ls_ucx *ucx, const ls_address *network, ls_ucx_identity *identity)
{
    const ls_ucx_library *api = ucx->api;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    size_t size = 0;
    ucs_status_t status = ls_ucx_create_context(api, network, &ucx->context);
    if (status == UCS_OK) status = api->ucp_worker_create(ucx->context, &wanted, &ucx->worker);
    if (status == UCS_OK) status = api->ucp_worker_get_efd(ucx->worker, &ucx->events);
    if (status == UCS_OK) status = api->ucp_worker_get_address(ucx->worker, &ucx->address, &size);
    if (status == UCS_OK)
        *identity = (ls_ucx_identity){.version = ls_text_of(api->ucp_get_version_string()),
                                      .address = {(const char *)ucx->address, size}};
    return status;
}

ls_status ls_ucx_open(const ls_address *network, const ls_comm *comm, ls_carrier **out,
                      ls_ucx_identity *identity, ls_error *err)
{
    *out = NULL;
    ls_ucx *ucx = calloc(1, sizeof *ucx + comm->size * sizeof(route_to));
    if (!ucx) return ls_fail_memory(err);
    ucx->carrier = (ls_carrier){post, progress, watch, destroy};
    ucx->comm = comm;
    ucx->uses_network = network;

    /* UCX starts a thread, which must not be handed the program's signals. */
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    ls_status status = ls_ucx_load(&ucx->api, err);
    const ucs_status_t started = status == LS_OK ? start_worker(ucx, network, identity) : UCS_OK;
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);

    if (started != UCS_OK)
        status = ls_fail(err, LS_IO_ERROR,
                         "cannot start UCX (%s); check any UCX_ variables, and set "
                         "UCX_LOG_LEVEL=info to see why",
                         ucx->api->ucs_status_string(started));
    if (status == LS_OK)
        *out = &ucx->carrier;
    else
        destroy(&ucx->carrier);
    return status;
}

void ls_ucx_connect(ls_carrier *carrier, size_t peer, ls_text address, bool near)
{
    ls_ucx *ucx = (ls_ucx *)carrier;
    route_to *route = &ucx->routes[peer];
    *route = (route_to){.ucx = ucx, .near = near};
    /* In any other mode, a peer's death aborts this process or leaves sends hanging. */
    const ucp_ep_params_t wanted = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = (const ucp_address_t *)address.bytes,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler = {on_broken, route}};
    ucp_ep_h endpoint = NULL;
    const ucs_status_t status = address.length > 0
                                    ? ucx->api->ucp_ep_create(ucx->worker, &wanted, &endpoint)
                                    : UCS_ERR_INVALID_ADDR;
    if (status == UCS_OK)
        route->endpoint = endpoint;
    else
        lose(ucx, peer, status);
}
