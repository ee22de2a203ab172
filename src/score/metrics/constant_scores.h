/* How well the best constant prediction does on some rows, which is what a model has to beat. */
#ifndef LS_SCORE_METRICS_CONSTANT_SCORES_H
#define LS_SCORE_METRICS_CONSTANT_SCORES_H

#include "score/metrics/class_figures.h"

/* The loss of each class's share as its probability. `weight` is that of all the rows. */
double ls_constant_class_loss(const ls_class_figures *figures, double weight);

typedef struct ls_constant_scores {
    double loss, squared_error;
} ls_constant_scores;

/* Those of the mean, for each of a label's quantities. */
ls_constant_scores ls_score_constant_quantities(const ls_head *head, const ls_labels *labels,
                                                size_t rows);

#endif
