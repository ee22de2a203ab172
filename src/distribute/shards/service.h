/* The requests to a task that holds slices, and its answers. One that is not valid changes nothing.
 * Fields are words, but for rows (int32) and values (floats). A slice is named by its variable's
 * number and its own, and an idempotency key is a step and an ordinal. */
#ifndef LS_DISTRIBUTE_SHARDS_SERVICE_H
#define LS_DISTRIBUTE_SHARDS_SERVICE_H

#include <inttypes.h>
#include <stdio.h>

#include "comm/connection/handshake.h"
#include "comm/connection/rpc.h"
#include "distribute/shards/slices.h"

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
    LS_REQUEST_END, /* whether to stay for the other workers */
    LS_REQUEST_LEAD /* before any other: the job's number, and the count of servers */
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

/* One client's state. */
typedef struct ls_shard_service {
    ls_rpc_server rpc;
    ls_slices *slices;
    const atomic_bool *asked_to_stop; /* on a server; or NULL */
    size_t threads;                   /* likewise, to initialize with */
    bool lingers;                     /* by LS_REQUEST_END */
    ls_row_room room;
    size_t room_columns;
    ls_arena arena;
} ls_shard_service;

ls_shard_service ls_shard_service_of(ls_slices *slices, ls_request_kind last_allowed);

/* Answers until the client ends the job, or else the connection fails. */
ls_status ls_shard_service_run(ls_shard_service *service, ls_connection *conn, ls_error *err);

#endif
