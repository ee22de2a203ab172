/* Requests to a task that holds slices. Each starts with its kind, and gets one reply, in order,
 * which starts with an outcome. Fields are words, but for rows (int32) and values (floats). A
 * *slice* is named by its variable's number and its own, and an *idempotency key* is a step and an
 * ordinal.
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
    LS_REQUEST_PUT,  /* idempotency key, adds, slice, part, first row, count, values */
    LS_REQUEST_PUSH, /* idempotency key, step, has a rate, the rate; then to the end: slice, squared
                        norm, count, rows, values */
    LS_REQUEST_SETTLE, /* → whether the server has been asked to stop */
    LS_REQUEST_ATTACH, /* name → number, rows, columns, parts, slices, by mod, first owner */

    /* Only from its chief. */
    LS_REQUEST_ADD,        /* graph, a list of [name, rows, slices, by mod, first owner] */
    LS_REQUEST_INITIALIZE, /* seed */
    LS_REQUEST_PUBLISH,
    LS_REQUEST_END /* whether to stay for the other workers */
} ls_request_kind;

enum { LS_LONGEST_REQUEST = 1 << 30 };

typedef struct ls_service_name {
    char text[LS_SERVICE_SIZE];
} ls_service_name;

/* The number keeps out those who came for an earlier job, or too soon for the next. */
static inline ls_service_name ls_service_for_job(uint64_t job)
{
    ls_service_name service;
    (void)snprintf(service.text, sizeof service.text, LS_SHARDS_SERVICE " %" PRIx64, job);
    return service;
}

#endif
