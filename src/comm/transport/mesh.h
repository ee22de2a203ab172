/* The carrier that has a TLS stream to each of its peers. The caller's thread does all its work. */
#ifndef LS_COMM_TRANSPORT_MESH_H
#define LS_COMM_TRANSPORT_MESH_H

#include "comm/collective/communicator.h"
#include "comm/connection/tls.h"
#include "comm/transport/carrier.h"

/* The communicator must outlive it. NULL when out of memory. */
ls_carrier *ls_mesh_create(const ls_comm *comm);

/* Takes over the stream. */
void ls_mesh_connect(ls_carrier *carrier, size_t peer, ls_tls *tls);

#endif
