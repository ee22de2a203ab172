/* A thread for each connection, so that a slow peer delays no other. One thread at a time manages
 * them. */
#ifndef LS_COMM_CONNECTION_THREADS_H
#define LS_COMM_CONNECTION_THREADS_H

#include "comm/connection/connection.h"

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
