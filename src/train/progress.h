/* How far a run has come, and what validation has shown. With the weights, it is all that resuming
 * needs: the position in the data follows from the steps taken on it. */
#ifndef LS_TRAIN_PROGRESS_H
#define LS_TRAIN_PROGRESS_H

#include "train/curve.h"

/* Starts as {0}. No validation happens at step 0, so that step stands for "none yet". A score is
 * the metric that picks the best weights, negated if more of it is better. */
typedef struct ls_progress {
    uint64_t step, examples;
    bool continued;      /* it went on from another model, */
    uint64_t first_step; /* which had taken these steps */
    double first_loss;   /* of the first batch whose loss was not 0 */
    ls_curve curve;

    uint64_t best_step; /* the end of the epoch with the least score */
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
 * becomes theirs. Only the end of an epoch counts towards early stopping, so that a run that ended
 * elsewhere and was extended equals one long run. */
bool ls_progress_validate(ls_progress *progress, double score, bool ends_epoch, json_t *model);

#endif
