/* The carrier through UCX, which neither authenticates nor encrypts. */
#ifndef LS_COMM_TRANSPORT_UCX_H
#define LS_COMM_TRANSPORT_UCX_H

#include "comm/collective/communicator.h"
#include "comm/connection/address.h"
#include "comm/transport/carrier.h"

/* Both last as long as the carrier. */
typedef struct ls_ucx_identity {
    ls_text version, address;
} ls_ucx_identity;

/* Starts a worker. With `network` NULL it has only shared memory, and opens no port. Otherwise it
 * also has RDMA, and listens on the interface of that address. The communicator must outlive it. */
ls_status ls_ucx_open(const ls_address *network, const ls_comm *comm, ls_carrier **out,
                      ls_ucx_identity *identity, ls_error *err);

/* A peer that is `near` may be on this machine. A failure is the carrier's trouble. */
void ls_ucx_connect(ls_carrier *carrier, size_t peer, ls_text address, bool near);

#endif
