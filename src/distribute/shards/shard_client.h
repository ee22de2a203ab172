/* The keeper whose variables are sliced over tasks: over parameter servers, or over the workers of
 * a team, this one among them. */
#ifndef LS_DISTRIBUTE_SHARDS_SHARD_CLIENT_H
#define LS_DISTRIBUTE_SHARDS_SHARD_CLIENT_H

#include "backend/param_store.h"
#include "distribute/placement/placement.h"

typedef struct ls_holders ls_holders;

/* Both borrow their arguments. Close the holders after a failure too. The chief of a job with
 * servers gives it a new number, and the others use that. */
ls_status ls_holders_open_servers(const ls_placement *placement, ls_node *node, uint64_t job,
                                  ls_holders **out, ls_error *err);
ls_status ls_holders_open_team(const ls_placement *placement, ls_node *node, ls_team *team,
                               ls_holders **out, ls_error *err);

/* After this, every call fails. With no `why`, a chief ends the servers, which then stay for the
 * other workers if they `linger`; and a worker of a team serves until the others have left too. */
void ls_holders_leave(ls_holders *holders, const ls_error *why, bool linger);

/* Frees the memory of this worker's slices. */
void ls_holders_destroy(ls_holders *holders);

/* These accept NULL. */
ls_keeper *ls_holders_keeper(ls_holders *holders);
uint64_t ls_holders_bytes_sent(const ls_holders *holders); /* to servers */

/* The name of a server that has been asked to stop, or NULL. */
const char *ls_holders_stopper(const ls_holders *holders);

/* Fails if a call has, or a holder is gone. */
ls_status ls_holders_check(ls_holders *holders, ls_error *err);

/* Between two models, with no step under way. A team frees the first one's tables, and servers stop
 * telling steps apart, as the chief takes them alone from here. It accepts NULL. */
ls_status ls_holders_start_over(ls_holders *holders, ls_error *err);

/* On the chief: lets the other workers find the variables that have been added. */
ls_status ls_holders_publish(ls_holders *holders, ls_error *err);

/* Says that the next writes are those of a step that another worker might take too. */
void ls_holders_begin_step(ls_holders *holders, uint64_t step);
void ls_holders_end_step(ls_holders *holders);

/* The same for every batch from now on, by its own step. */
void ls_holders_count_batches(ls_holders *holders);

#endif
