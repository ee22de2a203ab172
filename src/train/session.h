/* Everything that a training step needs: the rows, the model, its weights and the loop. */
#ifndef LS_TRAIN_SESSION_H
#define LS_TRAIN_SESSION_H

#include "distribute/runtime/async_loop.h"
#include "distribute/runtime/local_data.h"
#include "distribute/runtime/loop.h"
#include "model/network.h"
#include "store/safetensors.h"
#include "train/training_rows.h"

/* All is borrowed, and only the settings, the options, the cluster context and the data are needed.
 */
typedef struct ls_session_request {
    const ls_settings *settings;
    json_t *imposed;       /* on them */
    const ls_job *options; /* both, with no data or checkpoint */
    const char *directory; /* of the run */
    ls_cluster_context *cluster_ctx;
    const ls_data *data, *validation;
    const ls_tensor_file *checkpoint; /* to start from, in place of initial weights */
    ls_custom_model custom;
    bool has_host_call;
    uint64_t first_step;              /* that of the model which this run continued */
    const ls_tensor_file *warm_model; /* to take initial weights from */
    ls_kept_rows *kept; /* from the run before a refit, or for the refit; may be NULL */
    bool is_refit;      /* with servers, the chief then takes every step */
} ls_session_request;

/* Starts as {0}, and may not move. */
typedef struct ls_session {
    ls_spec spec;
    ls_local_data data; /* kept only for an input_fn */
    ls_training_rows rows;
    ls_exec_context exec, scoring_exec;
    ls_step_times profile;
    ls_network network;
    ls_weights *weights;
    ls_loop *loop;
    ls_cluster_context *cluster_ctx;
    ls_async_loop *shared; /* with servers */
    uint64_t first_step;
    json_t *warm_start;  /* its report, or NULL */
    double read_seconds; /* to read and encode the rows */
} ls_session;

/* Release the session after a failure too. */
ls_status ls_session_open(const ls_session_request *request, ls_session *session, ls_error *err);
void ls_session_release(ls_session *session);

/* On a chief with servers, lets the other workers start. `run`, which is taken over, describes it
 * as a checkpoint would; or is JSON's null if they can fit the rows by themselves. */
ls_status ls_session_send_config(const ls_session *session, json_t *run, bool has_host_call,
                                 ls_error *err);

/* As ls_loop_run. With servers, any worker may take each step, and those before the horizon go on
 * after it returns. */
ls_status ls_session_run(const ls_session *session, ls_step_range range, ls_drain *drain,
                         void *context, ls_error *err);

/* Of a session whose steps before this one have been drained: whether no later one has begun, and
 * whether the input has ended. */
bool ls_session_is_still(const ls_session *session, uint64_t step);
bool ls_session_is_exhausted(const ls_session *session, uint64_t step);

#endif
