/* How far a run has come, and what validation has shown. With the weights, it is all that resuming
 * needs: the position in the data follows from the steps taken on it. */
#ifndef LS_TRAIN_PROGRESS_H
#define LS_TRAIN_PROGRESS_H

#include "base/json.h"

/* A learning curve of bounded size. It is a function of the losses alone, so a checkpoint can hold
 * it and still be the same after any stops. */

enum { LS_CURVE_POINTS = 64 };

/* Starts as {0}. A point covers a power of two of steps, which doubles when all are used. */
typedef struct ls_curve {
    uint64_t steps;
    double loss_sums[LS_CURVE_POINTS];
    double validation_losses[LS_CURVE_POINTS]; /* the last in each point's steps */
    bool validated[LS_CURVE_POINTS];
} ls_curve;

void ls_curve_add_validation(ls_curve *curve, double loss);

/* To and from a checkpoint's description. The first gives NULL when out of memory. */

/* A list with each point's last `step`, mean `loss` times `scale`, and any `validation_loss`. */
json_t *ls_curve_report(const ls_curve *curve, uint64_t first_step, double scale);

/* Starts as {0}. No validation happens at step 0, so that step stands for "none yet". A score is
 * the metric that picks the best weights, negated if more of it is better. */
typedef struct ls_progress {
    uint64_t step, examples;
    bool continued;      /* it went on from another model, */
    uint64_t first_step; /* which had taken these steps */
    double first_loss;   /* of the first batch whose loss was not 0 */
    ls_curve curve;

    uint64_t best_step; /* the due validation with the least score */
    double best_score;
    uint64_t gain_step; /* the last one whose score fell by enough to count as progress */
    double gain_score, first_score;

    uint64_t model_step;        /* the checkpoint to predict with; 0 for the latest */
    json_t *best_model, *model; /* the `weights_digest` and `validation` metrics of those two */
} ls_progress;

/* Of a model that takes new rows, only the step is kept. */
ls_status ls_progress_parse(const json_t *description, ls_progress *progress, ls_error *err);
void ls_progress_release(ls_progress *progress);

/* Adds the progress to a checkpoint's description, in the manner of ls_json_put. */
json_t *ls_progress_describe(const ls_progress *progress, json_t *description);

/* The steps taken on this run's rows. */
static inline uint64_t ls_progress_own_steps(const ls_progress *progress)
{
    return progress->step - progress->first_step;
}

/* Moves on by one step. False if its loss shows that training has diverged. */
bool ls_progress_step(ls_progress *progress, size_t rows, float loss);

/* Records the validation score now. It is true if these are the best weights so far: `model` then
 * becomes theirs. A gain is a fall by `least_share` of the score. Only a validation that was due
 * counts towards early stopping, so that a run that ended elsewhere and was extended equals one
 * long run. */
bool ls_progress_validate(ls_progress *progress, double score, double least_share, bool was_due,
                          json_t *model);

#endif
