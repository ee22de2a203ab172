/* FTRL computes each weight anew from its state, so a weight that the state does not explain is
 * lost at its next update. */
#ifndef LS_TRAIN_WARM_START_FTRL_STATE_H
#define LS_TRAIN_WARM_START_FTRL_STATE_H

#include "backend/weights.h"
#include "job/job.h"

/* Sets the linear term of each variable that FTRL trains in this tower, so that the tower's terms
 * give the weights that are there. No device may hold the weights yet. */
ls_status ls_ftrl_keep_weights(const ls_job *job, const ls_tower *tower, const ls_weights *weights,
                               ls_error *err);

/* The same for each tower of a model that starts from another's weights. If it goes on with the
 * state of the one that `continued` describes, that is needed only where the terms have changed. */
ls_status ls_ftrl_take_over(const ls_job *job, const json_t *continued, const ls_weights *weights,
                            ls_error *err);

/* Whether FTRL trains any variable that a warm start reports as loaded. */
bool ls_ftrl_trains_loaded(const ls_job *job, const ls_weights *weights, const json_t *report);

#endif
