/* Gives a new model an old one's weights and, where it keeps that one's ids, its optimizer's state.
 */
#ifndef LS_TRAIN_WARM_START_WARM_START_H
#define LS_TRAIN_WARM_START_WARM_START_H

#include "backend/weights.h"
#include "model/network.h"
#include "store/safetensors.h"

/* The weights must hold their initial values. It is collective if the file is shared. The report
 * lists each trained variable's `name`, its count of `values`, and how many were `loaded`; with the
 * old name as `from`, or else the `reason` that it was passed over. */
ls_status ls_warm_start(const ls_network *network, const ls_tensor_file *file, ls_weights *weights,
                        json_t **report, ls_error *err);

#endif
