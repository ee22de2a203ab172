/* Detects failed ranks, over a connection from each task to the leader, rank 0.
 *
 * Every failure goes to the leader, whose first becomes everyone's root cause, so all blame the
 * task that really failed and not a survivor that left before them. The endpoints' threads do this,
 * so it does not matter who is busy. */
#ifndef LS_COMM_TRANSPORT_FAILURE_DETECTOR_H
#define LS_COMM_TRANSPORT_FAILURE_DETECTOR_H

#include "comm/collective/communicator.h"

typedef struct ls_failure_detector ls_failure_detector;

/* The communicator must outlive it. */
ls_status ls_failure_detector_create(ls_endpoint *endpoint, const ls_comm *comm,
                                     ls_failure_detector **out, ls_error *err);
void ls_failure_detector_destroy(ls_failure_detector *detector);

/* Takes over the connection to `peer`, before anything that would let the peer start its own
 * failure detector. Once the leader has them all, it turns away any further task until the
 * communicator has ended. */
void ls_failure_detector_add(ls_failure_detector *detector, size_t peer, ls_connection *conn);

/* An eventfd, which is raised when there is news. */
int ls_failure_detector_alarm(const ls_failure_detector *detector);

/* These are as in ls_transport. */
ls_status ls_failure_detector_check(ls_failure_detector *detector, uint64_t calls, ls_error *err);
void ls_failure_detector_stalled(ls_failure_detector *detector, size_t peer);
void ls_failure_detector_finished(ls_failure_detector *detector, uint64_t calls);
void ls_failure_detector_fail(ls_failure_detector *detector, ls_error *failure);

/* What a leaver sent may be lost if it goes before the communicator has ended: by a failure, or by
 * everyone finishing as many calls. */
void ls_failure_detector_leave(ls_failure_detector *detector, uint64_t calls);
bool ls_failure_detector_has_ended(const ls_failure_detector *detector);

#endif
