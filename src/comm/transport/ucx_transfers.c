/* Transfers as UCX's tagged messages.
 *
 * On one machine, the receiver of a long message copies it straight out of the sender's memory.
 * Nothing can stop it from doing so after the sender has failed and reused that memory. So the
 * sender confirms with an empty message that it held on to the end, and only then is either done.
 */
#include "comm/transport/ucx.h"

#ifdef LS_HAVE_UCX

#include "comm/transport/ucx_worker.h"

/* UCX sends anything shorter along with its header. */
enum { LEAST_ZERO_COPY = 4096 };

/* Between the caller's tag and the sender's rank. */
static const uint64_t confirming = UINT64_C(1) << LS_TAG_BITS;

void ls_ucx_lose(ls_ucx *ucx, size_t peer, ucs_status_t status)
{
    if (ucx->trouble.status != LS_OK) return;
    const ls_comm *comm = ucx->comm;
    ls_error_set(&ucx->trouble, LS_IO_ERROR,
                 "%s is gone, or out of the reach of %s (%s); see its log, and if it was running, "
                 "check that tasks reach each other on the ports of UCX_TCP_PORT_RANGE",
                 comm->names[peer], comm->names[comm->rank], ucx->api->ucs_status_string(status));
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
    if (status == UCS_ERR_MESSAGE_TRUNCATED && ucx->trouble.status == LS_OK)
        (void)ls_fail_size(&ucx->trouble, comm->names[transfer->peer], comm->names[comm->rank],
                           transfer->size);
    else if (status != UCS_OK)
        ls_ucx_lose(ucx, transfer->peer, status);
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
    ls_route *route = &ucx->routes[transfer->peer];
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

void ls_ucx_post(void *self, ls_transfer *transfer)
{
    ls_ucx *ucx = self;
    if (ucx->trouble.status != LS_OK) return;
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

bool ls_ucx_progress(void *self)
{
    ls_ucx *ucx = self;
    const bool moved = ucx->api->ucp_worker_progress(ucx->worker) > 0 || ucx->unconfirmed.first;
    while (ucx->unconfirmed.first) {
        ls_transfer *transfer = ucx->unconfirmed.first;
        ls_transfer_list_remove(&ucx->unconfirmed, transfer);
        transfer->tag |= confirming;
        ls_ucx_post(ucx, transfer);
    }
    return moved;
}

#endif
