/* An async worker's side of the protocol with the chief's coordinator, in a job with parameter
 * servers. Once the chief has said that the job is over, every call succeeds and gives nothing. */
#ifndef LS_DISTRIBUTE_PS_ASYNC_WORKER_H
#define LS_DISTRIBUTE_PS_ASYNC_WORKER_H

#include "distribute/placement/placement.h"
#include "distribute/ps/protocol.h"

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

#endif
