/* FTRL computes each weight anew from its state, so a weight that the state does not explain is
 * lost at its next update. */
#ifndef LS_TRAIN_WARM_START_FTRL_STATE_H
#define LS_TRAIN_WARM_START_FTRL_STATE_H

#include "backend/weights.h"
#include "job/optimizer_tower.h"

/* Whether FTRL trains this variable, as one of the tower's. */
bool ls_ftrl_trains(ls_tower tower, const ls_variable_spec *variable);

/* Whether both would compute the same weights from one state. */
bool ls_ftrl_terms_agree(ls_tower one, ls_tower other);

/* Sets the linear term of each variable that FTRL trains in this tower, so that the tower's terms
 * give the weights that are there. No device may hold the weights yet. */
ls_status ls_ftrl_keep_weights(ls_tower tower, const ls_weights *weights, ls_error *err);

#endif
