/* The transport between processes. It chooses a carrier for each peer, and has a failure detector.
 *
 *     LOCKSTEP_TRANSPORT   on one machine         between machines
 *     auto                 UCX's shared memory    TLS
 *     tls                  TLS                    TLS
 *     ucx                  UCX                    UCX, in clear
 *
 * Under auto, TLS also serves any pair that cannot share memory, as when one has no UCX. */
#ifndef LS_COMM_TRANSPORT_FABRIC_H
#define LS_COMM_TRANSPORT_FABRIC_H

#include "comm/connection/endpoint.h"
#include "comm/transport/failure_detector.h"
#include "comm/transport/ucx.h"

typedef struct ls_fabric ls_fabric;

/* What a task tells the others, from which each pair makes the same choice. */
typedef struct ls_fabric_card {
    bool trusts_network;
    ls_text machine;     /* its boot id, or empty */
    ls_text compartment; /* its user and namespaces, which those who share memory have in common */
    ls_ucx_identity ucx; /* empty if it has none */
} ls_fabric_card;

void ls_fabric_card_write(ls_writer *writer, const ls_fabric_card *card);
ls_fabric_card ls_fabric_card_read(ls_reader *reader);

/* The communicator must outlive it. */
ls_status ls_fabric_create(ls_endpoint *endpoint, ls_comm *comm, ls_fabric **out, ls_error *err);
void ls_fabric_destroy(ls_fabric *fabric); /* only if it was never connected */

const ls_fabric_card *ls_fabric_own_card(const ls_fabric *fabric);
ls_failure_detector *ls_fabric_detector(const ls_fabric *fabric);

/* Fails if the task with that card could not work with this one. */
ls_status ls_fabric_admit(const ls_fabric *fabric, const char *name, const ls_fabric_card *theirs,
                          ls_error *err);

/* Becomes the communicator's transport, which then owns it, and reaches every peer. The detector
 * must have its connections, and the communicator its members. `group` is the same on all, and new
 * for each communicator. A failure is the communicator's. */
ls_status ls_fabric_connect(ls_fabric *fabric, uint64_t group, const ls_fabric_card *cards,
                            ls_canceller canceller, ls_error *err);

#endif
