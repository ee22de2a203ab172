/* The requests of a client to a task that serves its devices. Each goes to every task, or to the
 * first. A failure ends the session. The weights stay on the tasks, which sum their gradients over
 * a communicator. */
#ifndef LS_DISTRIBUTE_REMOTE_PROTOCOL_H
#define LS_DISTRIBUTE_REMOTE_PROTOCOL_H

#include "comm/connection/rpc.h"
#include "distribute/placement/device_set.h"

typedef enum ls_command {
    LS_COMMAND_OPEN,  /* a random word comes back, which names the session */
    LS_COMMAND_BEGIN, /* the first task's session, and as JSON the tasks' names, their devices, the
                         copies and the all-reduce; any accelerator's description comes back */
    LS_COMMAND_PLAN,  /* a program's number, and the program as JSON */
    LS_COMMAND_DROP,  /* a program's number */
    LS_COMMAND_PUSH,  /* a part, a first row, a count of rows, their counted values, and the
                         variable's name */
    LS_COMMAND_PULL,  /* the same without the values, which come back */
    /* A program's number, the part of a step and a count of batches. For each: its step, its count
     * of rows, any learning rate, and this task's rows of each input. Its rows of each output come
     * back. */
    LS_COMMAND_RUN,
    LS_COMMAND_READ, /* a program's number and a stored tensor's; the values come back */
    LS_COMMAND_WRITE /* the same, and the values */
} ls_command;

enum {
    LS_MOST_PROGRAMS = 4096,
    LS_USUAL_COMMAND = 8 << 20, /* bytes, unless one batch or one row needs more */
    LS_LONGEST_COMMAND = 1 << 30
};

/* All is borrowed. */
typedef struct ls_device_host {
    const ls_cluster *cluster;
    ls_endpoint *endpoint;
    size_t threads;
    const ls_plugin_choice *plugin;
} ls_device_host;

/* Obeys one client until it leaves or a command fails, as `why` says. Closes the connection. */
void ls_serve_client(const ls_device_host *host, ls_connection *conn, ls_error *why);

/* The client's side: the placement's remote devices. All their programs must share one set of
 * weights, and be destroyed before the set is closed. The first failure is final. */
ls_status ls_remote_open(const ls_placement *placement, ls_endpoint *endpoint, ls_arena *arena,
                         ls_device_set *out, ls_error *err);

#endif
