/* Encrypted streams of messages between two tasks. A background thread keeps each alive, so a
 * wait fails when the peer is dead or has been silent for the timeout, and not when it is busy. */
#ifndef LS_COMM_CONNECTION_CONNECTION_H
#define LS_COMM_CONNECTION_CONNECTION_H

#include "base/wire.h"
#include "cluster/cluster.h"

/* A service's name pairs a dial with an accept. */
#define LS_COMM_SERVICE "worker group"
#define LS_EVALUATOR_SERVICE "evaluate"
#define LS_ROSTER_SERVICE "roster" /* from a worker to the chief of an elastic job */
#define LS_KEYS_SERVICE "keys"
#define LS_DEVICE_SERVICE "device"
#define LS_OWN_DEVICE_SERVICE "own device" /* from a client to its own task */
#define LS_SESSION_PREFIX "session "       /* of the communicator that serves one client */
#define LS_WORK_SERVICE "work"             /* from a worker to a chief with parameter servers */
#define LS_CHIEF_SERVICE "lead"            /* from that chief to a server */
#define LS_SHARDS_SERVICE "shards" /* to an owner of slices; on a server, with the job's number */

/* For a service's name, to keep out those who came for an earlier one. It is new, but no secret. */
uint64_t ls_service_nonce(void);

/* This task on the network. Its calls, and calls on different connections, may come from any
 * thread. */
typedef struct ls_endpoint ls_endpoint;
typedef struct ls_connection ls_connection;

/* Calls a wait off by failing. Starts as {0}, which never does. */
typedef struct ls_canceller {
    ls_status (*check)(void *context, ls_error *err);
    void *context;
} ls_canceller;

static inline ls_status ls_canceller_check(ls_canceller canceller, ls_error *err)
{
    return canceller.check ? canceller.check(canceller.context, err) : LS_OK;
}

/* Calls it off when the connection ends. */
ls_canceller ls_connection_canceller(ls_connection *conn);

/* Listens on the task's own address. One without an address takes a free port on the interface that
 * leads to `coordinator`. Where the name leads to loopback only on this machine, as Debian makes a
 * host's own name do, it listens on every interface. */
ls_status ls_endpoint_open(const ls_member *self, const ls_member *coordinator, double timeout,
                           ls_endpoint **out, ls_error *err);
void ls_endpoint_close(ls_endpoint *endpoint); /* after its connections and communicators */

unsigned ls_endpoint_port(const ls_endpoint *endpoint);

/* Once an endpoint has a role, such as "is a client", it uses those words to refuse every service
 * that it does not offer. It can offer four at a time. */
void ls_endpoint_offer(ls_endpoint *endpoint, const char *service);
void ls_endpoint_withdraw(ls_endpoint *endpoint, const char *service);
void ls_endpoint_set_role(ls_endpoint *endpoint, const char *role);

/* Dialling tries again until the timeout, and gives LS_IO_ERROR only if nothing answered. It
 * returns before the peer accepts; a connection that is refused, or not accepted within the
 * timeout, ends. The peer must have the member's name, unless that is NULL. Accepting waits up to
 * `seconds`, and gives NULL if nobody came. It fails only for a task of another release, and may
 * then be called again. */
ls_status ls_endpoint_dial(ls_endpoint *endpoint, const ls_member *peer, const char *service,
                           ls_connection **out, ls_error *err);
ls_status ls_endpoint_accept(ls_endpoint *endpoint, const char *service, double seconds,
                             ls_connection **out, ls_error *err);

/* Ends a message about a peer that never came with who was turned away, if anyone was. */
void ls_endpoint_mention_refusals(ls_endpoint *endpoint, ls_error *err);

/* What was sent still arrives. `why`, unless NULL, becomes the peer's error. */
void ls_connection_close(ls_connection *conn, const ls_error *why);

/* The same with a bounded wait, but the connection must still be closed. Another thread may be
 * using it, whose calls then fail. */
void ls_connection_hang_up(ls_connection *conn, const ls_error *why, double seconds);

const char *ls_connection_peer(const ls_connection *conn); /* its name */

/* Waits while the peer has 4 MiB that it has not received yet. */
ls_status ls_connection_send(ls_connection *conn, const void *bytes, size_t size, ls_error *err);

/* Replaces the buffer's contents by the next message. One longer than `most` is an error. */
ls_status ls_connection_receive(ls_connection *conn, size_t most, ls_buffer *message,
                                ls_error *err);

/* Whether, within `seconds`, a message or the connection's end came, so that receiving would not
 * idle. */
bool ls_connection_poll(ls_connection *conn, double seconds);

/* Fails, with the reason, if the connection has ended. NULL never does. */
ls_status ls_connection_check(ls_connection *conn, ls_error *err);

/* Whether the endpoint holds another live connection for the same service. */
bool ls_connection_has_rival(const ls_connection *conn);

#endif
