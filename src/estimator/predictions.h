#ifndef LS_ESTIMATOR_PREDICTIONS_H
#define LS_ESTIMATOR_PREDICTIONS_H

#include "estimator/score.h"
#include "lockstep/predictions.h"

/* Scores every row. */
ls_status ls_predict(ls_scorer scorer, const ls_parts *parts, ls_predictions **out, ls_error *err);

#endif
