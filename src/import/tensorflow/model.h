/* A canned estimator's checkpoint and graph, with its tensors sorted into variables, optimizer
 * state and settings. docs/reference/tensorflow.md says what is taken from where. */
#ifndef LS_IMPORT_TENSORFLOW_MODEL_H
#define LS_IMPORT_TENSORFLOW_MODEL_H

#include "backend/weights.h"
#include "import/tensorflow/bundle.h"
#include "import/tensorflow/graph_def.h"
#include "job/job.h"

/* What trained the DNN, or the linear model. */
typedef struct ls_tf_optimizer {
    const char *name; /* in v2 with any suffix, as in Adam_1; NULL if it left no trace */
    json_t *slots;    /* a set of our names for them */
    json_t *settings; /* those that it had, by our plain names */
    bool misfit;      /* its state would give other weights under the job's FTRL */
    bool keeps_state; /* the job goes on with the same rule */
    bool has_variables;
} ls_tf_optimizer;

/* Starts as {0}. Release it after a failure too. */
typedef struct ls_tf_model {
    ls_bundle bundle;
    ls_graph_def graph;  /* its path is NULL if there is none */
    ls_path directory;   /* the model's, or the SavedModel's */
    json_t *other_files; /* the paths of the vocabulary files that were read for its graph */
    bool serves;         /* it is a SavedModel */
    bool described;      /* the graph shows its layers, so the job has been checked against it */
    bool v2;
    uint64_t step;
    json_t
        *variables;  /* by name, then by slot ("" is the value): numbers of the bundle's tensors */
    json_t *scalars; /* v2's, by optimizer and then by name */
    ls_tf_optimizer optimizers[2]; /* by ls_tf_is_linear */
    json_t *imposed;               /* on the user's settings; NULL once memory has run out */
    json_t *notes;                 /* for the user; likewise */
} ls_tf_model;

ls_status ls_tf_model_open(const char *path, ls_tf_model *model, ls_error *err);
void ls_tf_model_release(ls_tf_model *model);

void ls_tf_note(ls_tf_model *model, const char *format, ...) LS_PRINTF(2, 3);

/* What it has imposed, or else what the user stated; or NULL. */
static inline json_t *ls_tf_setting(const ls_tf_model *model, const ls_job *job, const char *name)
{
    json_t *imposed = json_object_get(model->imposed, name);
    return imposed ? imposed : json_object_get(job->stated, name);
}

/* Takes the value over. */
static inline void ls_tf_impose(ls_tf_model *model, const char *name, json_t *value)
{
    model->imposed = ls_json_put(model->imposed, name, value);
}

/* A variable's value, or NULL. */
const ls_bundle_tensor *ls_tf_value(const ls_tf_model *model, const char *name);

/* Whether its optimizer keeps state for other variables and not for this one, which it then never
 * trained. */
bool ls_tf_lacks_state(const ls_tf_model *model, const char *name);

/* The variable in the graph, or its first shard; NULL if it is not there. */
const ls_tf_node *ls_tf_variable_node(const ls_tf_model *model, const char *name);

/* The op by which the graph trains the bias of the DNN or of the linear model, or NULL. */
const ls_tf_node *ls_tf_update_of(const ls_tf_model *model, bool linear);

/* TensorFlow puts _ for each odd character of a column's name. "" when out of memory. */
const char *ls_tf_plain_name(ls_arena *arena, ls_text name);

static inline bool ls_tf_is_linear(const char *variable)
{
    return strncmp(variable, "linear/", strlen("linear/")) == 0;
}

/* Finds the optimizers that trained the job's towers, and their stored settings. */
ls_status ls_tf_choose_optimizers(ls_tf_model *model, const ls_job *job, ls_error *err);

/* Checks that the graph and the checkpoint have the same variables, and only then makes weights.
 * The caller destroys them, after a failure too. */
ls_status ls_tf_read_weights(ls_tf_model *model, const ls_graph *graph, ls_weights **out,
                             ls_error *err);

/* Finds the rates that were not stored. */
ls_status ls_tf_recover_rates(ls_tf_model *model, const ls_weights *weights, const ls_job *job,
                              ls_error *err);

/* Puts the optimizers' state into our form, for a job that has all those settings. */
ls_status ls_tf_convert_state(ls_tf_model *model, const ls_weights *weights, const ls_job *job,
                              ls_error *err);

#endif
