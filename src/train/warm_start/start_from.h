/* What a run adjusts when it starts from another model, by a warm start or to continue it. A new
 * run and a resumed one are left as they are. */
#ifndef LS_TRAIN_WARM_START_START_FROM_H
#define LS_TRAIN_WARM_START_START_FROM_H

#include "train/session.h"

/* The schedules and the thresholds, once the rows are open. */
ls_status ls_start_adjust_job(const ls_session_request *request, ls_session *session,
                              ls_error *err);

/* FTRL's state, once the weights are loaded. */
ls_status ls_start_adjust_state(const ls_session_request *request, const ls_session *session,
                                ls_error *err);

/* Whether a warm start loaded weights that FTRL will replace, as it does in TensorFlow. */
bool ls_start_loses_weights(const ls_session *session);

#endif
