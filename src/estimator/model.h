#ifndef LS_ESTIMATOR_MODEL_H
#define LS_ESTIMATOR_MODEL_H

#include "estimator/spec.h"
#include "lockstep/model.h"
#include "store/safetensors.h"

/* Loads a checkpoint that is already open, in a task that works alone. */
ls_status ls_model_read(const ls_tensor_file *file, const ls_settings *settings, ls_own_model own,
                        ls_model **out, ls_error *err);

#endif
