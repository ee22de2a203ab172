/* A worker's side of the talk with its chief, in a job with parameter servers. Once the chief has
 * said farewell, every call succeeds and gives nothing. */
#ifndef LS_DISTRIBUTE_PS_ASYNC_WORKER_H
#define LS_DISTRIBUTE_PS_ASYNC_WORKER_H

#include "comm/connection/connection.h"
#include "distribute/placement/placement.h"
#include "distribute/ps/protocol.h"

/* Starts as {0}. */
typedef struct ls_follower {
    ls_link *chief;
    uint64_t job;
    json_t *briefing;
    json_t *farewell; /* the chief's report, or JSON's null */
    ls_writer message;
} ls_follower;

/* Learns the job's number. Close the follower after a failure too. */
ls_status ls_follower_open(const ls_placement *placement, ls_node *node, const char *purpose,
                           ls_follower *follower, ls_error *err);
void ls_follower_close(ls_follower *follower, const ls_error *why);

ls_status ls_follower_await_briefing(ls_follower *follower, ls_error *err);

/* Reports on the errand, and replaces it by the next. It has no steps if all that the claim covers
 * are finished. Setting `stopping`, unless NULL, ends the wait. */
ls_status ls_follower_trade(ls_follower *follower, ls_errand *errand, ls_claim claim,
                            const atomic_bool *stopping, ls_error *err);

/* For a follower that has lost a server: the job's end, or the chief's failure, explains more. */
ls_status ls_follower_explain(ls_follower *follower, ls_status status, ls_error *err);

#endif
