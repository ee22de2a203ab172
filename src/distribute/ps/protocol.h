/* The requests of an async worker to a chief with parameter servers. Every reply starts with a word
 * that says whether the job is over. If so, the chief's report follows as JSON in place of the
 * results. That reply may come ahead of its request. */
#ifndef LS_DISTRIBUTE_PS_PROTOCOL_H
#define LS_DISTRIBUTE_PS_PROTOCOL_H

#include <stdatomic.h>

#include "comm/connection/rpc.h"
#include "distribute/placement/placement.h"
#include "distribute/ps/lease_table.h"
#include "lockstep/estimator.h"

/* They come in this order, and only the last is repeated. */
typedef enum ls_work_request {
    LS_WORK_HELLO,  /* an activity such as "train", the count of servers → the job's number */
    LS_WORK_CONFIG, /* once it has connected to the servers: → the job config, as JSON */
    LS_WORK_RENEW   /* steps done, their results, a claim → the first step and the count */
} ls_work_request;

/* A run of steps for one worker. Starts as {0}. */
typedef struct ls_lease {
    ls_range steps;
    size_t done;       /* fewer only where the input ended */
    ls_buffer results; /* of one size, for each that is done */
} ls_lease;

enum { LS_LONGEST_WORK_MESSAGE = 1 << 28 };

/* An async worker's side of the protocol with the chief's coordinator, in a job with parameter
 * servers. Once the chief has said that the job is over, every call succeeds and gives nothing. */

/* Starts as {0}. */
typedef struct ls_async_worker {
    ls_rpc_client rpc;
    ls_connection *chief; /* its one connection */
    uint64_t job;
    json_t *job_config;
    json_t *final_report; /* the chief's report, or JSON's null */
} ls_async_worker;

/* Learns the job's number. Close the async worker after a failure too. */
ls_status ls_async_worker_open(const ls_placement *placement, ls_endpoint *endpoint,
                               const char *activity, ls_async_worker *worker, ls_error *err);
void ls_async_worker_close(ls_async_worker *worker, const ls_error *why);

ls_status ls_async_worker_await_config(ls_async_worker *worker, ls_error *err);

/* Reports on the lease, and replaces it by the next. That has no steps if all that the claim covers
 * are finished. Setting `stopping`, unless NULL, ends the wait. */
ls_status ls_async_worker_renew_lease(ls_async_worker *worker, ls_lease *lease, ls_claim claim,
                                      const atomic_bool *stopping, ls_error *err);

/* For an async worker that has lost a server: the job's end, or the chief's failure, explains more.
 */
ls_status ls_async_worker_explain(ls_async_worker *worker, ls_status status, ls_error *err);

/* The chief's scheduler, in a job with parameter servers. It leases ranges of steps to whichever
 * workers are there, the chief among them, and collects each step's result. A thread serves each
 * async worker; these calls are for the chief's own thread. */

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

/* A parameter server: it holds slices for one chief's job, and ends with it. */

/* Once `stopping` is set, it asks the chief to save and stop. That and the listener may be NULL.
 * The one event is "serving", when the chief has come. */
ls_status ls_server_run(const ls_placement *placement, const atomic_bool *stopping,
                        ls_listener *listener, void *context, ls_error *err);

#endif
