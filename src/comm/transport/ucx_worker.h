/* The inside of the UCX transport. Only for builds that have UCX. */
#ifndef LS_COMM_TRANSPORT_UCX_WORKER_H
#define LS_COMM_TRANSPORT_UCX_WORKER_H

#include "comm/collective/call.h"
#include "comm/transport/ucx.h"
#include "comm/transport/ucx_library.h"

typedef struct ls_route {
    ls_ucx *ucx;
    ucp_ep_h endpoint;
    bool near; /* on this machine */
    bool used;
} ls_route;

struct ls_ucx {
    const ls_ucx_library *api;
    const ls_comm *comm;
    ls_failure_detector *detector;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL after a failure */
    ls_buffer address;
    int events;
    ls_transfer_list pending, unconfirmed;
    ls_error trouble; /* the first that UCX reported */
    ls_route routes[];
};

void ls_ucx_lose(ls_ucx *ucx, size_t peer, ucs_status_t status);

/* These are as in ls_transport. */
void ls_ucx_post(void *self, ls_transfer *transfer);
bool ls_ucx_progress(void *self);

#endif
