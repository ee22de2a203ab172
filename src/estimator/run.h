/* The state of a training run, which train.c drives. steps.c advances it, saving.c and
 * evaluation.c act between its loops, and events.c reports on it. */
#ifndef LS_ESTIMATOR_RUN_H
#define LS_ESTIMATOR_RUN_H

#include "estimator/progress.h"
#include "estimator/relay.h"
#include "estimator/session.h"
#include "estimator/train.h"

#define LS_NEVER UINT64_MAX

typedef struct ls_run {
    ls_estimator *estimator;
    const char *directory;
    int lock;
    ls_presence presence;
    ls_session session;
    ls_progress progress;
    json_t *given; /* the names of the settings that the first run gave */
    ls_pace pace;

    uint64_t epoch_steps, last_step, patience_steps, checkpoint_steps,
        eval_steps;      /* each may be LS_NEVER */
    uint64_t saved_step; /* likewise */
    double saved_at;

    uint64_t first_examples;          /* those of earlier runs */
    uint64_t steps_taken, bytes_sent; /* in this run's loops */
    double step_seconds;
    double loss_sum; /* over `loss_count` batches: this epoch's or, with no epochs, this loop's */
    size_t loss_count;
    double last_loss, first_shard_loss; /* of the latest step */
    bool spoiled;                       /* the weights have moved past what may be saved */

    ls_encoded eval_rows; /* empty where there are none, or an evaluator task scores them */
    ls_relay *relay;      /* on a chief that an evaluator can reach */
    json_t *eval;         /* the latest metrics */
} ls_run;

static inline bool ls_run_ends_epoch(const ls_run *run)
{
    return ls_progress_own_steps(&run->progress) % run->epoch_steps == 0;
}

/* NaN for an input_fn. */
static inline double ls_run_epochs(const ls_run *run)
{
    if (run->epoch_steps == LS_NEVER) return (double)NAN;
    return (double)ls_progress_own_steps(&run->progress) / (double)run->epoch_steps;
}

/* Runs one loop, which ends where the host has something to do. */
ls_status ls_run_loop(ls_run *run, ls_error *err);

/* Adds the step and the likely cause to the message, and returns LS_DIVERGED. */
ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err);

/* Only the chief writes. The first does nothing if this step is already saved. */
ls_status ls_run_save(ls_run *run, ls_error *err);
ls_status ls_run_save_again(ls_run *run, ls_error *err);

/* The --eval data: before the first loop, after each, and for the model that was kept. */
ls_status ls_run_prepare_evaluation(ls_run *run, ls_error *err);
ls_status ls_run_evaluate(ls_run *run, ls_error *err);
ls_status ls_run_finish_evaluation(ls_run *run, ls_error *err);

/* An event of this kind at the current step, in the manner of ls_json_put. */
json_t *ls_run_event(const ls_run *run, const char *kind);

void ls_run_announce(const ls_run *run);
void ls_run_report_loop(const ls_run *run, uint64_t steps);
double ls_run_examples_per_second(const ls_run *run);

#endif
