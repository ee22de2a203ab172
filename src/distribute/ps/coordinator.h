/* The chief's scheduler, in a job with parameter servers. It leases ranges of steps to whichever
 * workers are there, the chief among them, and collects each step's result. A thread serves each
 * async worker; these calls are for the chief's own thread. */
#ifndef LS_DISTRIBUTE_PS_COORDINATOR_H
#define LS_DISTRIBUTE_PS_COORDINATOR_H

#include "distribute/placement/placement.h"
#include "distribute/ps/protocol.h"

typedef struct ls_coordinator ls_coordinator;

/* All is borrowed. Close it after a failure too. */
ls_status ls_coordinator_open(const ls_placement *placement, ls_endpoint *endpoint,
                              const char *activity, uint64_t job, ls_coordinator **out,
                              ls_error *err);

/* The async workers get the `report`, which may be NULL, unless `why` is not. */
void ls_coordinator_close(ls_coordinator *coordinator, json_t *report, const ls_error *why);

/* Once, before any step. It takes the job config over. With results of no size, none need be read.
 */
ls_status ls_coordinator_send_config(ls_coordinator *coordinator, json_t *job_config,
                                     size_t result_size, ls_error *err);

/* Lets the steps from `first` to before `horizon` start. */
void ls_coordinator_offer(ls_coordinator *coordinator, uint64_t first, uint64_t horizon);

/* Lets no more start, and gives the step at which all will be still. */
uint64_t ls_coordinator_pause(ls_coordinator *coordinator);

typedef struct ls_coordinator_state {
    uint64_t unfinished, rest, horizon, end; /* as in the lease table */
} ls_coordinator_state;

ls_coordinator_state ls_coordinator_state_of(ls_coordinator *coordinator);

/* Records the results of the chief's own lease, and empties it. */
void ls_coordinator_return(ls_coordinator *coordinator, ls_lease *lease);

/* It may wait a moment for something to change, and give no steps. */
ls_range ls_coordinator_grant(ls_coordinator *coordinator, ls_claim claim);

/* Copies the result of the first step that is unread. False if that is not finished. */
bool ls_coordinator_read(ls_coordinator *coordinator, void *result);

/* A list of what the user should hear of, since the last call; or NULL. */
json_t *ls_coordinator_take_warnings(ls_coordinator *coordinator);

/* By worker, the steps that it was first to finish. NULL when out of memory. */
json_t *ls_coordinator_describe(ls_coordinator *coordinator);

#endif
