#ifndef LS_SCORE_MODEL_H
#define LS_SCORE_MODEL_H

#include <pthread.h>

#include "lockstep/model.h"
#include "score/score.h"
#include "store/safetensors.h"

/* The other tasks that take part in a model's calls. The calls take turns, and after the first
 * failure this task leaves the cluster. */
typedef struct ls_scoring_context {
    ls_cluster_context cluster_ctx;
    pthread_mutex_t turn;
    ls_error failure;
    pid_t process; /* a forked child has none of its threads, and must leave its sockets alone */
} ls_scoring_context;

struct ls_model {
    ls_spec spec;
    ls_placement placement;
    json_t *description;
    ls_graph *graph; /* holds the variables' names and shapes */
    ls_weights *weights;
    ls_param_store *file_tables; /* NULL unless its tables stay in the file */
    ls_plan_cache *plans;        /* NULL unless it runs alone, on CPUs, from memory */
    ls_scoring_context *scoring; /* NULL if it works alone */
    char *source;                /* the real path of its file, or NULL */
    ls_access access;            /* as that file itself allowed */
    bool is_view; /* it owns only its spec, description and plans, and borrows the rest */
    ls_weights tower_weights; /* of a view of one tower: a list of some of the other's buffers */
};

static inline uint64_t ls_model_step(const ls_model *model)
{
    return (uint64_t)json_integer_value(json_object_get(model->description, "step"));
}

/* Who may read what is made from the model and written to `destination`. */
ls_access ls_model_access(const ls_model *model, const char *destination);

/* Refuses a custom model that has neither its function nor a stored graph. */
ls_status ls_model_require_model_fn(const ls_model *model, ls_error *err);

/* Refuses a model whose devices or connections are those of the process that forked this one. */
ls_status ls_model_check_process(const ls_model *model, ls_error *err);

/* Loads a checkpoint that is already open, in a task that works alone. Its tables stay in the file
 * if they take more than `table_room` bytes. */
ls_status ls_model_read(const ls_tensor_file *file, size_t table_room, const ls_settings *settings,
                        ls_custom_model custom, ls_model **out, ls_error *err);

/* As ls_model_load_own, from a file in memory. `access` is for what is made from the model. */
ls_status ls_model_load_memory(const ls_atomic_file *memory, ls_access access,
                               const ls_settings *settings, ls_custom_model custom, ls_model **out,
                               ls_error *err);

#endif
