/* Answers the requests of distribute/shards/protocol.h. One that is not valid changes nothing, and
 * gets an error in reply. */
#ifndef LS_DISTRIBUTE_SHARDS_SERVICE_H
#define LS_DISTRIBUTE_SHARDS_SERVICE_H

#include "base/wire.h"
#include "comm/connection/connection.h"
#include "distribute/shards/protocol.h"
#include "distribute/shards/slices.h"

/* One client's state. It starts with the first group of fields, all borrowed. */
typedef struct ls_shard_service {
    ls_slices *slices;
    const char *client;
    ls_request_kind last_allowed;
    const atomic_bool *stopping; /* or NULL */
    size_t threads;              /* to initialize with */

    bool ended, lingers; /* by LS_REQUEST_END */
    ls_row_room room;
    size_t room_columns;
    ls_arena arena;
} ls_shard_service;

/* Replaces the reply. If that is left failed, there was no memory for it. */
void ls_shard_service_answer(ls_shard_service *service, const ls_buffer *request, ls_writer *reply);

/* Answers until the client ends the job, or else the connection fails. */
ls_status ls_shard_service_run(ls_shard_service *service, ls_connection *conn, ls_error *err);

#endif
