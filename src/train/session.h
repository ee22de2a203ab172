/* A train state, bound to a cluster: its threads and devices, its loop, and its ties to the other
 * workers. A run knows of the cluster only through these verbs. */
#ifndef LS_TRAIN_SESSION_H
#define LS_TRAIN_SESSION_H

#include "distribute/runtime/loop.h"
#include "train/state.h"

/* Starts with only its cluster context, which is borrowed. It may not move while it is bound. */
typedef struct ls_session {
    ls_cluster_context *cluster_ctx;
    ls_train_state *state;
    const struct ls_session_verbs *verbs;
    ls_exec_context exec, scoring_exec;
    ls_infeed infeed; /* for an input_fn */
    ls_step_times profile;
    ls_loop *loop;
    ls_async_loop *async;  /* where workers share the steps out */
    ls_loop_times earlier; /* of the loops that it was bound to before */
} ls_session;

/* It reads no rows, and leaves the weights as they are, so a state may be bound again between two
 * loops. With servers, only the chief takes steps if it works `alone`. Unbind after a failure too.
 */
ls_status ls_session_bind(ls_session *session, ls_train_state *state, bool alone, ls_error *err);
void ls_session_unbind(ls_session *session);

ls_loop_times ls_session_times(const ls_session *session);

/* Lets in any workers that wait for the chief. `run`, which is taken over, describes it as a
 * checkpoint would; or is JSON's null if they can fit the rows by themselves. */
ls_status ls_session_admit_workers(const ls_session *session, json_t *run, ls_error *err);

/* As ls_loop_run. The drain gets each step in order, whoever took it. */
ls_status ls_session_run(const ls_session *session, ls_step_range range, ls_drain *drain,
                         void *context, ls_error *err);

/* Where things stand, once the steps before `step` have been drained. */
typedef struct ls_standing {
    bool at_rest;   /* no later one has begun */
    bool exhausted; /* the input has ended */
} ls_standing;

ls_standing ls_session_standing(const ls_session *session, uint64_t step);

/* Lets no more steps begin before the next run, and gives the one at which all will be at rest. */
uint64_t ls_session_pause(const ls_session *session, uint64_t step);

typedef struct ls_requests {
    bool stop, save, finish;
    bool regroup;        /* a worker is to join or leave an elastic job */
    const char *stopper; /* the first task that asked to stop, or NULL */
    uint64_t loop_steps; /* the most in the next loop */
} ls_requests;

/* Collective. Any task's request counts, and the chief's length of the loop. */
ls_status ls_session_agree(const ls_session *session, ls_requests *requests, ls_error *err);

/* A list of what the user should hear of, since the last call; or NULL. */
json_t *ls_session_take_warnings(const ls_session *session);

/* Adds any `worker_steps` to a report, as ls_json_put does, and then cuts `steps` to this worker's.
 */
json_t *ls_session_add_worker_steps(const ls_session *session, json_t *report, uint64_t *steps);

static inline bool ls_session_is_chief(const ls_session *session)
{
    return session->cluster_ctx->placement->worker == 0;
}

/* These three are collective. The last two give every worker the chief's. */
static inline ls_status ls_session_barrier(const ls_session *session, ls_error *err)
{
    return session->cluster_ctx->comm ? ls_comm_barrier(session->cluster_ctx->comm, err) : LS_OK;
}

static inline ls_status ls_session_share(const ls_session *session, json_t **tree, ls_error *err)
{
    return ls_comm_broadcast_json(session->cluster_ctx->comm, tree, err);
}

static inline ls_status ls_session_share_file(const ls_session *session, ls_tensor_file **file,
                                              ls_error *err)
{
    return ls_tensor_file_share(session->cluster_ctx->comm, file, err);
}

static inline ls_status ls_session_fetch_weights(const ls_session *session, ls_error *err)
{
    return ls_exec_context_fetch_all(&session->exec, session->state->weights, err);
}

static inline uint64_t ls_session_bytes_sent(const ls_session *session)
{
    return ls_cluster_context_bytes_sent(session->cluster_ctx);
}

#endif
