/* The parameter store whose variables are sliced over tasks: over parameter servers, or over
 * synchronous workers, this one among them. */
#ifndef LS_DISTRIBUTE_SHARDS_SHARD_CLIENT_H
#define LS_DISTRIBUTE_SHARDS_SHARD_CLIENT_H

#include "backend/param_store.h"
#include "distribute/placement/placement.h"

typedef struct ls_shard_client ls_shard_client;

/* Both borrow their arguments. Close the client after a failure too. The chief of a job with
 * servers gives it a new number, and the others use that. */
ls_status ls_shard_client_open_servers(const ls_placement *placement, ls_endpoint *endpoint,
                                       uint64_t job, ls_shard_client **out, ls_error *err);
ls_status ls_shard_client_open_peers(const ls_placement *placement, ls_endpoint *endpoint,
                                     ls_comm *comm, ls_shard_client **out, ls_error *err);

/* After this, every call fails. With no `why`, a chief ends the servers, which then stay for the
 * other workers if they `linger`; and a synchronous worker serves until the others have left too.
 */
void ls_shard_client_leave(ls_shard_client *client, const ls_error *why, bool linger);

/* Frees the memory of this worker's slices. */
void ls_shard_client_destroy(ls_shard_client *client);

/* These accept NULL. */
ls_param_store *ls_shard_client_store(ls_shard_client *client);
uint64_t ls_shard_client_bytes_sent(const ls_shard_client *client); /* to servers */

/* The name of a server that has been asked to stop, or NULL. */
const char *ls_shard_client_stopper(const ls_shard_client *client);

/* Fails if a call has, or an owner is gone. */
ls_status ls_shard_client_check(ls_shard_client *client, ls_error *err);

/* Between two models, with no step under way. Synchronous workers free the first one's tables, and
 * servers stop telling steps apart, as the chief takes them alone from here. It accepts NULL. */
ls_status ls_shard_client_start_over(ls_shard_client *client, ls_error *err);

/* On the chief: lets the other workers find the variables that have been added. */
ls_status ls_shard_client_publish(ls_shard_client *client, ls_error *err);

/* Says that the next writes are those of a step that another worker might take too. */
void ls_shard_client_begin_step(ls_shard_client *client, uint64_t step);
void ls_shard_client_end_step(ls_shard_client *client);

/* The same for every batch from now on, by its own step. */
void ls_shard_client_count_batches(ls_shard_client *client);

#endif
