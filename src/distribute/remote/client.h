/* The state of a client of remote devices: remote.c has its connections and weights, and program.c
 * its programs. */
#ifndef LS_DISTRIBUTE_REMOTE_CLIENT_H
#define LS_DISTRIBUTE_REMOTE_CLIENT_H

#include <pthread.h>

#include "base/wire.h"
#include "distribute/remote/protocol.h"
#include "distribute/remote/remote.h"

struct ls_remote {
    const ls_placement *placement;
    size_t count;
    size_t asked; /* how many of the first tasks were sent the last request */
    ls_connection **conns;
    ls_writer request;
    ls_buffer reply;
    bool taken[LS_MOST_PROGRAMS]; /* the programs' numbers */
    json_t *accelerator;          /* that of the first task that has one, or NULL */
    ls_error failure;
    pthread_mutex_t fetching;

    /* If the client's own task is among them, a thread of its own serves it. */
    ls_device_host own_host;
    ls_connection *own_conn;
    pthread_t own_thread;
};

/* These keep their failure in the client, and do nothing once it has one. */
ls_writer *ls_remote_begin(ls_remote *remote, ls_command command);
void ls_remote_send(ls_remote *remote, size_t task);
ls_reader ls_remote_receive(ls_remote *remote, size_t task);
void ls_remote_finish(ls_remote *remote, size_t task, const ls_reader *reply);
void ls_remote_ask_all(ls_remote *remote); /* for a command without results */

/* Sends the variable if it is newer here. */
void ls_remote_push(ls_remote *remote, const ls_variable_buffer *buffer);

static inline ls_status ls_remote_status(const ls_remote *remote, ls_error *err)
{
    return ls_error_pass(err, &remote->failure);
}

#endif
