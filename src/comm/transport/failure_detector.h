/* How a team of processes agrees on its fate, over a link from each task to the leader, rank 0.
 *
 * Every failure goes to the leader, whose first becomes everyone's verdict, so all blame the task
 * that really failed and not a survivor that left before them. The nodes' threads do this, so it
 * does not matter who is busy. */
#ifndef LS_COMM_TRANSPORT_FAILURE_DETECTOR_H
#define LS_COMM_TRANSPORT_FAILURE_DETECTOR_H

#include "comm/collective/communicator.h"

typedef struct ls_watch ls_watch;

/* The team must outlive it. */
ls_status ls_watch_create(ls_node *node, const ls_team *team, ls_watch **out, ls_error *err);
void ls_watch_destroy(ls_watch *watch);

/* Takes over the link to `peer`, before anything that would let the peer start its own watch. Once
 * the leader has them all, it turns away any further task until the team has ended. */
void ls_watch_add(ls_watch *watch, size_t peer, ls_link *link);

/* An eventfd, which is raised when there is news. */
int ls_watch_alarm(const ls_watch *watch);

/* These are as in ls_transport. */
ls_status ls_watch_check(ls_watch *watch, uint64_t calls, ls_error *err);
void ls_watch_stalled(ls_watch *watch, size_t peer);
void ls_watch_finished(ls_watch *watch, uint64_t calls);
void ls_watch_fail(ls_watch *watch, ls_error *failure);

/* What a leaver sent may be lost if it goes before the team has ended: by a failure, or by everyone
 * finishing as many calls. */
void ls_watch_leave(ls_watch *watch, uint64_t calls);
bool ls_watch_has_ended(const ls_watch *watch);

#endif
