/* Follows the ids of vocabularies through a network's graph, to the rows and columns of variables
 * that stand for them. It needs no names, so it serves any model_fn. */
#ifndef LS_TRAIN_WARM_START_ID_FLOW_H
#define LS_TRAIN_WARM_START_ID_FLOW_H

#include "model/network.h"
#include "store/safetensors.h"
#include "train/warm_start/remap.h"

typedef struct ls_id_flow {
    ls_remap *by_tensor; /* an axis with no matches has nothing to do with ids */
} ls_id_flow;

/* All its memory is in the arena. */
ls_status ls_id_flow_trace(const ls_network *network, const ls_features *old, ls_arena *arena,
                           ls_id_flow *flow, ls_error *err);

/* Gives an axis that has no matches yet those of its ids, if they fit the variable in the file. */
void ls_id_flow_apply(const ls_id_flow *flow, const ls_variable_spec *variable,
                      const ls_tensor_file *file, ls_remap *remap);

#endif
