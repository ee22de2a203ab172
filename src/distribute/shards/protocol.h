/* Requests to a task that holds slices. Each starts with its kind, and gets one reply, in order,
 * which starts with an outcome. Fields are words, but for rows (int32) and values (floats). A
 * *slice* is named by its variable's number and its own, and a *ticket* is a step and an ordinal.
 */
#ifndef LS_DISTRIBUTE_SHARDS_PROTOCOL_H
#define LS_DISTRIBUTE_SHARDS_PROTOCOL_H

#include <inttypes.h>
#include <stdio.h>

#include "comm/connection/handshake.h"
#include "comm/connection/service.h"

typedef enum ls_request_kind {
    /* From any task. */
    LS_REQUEST_GET,  /* slice, part, first row, count → values */
    LS_REQUEST_PULL, /* serving; then to the end: slice, count, rows → values. A dense slice lists
                        no rows. */

    /* Only to a server. */
    LS_REQUEST_PUT,    /* ticket, adds, slice, part, first row, count, values */
    LS_REQUEST_PUSH,   /* ticket, step, has a rate, the rate; then to the end: slice, squared norm,
                          count, rows, values */
    LS_REQUEST_SETTLE, /* → whether the server has been asked to stop */
    LS_REQUEST_ATTACH, /* name → number, rows, columns, parts, slices, by mod, first holder */

    /* Only from its chief. */
    LS_REQUEST_ADD,        /* graph, a list of [name, rows, slices, by mod, first holder] */
    LS_REQUEST_INITIALIZE, /* seed */
    LS_REQUEST_PUBLISH,
    LS_REQUEST_END /* whether to stay for the other workers */
} ls_request_kind;

enum { LS_LONGEST_REQUEST = 1 << 30 };

typedef struct ls_job_purpose {
    char text[LS_PURPOSE_SIZE];
} ls_job_purpose;

/* The number keeps out those who came for an earlier job, or too soon for the next. */
static inline ls_job_purpose ls_purpose_for_job(uint64_t job)
{
    ls_job_purpose purpose;
    (void)snprintf(purpose.text, sizeof purpose.text, LS_SHARDS_PURPOSE " %" PRIx64, job);
    return purpose;
}

#endif
