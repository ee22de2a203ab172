/* Requests and replies between tasks. A request starts with its kind, and gets one reply, in order,
 * which starts with an outcome. Their fields are written and read in place, with base/wire.h. */
#ifndef LS_COMM_CONNECTION_RPC_H
#define LS_COMM_CONNECTION_RPC_H

#include <stdatomic.h>

#include "comm/connection/connection.h"

typedef struct ls_rpc_server ls_rpc_server;

/* Reads `request` and writes `reply`. A request that it does not read exactly is refused. */
typedef ls_status ls_rpc_handler(ls_rpc_server *server, ls_error *err);

/* The serving end for one client. A protocol's own state starts with it, and sets the first group
 * of fields. */
struct ls_rpc_server {
    ls_rpc_handler *const *handlers; /* by kind */
    size_t first_kind, last_kind;    /* that may come next */
    size_t longest;                  /* request, in bytes */
    bool failure_is_final;           /* it ends the serving, and is not sent as a reply */
    const char *name;            /* or NULL; goes before a failure that is not about this task */
    const atomic_bool *stopping; /* or NULL; once it is set, an idle server runs `on_stop` */
    ls_rpc_handler *on_stop;     /* its reply is the last, and goes ahead of any request */

    ls_connection *conn;
    const char *client;
    ls_reader request;
    ls_writer *reply;
    bool ended; /* a handler sets it for its reply to be the last */
};

/* Answers until a handler ends it, or until a final failure. The connection stays open. */
ls_status ls_rpc_serve(ls_rpc_server *server, ls_connection *conn, ls_error *err);

/* Answers a request that came by another way. Only a final failure is returned. */
ls_status ls_rpc_answer(ls_rpc_server *server, const ls_buffer *request, ls_writer *reply,
                        ls_error *err);

/* For a handler to call before it acts: fails unless the request was read exactly. */
ls_status ls_rpc_check(ls_rpc_server *server, ls_error *err);

typedef struct ls_rpc_channel {
    ls_connection *conn; /* NULL for the client's `local` server */
    ls_writer request, reply;
    ls_reader results; /* in the reply */
    size_t unanswered;
} ls_rpc_channel;

/* The asking end, with a channel to each server. It keeps its first failure, after which no call
 * sends or waits, and results read as zeros. Starts as {0}. */
typedef struct ls_rpc_client {
    ls_rpc_channel *channels;
    size_t count, longest;
    ls_rpc_server *local;
    const atomic_bool *stopping; /* or NULL; ends a wait with LS_INTERRUPTED */
    ls_error too_long;           /* any failure of its own for a request beyond `longest` */
    uint64_t bytes_sent;
    ls_error failure;
} ls_rpc_client;

ls_status ls_rpc_client_init(ls_rpc_client *client, size_t count, size_t longest, ls_error *err);

/* Both close the connections, with `why` unless that is NULL. */
void ls_rpc_client_disconnect(ls_rpc_client *client, const ls_error *why);
void ls_rpc_client_release(ls_rpc_client *client, const ls_error *why);

/* Starts a request, and sends it. Several may be sent before any reply is received. */
ls_writer *ls_rpc_begin(ls_rpc_client *client, size_t to, size_t kind);
void ls_rpc_send(ls_rpc_client *client, size_t to);
void ls_rpc_send_all(ls_rpc_client *client); /* the first channel's request, on every channel */

/* Gives the results of the last request, and checks the outcomes of any before it. With none
 * unanswered, it reads the reply that is in the channel. The loss of any server that owes a reply
 * ends the wait, as this one may be waiting for it. */
ls_reader *ls_rpc_receive(ls_rpc_client *client, size_t from);

/* Checks that the results were read exactly, and gives the client's status. */
ls_status ls_rpc_finish(ls_rpc_client *client, size_t from, ls_error *err);

/* Each sends and receives. The second is for requests that have no results, and finishes too. */
ls_reader *ls_rpc_call(ls_rpc_client *client, size_t to);
ls_status ls_rpc_call_all(ls_rpc_client *client, ls_error *err);

/* Dials first, and again if it reached an endpoint that was closing, as one of the last job may
 * be. */
ls_reader *ls_rpc_dial_and_call(ls_rpc_client *client, size_t to, ls_endpoint *endpoint,
                                const ls_member *peer, const char *service);

/* A thread for each connection, so that a slow peer delays no other. One thread at a time manages
 * them. */

/* Starts as {0}. */
typedef struct ls_conn_threads {
    struct ls_conn_thread *first;
} ls_conn_threads;

/* Returns once it is done with the connection, or the connection has ended. */
typedef void ls_connection_handler(void *context, ls_connection *conn);

/* Takes the connection over. If no thread can start, the peer is told why. */
ls_status ls_conn_threads_add(ls_conn_threads *all, ls_connection *conn,
                              ls_connection_handler *handler, void *context, ls_error *err);

/* The same for the next to come within `seconds`. If none does: LS_NOT_FOUND, and no message. */
ls_status ls_conn_threads_accept(ls_conn_threads *all, ls_endpoint *endpoint, const char *service,
                                 double seconds, ls_connection_handler *handler, void *context,
                                 ls_error *err);

/* Clears away those that have returned, and says whether any is left. */
bool ls_conn_threads_busy(ls_conn_threads *all);

/* Waits up to `seconds` for all to return, and then hangs up on the rest with any `why`. */
void ls_conn_threads_stop(ls_conn_threads *all, double seconds, const ls_error *why);

#endif
