/* Exact, weighted metrics, which do not depend on the order of the rows. */
#ifndef LS_SCORE_METRICS_H
#define LS_SCORE_METRICS_H

#include "model/encoded.h"
#include "score/score.h"

/* Scores the rows, and gives an object of metrics. An undefined one is null. */
ls_status ls_evaluate(ls_scorer scorer, const ls_encoded *dataset, json_t **out, ls_error *err);

typedef struct ls_ranked_row {
    float score;
    bool positive;
    double weight;
} ls_ranked_row;

typedef struct ls_areas {
    double roc;              /* the chance that a positive outranks a negative; a tie counts half */
    double precision_recall; /* average precision, over every distinct score */
} ls_areas;

/* Sorts the rows. An area is NaN where it lacks a class, or a score is NaN. */
ls_areas ls_areas_under_curves(ls_ranked_row *rows, size_t count);

#endif
