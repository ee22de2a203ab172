/* A two-tower model, and each of its towers as a model of its own. A lone tower has the features of
 * one side, and the task custom, whose logits are its vector. */
#ifndef LS_MODEL_TOWERS_H
#define LS_MODEL_TOWERS_H

#include "data/columns/sides.h"
#include "model/spec.h"

static inline bool ls_is_lone_tower(const ls_spec *spec)
{
    return ls_has_sides(&spec->job->data) && spec->heads.list->task == LS_CUSTOM &&
           !spec->custom.build && !spec->graph;
}

/* Refuses what two towers, or the task retrieval, cannot do. Any other model passes. */
ls_status ls_check_towers(const ls_spec *spec, ls_error *err);

/* From the description of a model whose job this is, gives that of one tower. */
ls_status ls_describe_tower(const ls_job *job, json_t *description, ls_side side, json_t **out,
                            ls_error *err);

#endif
