/* What a training step needs and a change of cluster leaves alone: the job, the rows, the model and
 * its weights. */
#ifndef LS_TRAIN_STATE_H
#define LS_TRAIN_STATE_H

#include "model/network.h"
#include "store/safetensors.h"
#include "train/training_rows.h"

/* All is borrowed. Only the settings, the options, the cluster context and the data are needed. */
typedef struct ls_state_request {
    const ls_settings *settings;
    json_t *imposed;       /* on them */
    const ls_job *options; /* both, with no data or checkpoint */
    const char *directory; /* of the run */
    ls_cluster_context *cluster_ctx;
    const ls_data *data, *validation;
    const ls_tensor_file *checkpoint; /* to start from, in place of initial weights */
    ls_custom_model custom;
    bool has_host_call;
    bool without_weights;             /* they will come from a run that is under way */
    uint64_t first_step;              /* that of the model which this run continued */
    const ls_tensor_file *warm_model; /* to take initial weights from */
    ls_kept_rows *kept; /* from the run before a refit, or for the refit; may be NULL */
} ls_state_request;

/* Starts as {0}, and may not move. */
typedef struct ls_train_state {
    ls_spec spec;
    ls_local_data data; /* kept only for an input_fn */
    ls_training_rows rows;
    ls_network network;
    ls_weights *weights;
    bool has_host_call;
    bool awaits_weights; /* its rows are not ready without them */
    uint64_t first_step;
    json_t *warm_start;    /* its report, or NULL */
    ls_error why_no_graph; /* LS_OK, unless a custom model's files will hold none */
    double read_seconds;   /* to read and encode the rows */
} ls_train_state;

/* Collective. It keeps nothing of the cluster, but for the store of any sharded weights. Release
 * the state after a failure too. */
ls_status ls_train_state_open(const ls_state_request *request, ls_train_state *state,
                              ls_error *err);
void ls_train_state_release(ls_train_state *state);

/* Rewords a conflict, for a worker that opened the chief's run as if to resume it. */
void ls_explain_other_run(ls_error *err);

/* Replaces any weights by zeros, in the cluster's store if it has one. */
ls_status ls_train_state_new_weights(ls_train_state *state, const ls_cluster_context *cluster_ctx,
                                     ls_error *err);

/* For a state that was opened without weights, once they have their values. */
ls_status ls_train_state_take_weights(ls_train_state *state, ls_error *err);

/* Gives the weights the label means of the run's own rows: of all of them, or else the
 * `held_table`s. The weights must then be settled. */
ls_status ls_put_label_means(const ls_train_state *state, bool held, ls_error *err);

#endif
