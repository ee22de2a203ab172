/* A communicator: synchronous tasks, numbered by rank, and their collectives. All must make the
 * same calls in the same order, each from one thread at a time. After a failure, which names the
 * peer, every call fails alike. */
#ifndef LS_COMM_COLLECTIVE_COMMUNICATOR_H
#define LS_COMM_COLLECTIVE_COMMUNICATOR_H

#include <stdint.h>

#include "comm/connection/connection.h"

typedef struct ls_comm ls_comm;

/* Joins the others. Only members[0] needs an address. A single rank needs no endpoint. An endpoint
 * may serve one communicator after another, with other members, however the last one ended. */
ls_status ls_comm_join(ls_endpoint *endpoint, const ls_member *members, size_t count, size_t rank,
                       ls_comm **out, ls_error *err);

/* As ls_comm_join, for one occasion, which the canceller may call off. A service name of its own
 * keeps out those who came for an earlier one. */
ls_status ls_comm_join_for(ls_endpoint *endpoint, const char *service, ls_canceller canceller,
                           const ls_member *members, size_t count, size_t rank, ls_comm **out,
                           ls_error *err);

/* A communicator within this process, with a handle for each of `count` threads. It has no
 * heartbeats, so any wait longer than the timeout fails. */
ls_status ls_comm_create_local(size_t count, double timeout, ls_comm **out, ls_error *err);

/* `why`, unless NULL, becomes the others' error, with this task's name before it. Without one, it
 * waits until the others have finished the calls that this task made. */
void ls_comm_leave(ls_comm *comm, const ls_error *why);

/* Fails if any call has, or if there is news of a failure. */
ls_status ls_comm_check(ls_comm *comm, ls_error *err);

size_t ls_comm_rank(const ls_comm *comm);
size_t ls_comm_size(const ls_comm *comm);
const char *ls_comm_name(const ls_comm *comm, size_t rank);
uint64_t ls_comm_bytes_sent(const ls_comm *comm);

/* The name of a rank that has joined, and the address by which this task can dial it. */
const ls_member *ls_comm_member(const ls_comm *comm, size_t rank);

ls_status ls_comm_barrier(ls_comm *comm, ls_error *err);

/* Everyone knows the size. */
ls_status ls_comm_broadcast(ls_comm *comm, size_t root, void *bytes, size_t size, ls_error *err);

/* The others' buffers become the root's, which may hold up to `most` bytes. */
ls_status ls_comm_broadcast_buffer(ls_comm *comm, size_t root, size_t most, ls_buffer *buffer,
                                   ls_error *err);

/* Each gives messages[rank], of any size up to `most`, and gets the others'. Nothing is allocated
 * if the buffers have the capacity. */
ls_status ls_comm_all_gather(ls_comm *comm, size_t most, ls_buffer *messages, ls_error *err);

/* Each sends outgoing[r] to rank r, whose incoming[rank] it becomes. Its own place in both is left
 * alone. */
ls_status ls_comm_all_to_all(ls_comm *comm, size_t most, ls_buffer *outgoing, ls_buffer *incoming,
                             ls_error *err);

#endif
