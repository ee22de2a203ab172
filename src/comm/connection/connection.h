/* Authenticated streams of messages between two tasks. A background thread keeps each alive, so a
 * wait fails when the peer is dead or has been silent for the timeout, and not when it is busy. */
#ifndef LS_COMM_CONNECTION_CONNECTION_H
#define LS_COMM_CONNECTION_CONNECTION_H

#include "base/wire.h"
#include "cluster/cluster.h"

#include "comm/connection/service.h"

/* This task on the network. Its calls, and calls on different links, may come from any thread. */
typedef struct ls_node ls_node;
typedef struct ls_link ls_link;

/* Listens on the task's own address. One without an address takes a free port on the interface that
 * leads to `coordinator`. The token comes from LOCKSTEP_JOB_TOKEN. */
ls_status ls_node_open(const ls_member *self, const ls_member *coordinator, double timeout,
                       ls_node **out, ls_error *err);
void ls_node_close(ls_node *node); /* after its links and teams */

unsigned ls_node_port(const ls_node *node);

/* Once a node has declared what it does, such as "is a client", it uses those words to refuse every
 * purpose that it does not offer. It can offer four at a time. */
void ls_node_offer(ls_node *node, const char *purpose);
void ls_node_withdraw(ls_node *node, const char *purpose);
void ls_node_declare(ls_node *node, const char *occupation);

/* Dialling tries again until the timeout, and gives LS_IO_ERROR only if nothing answered. It
 * returns before the peer accepts; a link that is refused, or not accepted within the timeout,
 * ends. The peer must have the member's name, unless that is NULL. Accepting waits up to `seconds`,
 * and gives NULL if nobody came. It fails only for a task of another release, and may then be
 * called again. */
ls_status ls_node_dial(ls_node *node, const ls_member *peer, const char *purpose, ls_link **out,
                       ls_error *err);
ls_status ls_node_accept(ls_node *node, const char *purpose, double seconds, ls_link **out,
                         ls_error *err);

/* Dials, sends `message`, and replaces it by the peer's first, of up to `most` bytes. It dials
 * again if it reached a node that was closing, as the peer's from its last job may be. Close the
 * link after a failure too. */
ls_status ls_node_call(ls_node *node, const ls_member *peer, const char *purpose, size_t most,
                       ls_buffer *message, ls_link **out, ls_error *err);

/* Ends a message about a peer that never came with who was turned away, if anyone was. */
void ls_node_mention_strangers(ls_node *node, ls_error *err);

/* What was sent still arrives. `why`, unless NULL, becomes the peer's error. */
void ls_link_close(ls_link *link, const ls_error *why);

/* The same with a bounded wait, but the link must still be closed. Another thread may be using it,
 * whose calls then fail. */
void ls_link_hang_up(ls_link *link, const ls_error *why, double seconds);

const char *ls_link_peer(const ls_link *link); /* its name */

/* Waits while the peer has 4 MiB that it has not received yet. */
ls_status ls_link_send(ls_link *link, const void *bytes, size_t size, ls_error *err);

static inline ls_status ls_link_send_written(ls_link *link, const ls_writer *message, ls_error *err)
{
    return message->failed ? ls_fail_memory(err)
                           : ls_link_send(link, message->bytes.data, message->bytes.size, err);
}

/* Replaces the buffer's contents by the next message. One longer than `most` is an error. */
ls_status ls_link_receive(ls_link *link, size_t most, ls_buffer *message, ls_error *err);

/* Whether, within `seconds`, a message or the link's end came, so that receiving would not idle. */
bool ls_link_poll(ls_link *link, double seconds);

/* Waits until something comes on links[wanted], or fails as soon as any of these links ends. All
 * must be of one node. */
ls_status ls_links_await(ls_link *const *links, size_t count, size_t wanted, ls_error *err);

/* Fails, with the reason, if the link has ended. NULL never does. */
ls_status ls_link_check(ls_link *link, ls_error *err);

/* Whether the node holds another live link of the same purpose. */
bool ls_link_has_rival(const ls_link *link);

#endif
