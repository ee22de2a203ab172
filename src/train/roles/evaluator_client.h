/* The chief's side of the connection to an evaluator task. A thread of its own sends checkpoints,
 * so training never waits for one. */
#ifndef LS_TRAIN_ROLES_EVALUATOR_CLIENT_H
#define LS_TRAIN_ROLES_EVALUATOR_CLIENT_H

#include "base/json.h"
#include "comm/connection/rpc.h"

/* The evaluator's requests. A reply with no results says that no more checkpoints will come. */
typedef enum ls_evaluator_request {
    LS_EVALUATOR_NEXT, /* the last checkpoint's metrics, or null → the next one's step and size */
    LS_EVALUATOR_READ  /* → its next chunk of bytes */
} ls_evaluator_request;

enum { LS_EVALUATOR_CHUNK = 1 << 20 };

typedef struct ls_evaluator_client ls_evaluator_client;

/* Is called on the client's thread with each checkpoint that was scored, which may by then have
 * lost its name. A failure becomes a warning. */
typedef ls_status ls_scored_hook(void *context, int descriptor, uint64_t step, json_t *metrics,
                                 ls_error *err);

ls_status ls_evaluator_client_start(ls_endpoint *endpoint, ls_scored_hook *hook, void *context,
                                    ls_evaluator_client **out, ls_error *err);

/* The rest accept NULL. A `why` that holds a failure becomes the evaluator's error. */
void ls_evaluator_client_stop(ls_evaluator_client *client, const ls_error *why);

/* A checkpoint that is still waiting makes way for this one, unless it is `essential`. */
void ls_evaluator_client_offer(ls_evaluator_client *client, const char *directory, uint64_t step,
                               bool essential);

/* What has come since the last call, or NULL: a list of [step, metrics] and of warnings. */
json_t *ls_evaluator_client_take_news(ls_evaluator_client *client);

typedef enum ls_evaluator_client_state {
    LS_EVALUATOR_ABSENT, /* no evaluator has come */
    LS_EVALUATOR_BUSY,
    LS_EVALUATOR_DONE, /* everything on offer is scored */
    LS_EVALUATOR_LOST
} ls_evaluator_client_state;

ls_evaluator_client_state ls_evaluator_client_state_of(ls_evaluator_client *client);

#endif
