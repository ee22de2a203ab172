#ifndef LS_SCORE_MODEL_H
#define LS_SCORE_MODEL_H

#include <pthread.h>

#include "distribute/runtime/cluster_context.h"
#include "lockstep/model.h"
#include "model/spec.h"
#include "store/safetensors.h"

/* The other tasks that take part in a model's calls. The calls take turns, and the first to fail
 * ends the company. */
typedef struct ls_company {
    ls_presence presence;
    pthread_mutex_t turn;
    ls_error failure;
} ls_company;

struct ls_model {
    ls_spec spec;
    ls_placement placement;
    json_t *description;
    ls_graph *graph; /* holds the variables' names and shapes */
    ls_weights *weights;
    ls_keeper *file_tables; /* NULL unless its tables stay in the file */
    struct ls_kept_plans *plans;
    ls_company *company; /* NULL if it works alone */
    char *source;        /* the real path of its file, or NULL */
    ls_access access;    /* as that file itself allowed */
};

static inline uint64_t ls_model_step(const ls_model *model)
{
    return (uint64_t)json_integer_value(json_object_get(model->description, "step"));
}

/* Who may read what is made from the model and written to `destination`. */
ls_access ls_model_access(const ls_model *model, const char *destination);

/* Refuses an own model that was loaded without its function. */
ls_status ls_model_require_model_fn(const ls_model *model, ls_error *err);

/* Loads a checkpoint that is already open, in a task that works alone. Its tables stay in the file
 * if they take more than `table_room` bytes. */
ls_status ls_model_read(const ls_tensor_file *file, size_t table_room, const ls_settings *settings,
                        ls_own_model own, ls_model **out, ls_error *err);

#endif
