/* For a build without UCX. */
#include "comm/transport/ucx.h"

ls_status ls_ucx_open(const ls_address *network, const ls_comm *comm, ls_carrier **out,
                      ls_ucx_identity *identity, ls_error *err)
{
    (void)network, (void)comm, (void)identity;
    *out = NULL;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build has no UCX; install libucx-dev, and build lockstep again");
}

void ls_ucx_connect(ls_carrier *carrier, size_t peer, ls_text address, bool near)
{
    (void)carrier, (void)peer, (void)address, (void)near;
}
