/* Gives a model whose vocabularies have grown all that the checkpoint it continues has. */
#ifndef LS_TRAIN_WARM_START_CARRY_OVER_H
#define LS_TRAIN_WARM_START_CARRY_OVER_H

#include "backend/weights.h"
#include "model/network.h"
#include "store/safetensors.h"

/* Whether any id has come or gone since the features were `old`. */
bool ls_ids_have_changed(const ls_features *now, const ls_features *old);

/* The weights must hold their initial values. It is collective if the file is shared. Variables
 * that are not the checkpoint's give LS_CONFLICT. */
ls_status ls_carry_over(const ls_network *network, const ls_features *old,
                        const ls_tensor_file *file, const ls_weights *weights, ls_error *err);

#endif
