/* The transport between processes: UCX moves the bytes, and a failure detector finds lost ranks. */
#ifndef LS_COMM_TRANSPORT_UCX_H
#define LS_COMM_TRANSPORT_UCX_H

#include "base/text/text.h"
#include "comm/connection/address.h"
#include "comm/transport/failure_detector.h"

typedef struct ls_ucx ls_ucx;

/* Starts a worker, which listens on the interface of `own`. The communicator must outlive it. */
ls_status ls_ucx_open(const ls_address *own, const ls_comm *comm, ls_ucx **out, ls_error *err);
void ls_ucx_close(ls_ucx *ucx);

/* Writes two texts: UCX's version, and the worker's address. */
void ls_ucx_describe(const ls_ucx *ucx, ls_writer *out);

/* Becomes the communicator's transport, which then owns `ucx` and `detector`. `addresses` has one
 * for each rank. A failure shows in the communicator's first call. */
void ls_ucx_connect(ls_ucx *ucx, ls_comm *comm, ls_failure_detector *detector,
                    const ls_text *addresses);

#endif
