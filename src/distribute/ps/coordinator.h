/* The chief's desk, in a job with parameter servers. It lends steps to whichever workers are there,
 * itself among them, and collects what comes of each. A thread attends to each follower; these
 * calls are for the chief's own. */
#ifndef LS_DISTRIBUTE_PS_COORDINATOR_H
#define LS_DISTRIBUTE_PS_COORDINATOR_H

#include "distribute/placement/placement.h"
#include "distribute/ps/protocol.h"

typedef struct ls_dispatch ls_dispatch;

/* All is borrowed. Close it after a failure too. */
ls_status ls_dispatch_open(const ls_placement *placement, ls_node *node, const char *purpose,
                           uint64_t job, ls_dispatch **out, ls_error *err);

/* The followers get the `report`, which may be NULL, unless `why` is not. */
void ls_dispatch_close(ls_dispatch *dispatch, json_t *report, const ls_error *why);

/* Once, before any step. It takes the briefing over. With results of no size, none need be read. */
ls_status ls_dispatch_brief(ls_dispatch *dispatch, json_t *briefing, size_t result_size,
                            ls_error *err);

/* Lets the steps from `first` to before `horizon` start. */
void ls_dispatch_offer(ls_dispatch *dispatch, uint64_t first, uint64_t horizon);

/* Lets no more start, and gives the step at which all will be still. */
uint64_t ls_dispatch_pause(ls_dispatch *dispatch);

typedef struct ls_dispatch_state {
    uint64_t unfinished, rest, horizon, end; /* as in the ledger */
} ls_dispatch_state;

ls_dispatch_state ls_dispatch_state_of(ls_dispatch *dispatch);

/* Settles the chief's own errand, and empties it. */
void ls_dispatch_return(ls_dispatch *dispatch, ls_errand *errand);

/* It may wait a moment for something to change, and give no steps. */
ls_range ls_dispatch_lend(ls_dispatch *dispatch, ls_claim claim);

/* Copies the result of the first step that is unread. False if that is not finished. */
bool ls_dispatch_read(ls_dispatch *dispatch, void *result);

/* A list of what the user should hear of, since the last call; or NULL. */
json_t *ls_dispatch_take_warnings(ls_dispatch *dispatch);

/* By worker, the steps that it was first to finish. NULL when out of memory. */
json_t *ls_dispatch_describe(ls_dispatch *dispatch);

#endif
