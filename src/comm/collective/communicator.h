/* Tasks that work in step, and their collectives. All must make the same calls in the same order,
 * each from one thread at a time. After a failure, which names the peer, every call fails alike. */
#ifndef LS_COMM_COLLECTIVE_COMMUNICATOR_H
#define LS_COMM_COLLECTIVE_COMMUNICATOR_H

#include <stdint.h>

#include "comm/connection/connection.h"

typedef struct ls_team ls_team;

/* Meets the others over UCX. Only members[0] needs an address. A team of one needs no node. */
ls_status ls_team_join(ls_node *node, const ls_member *members, size_t count, size_t rank,
                       ls_team **out, ls_error *err);

/* The same for a client, and only while its link lasts. A purpose of its own keeps out those who
 * came for an earlier client. */
ls_status ls_team_join_for(ls_node *node, const char *purpose, ls_link *client,
                           const ls_member *members, size_t count, size_t rank, ls_team **out,
                           ls_error *err);

/* A team within this process, with a handle for each of `count` threads. It has no heartbeats, so
 * any wait longer than the timeout fails. */
ls_status ls_team_create_local(size_t count, double timeout, ls_team **out, ls_error *err);

/* `why`, unless NULL, becomes the others' error, with this task's name before it. Without one, it
 * waits until the others have finished the calls that this task made. */
void ls_team_leave(ls_team *team, const ls_error *why);

size_t ls_team_rank(const ls_team *team);
size_t ls_team_size(const ls_team *team);
const char *ls_team_name(const ls_team *team, size_t rank);
uint64_t ls_team_bytes_sent(const ls_team *team);

/* Ranks with equal numbers share a host, which two-level sums use. By default those with one
 * address do, and all of a local team. Every rank must give the same numbers. */
void ls_team_set_hosts(ls_team *team, const size_t *hosts);

ls_status ls_team_barrier(ls_team *team, ls_error *err);

/* Everyone knows the size. */
ls_status ls_team_broadcast(ls_team *team, size_t root, void *bytes, size_t size, ls_error *err);

/* The others' buffers become the root's, which may hold up to `most` bytes. */
ls_status ls_team_broadcast_buffer(ls_team *team, size_t root, size_t most, ls_buffer *buffer,
                                   ls_error *err);

/* Each gives parts[rank], of any size up to `most`, and gets the others'. Nothing is allocated if
 * the buffers have the capacity. */
ls_status ls_team_all_gather(ls_team *team, size_t most, ls_buffer *parts, ls_error *err);

/* Each sends outgoing[r] to rank r, whose incoming[rank] it becomes. Its own place in both is left
 * alone. */
ls_status ls_team_all_to_all(ls_team *team, size_t most, ls_buffer *outgoing, ls_buffer *incoming,
                             ls_error *err);

#endif
