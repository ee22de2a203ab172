#ifndef LS_SCORE_PREDICTIONS_H
#define LS_SCORE_PREDICTIONS_H

#include "lockstep/predictions.h"
#include "score/score.h"

/* Scores every row. */
ls_status ls_predict(ls_scorer scorer, const ls_chunks *chunks, ls_predictions **out,
                     ls_error *err);

#endif
