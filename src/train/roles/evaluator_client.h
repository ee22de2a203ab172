/* The chief's side of the link to an evaluator task. A thread of its own sends checkpoints, so
 * training never waits for one.
 *
 * The evaluator sends JSON whenever it is free: null at first, and then the metrics of the last
 * checkpoint. The chief answers with a checkpoint's step and size, and its bytes in further
 * messages; or with an empty message when there will be no more. */
#ifndef LS_TRAIN_ROLES_EVALUATOR_CLIENT_H
#define LS_TRAIN_ROLES_EVALUATOR_CLIENT_H

#include "base/json.h"
#include "comm/connection/connection.h"

enum { LS_RELAY_CHUNK = 1 << 20 };

typedef struct ls_relay ls_relay;

/* Is called on the relay's thread with each checkpoint that was scored, which may by then have lost
 * its name. A failure becomes a warning. */
typedef ls_status ls_scored_hook(void *context, int descriptor, uint64_t step, json_t *metrics,
                                 ls_error *err);

ls_status ls_relay_start(ls_node *node, ls_scored_hook *hook, void *context, ls_relay **out,
                         ls_error *err);

/* The rest accept NULL. A `why` that holds a failure becomes the evaluator's error. */
void ls_relay_stop(ls_relay *relay, const ls_error *why);

/* A checkpoint that is still waiting makes way for this one, unless it is `essential`. */
void ls_relay_offer(ls_relay *relay, const char *directory, uint64_t step, bool essential);

/* What has come since the last call, or NULL: a list of [step, metrics] and of warnings. */
json_t *ls_relay_take_news(ls_relay *relay);

typedef enum ls_relay_state {
    LS_RELAY_ALONE, /* no evaluator has come */
    LS_RELAY_BUSY,
    LS_RELAY_DONE, /* everything on offer is scored */
    LS_RELAY_LOST
} ls_relay_state;

ls_relay_state ls_relay_state_of(ls_relay *relay);

#endif
