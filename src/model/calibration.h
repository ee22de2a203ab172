/* What held-out rows give a head: its quantiles' shifts, and a factor for a classifier's logits.
 *
 * A network grows too sure of itself before it stops getting better at telling the classes apart.
 * With the factor mending the first, the loss can pick the step by the second. */
#ifndef LS_MODEL_CALIBRATION_H
#define LS_MODEL_CALIBRATION_H

#include "model/encoded.h"

/* Whether folds give this model a factor. */
bool ls_takes_logit_scale(const ls_spec *spec);

/* The factor from ¼ to 1 that leaves these rows the least loss. It reads every `stride`th row,
 * whose logits lie end to end. */
float ls_fit_logit_scale(const ls_head *head, const float *logits, const ls_encoded *rows,
                         size_t stride);

/* Of the first head. It is stored in the description too. */
ls_status ls_set_logit_scale(ls_heads *heads, float scale, ls_error *err);

/* Takes both from another description of the same heads, where that has any. */
ls_status ls_copy_calibration(ls_heads *heads, const json_t *description, ls_error *err);

#endif
