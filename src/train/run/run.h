/* A training run. run.c takes it from its start to its report, and training_loop.c through its
 * steps. The other files here act between two loops. */
#ifndef LS_TRAIN_RUN_RUN_H
#define LS_TRAIN_RUN_RUN_H

#include "store/evaluation_log.h"
#include "train/best.h"
#include "train/estimator.h"
#include "train/monitor/tensorboard.h"
#include "train/progress.h"
#include "train/roles/evaluator_client.h"
#include "train/run/timetable.h"

/* What training_loop.c knows of this run's steps. */
typedef struct ls_stepping {
    ls_pace pace;
    uint64_t loop_steps; /* the most in the next loop, as the chief chose */
    uint64_t pause_step; /* no step begins from here on; LS_NEVER unless a request waits */
    bool weights_dirty;  /* the weights have moved past what may be saved */

    uint64_t taken, examples, bytes_sent;
    double seconds;
    double loss_sum; /* over `loss_count` batches: this epoch's or, with no epochs, this loop's */
    size_t loss_count;
    double last_loss, first_shard_loss; /* of the latest step */
} ls_stepping;

/* For checkpoints.c: the latest, and what each says beside the job and the progress. */
typedef struct ls_checkpoints {
    uint64_t step; /* or LS_NEVER */
    double time;
    json_t *given;       /* the names of the settings that the first run gave */
    json_t *origin;      /* the record of the model that it began with, or NULL */
    bool validation_due; /* this step is one to validate at, and that has not happened */
} ls_checkpoints;

/* For evaluation.c: the --eval data and its scores. */
typedef struct ls_evaluation {
    ls_encoded rows;             /* empty where there are none, or an evaluator task scores them */
    json_t *fingerprint;         /* of those rows, if they are shared or pick the export */
    ls_evaluator_client *client; /* on a chief that an evaluator can reach */
    json_t *metrics;             /* the latest, of `step` */
    uint64_t step;
    ls_evaluation_log log;
    bool awaited;   /* any evaluator has had its time for the last checkpoints */
    bool went_back; /* the weights are those of the kept step, and not of the last */
} ls_evaluation;

/* For refit.c: what passes from a run to the one that trains again on all its rows. */
typedef struct ls_refit {
    const char *of;  /* in the second run, the digest of the first's model; or else NULL */
    json_t *imposed; /* on the estimator's settings */
    json_t *heads;   /* the description of those of the first's model, for their calibration */
    ls_kept_rows rows, eval_rows;
} ls_refit;

/* For elastic.c. */
typedef struct ls_regrouping {
    uint64_t count; /* of the groups before this one; on a worker, as of its last catching up */
    uint64_t first_step; /* of this group */
    bool agreed;         /* this group is ending because all agreed to, and not for a failure */
} ls_regrouping;

typedef struct ls_run {
    ls_estimator *estimator;
    const ls_job *options;  /* its settings and any that are imposed, with no data or checkpoint */
    const ls_job *job;      /* the state's, once that is open */
    const char *directory;  /* NULL if the estimator keeps the model in memory */
    ls_model_dir model_dir; /* open on the chief */

    ls_train_state state;
    ls_progress progress;
    ls_session session; /* the one part that is bound to the cluster */

    ls_timetable timetable;
    ls_stepping steps;
    ls_checkpoints saved;
    ls_evaluation eval;
    ls_refit refit;
    ls_regrouping groups;
    ls_tensorboard tensorboard;
    ls_best_export
        best;       /* the evaluator client's thread has it, if only an evaluator can pick it */
    bool announced; /* listeners have heard of its start */
} ls_run;

static inline bool ls_run_is_chief(const ls_run *run)
{
    return ls_session_is_chief(&run->session);
}

static inline bool ls_run_ends_epoch(const ls_run *run)
{
    return ls_progress_own_steps(&run->progress) % run->timetable.epoch_steps == 0;
}

static inline bool ls_run_is_due_to_validate(const ls_run *run)
{
    const uint64_t steps = ls_progress_own_steps(&run->progress);
    return steps == 0 || ls_next_validation(&run->timetable, steps - 1) == steps;
}

/* NaN for an input_fn. */
static inline double ls_run_epochs(const ls_run *run)
{
    if (run->timetable.epoch_steps == LS_NEVER) return (double)NAN;
    return (double)ls_progress_own_steps(&run->progress) / (double)run->timetable.epoch_steps;
}

static inline ls_scorer ls_run_scorer(const ls_run *run)
{
    return (ls_scorer){.spec = &run->state.spec,
                       .weights = run->state.weights,
                       .exec = &run->session.scoring_exec};
}

/* Release the run after a failure too. It borrows both. */
ls_run ls_run_begin(ls_estimator *estimator, ls_cluster_context *cluster_ctx);
void ls_run_release(ls_run *run);

/* Takes it back to where it began, but keeps the directory and any evaluator. */
void ls_run_reset(ls_run *run);

/* Frees all but what the report and the last events need. */
void ls_run_release_model(ls_run *run);

/* Gives a bucket the records that came after the last checkpoint, and passes on the outcome. */
ls_status ls_run_publish(const ls_run *run, ls_status outcome, ls_error *err);

/* Takes it from the start, or from its checkpoint, to its report. */
ls_status ls_run_to_report(ls_run *run, const ls_data *data, const ls_data *validation,
                           json_t **out, ls_error *err);

/* The two halves of that for one group of workers. The second can follow any catching up. */
ls_status ls_run_start(ls_run *run, const ls_data *data, const ls_data *validation, ls_error *err);
ls_status ls_run_proceed(ls_run *run, json_t **out, ls_error *err);

/* Reads the rows and builds the graph of the run that ls_run_describe gave, alone. */
ls_status ls_run_open_described(ls_run *run, json_t *description, const ls_data *data,
                                const ls_data *validation, ls_error *err);

/* Which rows it scores, as facts for ls_comm_agree. NULL when out of memory. */
json_t *ls_run_use_of_data(const ls_run *run, const ls_data *validation);

/* ls_run_to_report for the chief of an elastic job; and all that another worker does there, until
 * it has the chief's report. */
ls_status ls_run_lead_groups(ls_run *run, const ls_data *data, const ls_data *validation,
                             json_t **out, ls_error *err);
ls_status ls_run_follow_groups(ls_run *run, const ls_data *data, const ls_data *validation,
                               json_t **out, ls_error *err);

/* Whether a new group will take over from this failure, so that there is nothing to save. */
bool ls_run_can_regroup(const ls_run *run, ls_status failure);

/* Collective, in a group that has just been entered. Gives all the chief's progress and weights,
 * from its memory or else from its last checkpoint, and binds the session. */
ls_status ls_run_catch_up(ls_run *run, ls_error *err);

/* Whether the weights in memory cannot outlast this group. */
static inline bool ls_run_must_go_back(const ls_run *run)
{
    return run->estimator->placement.shards_tables || run->eval.went_back;
}

/* A run that holds out the latest rows has not learnt from them. So a second run, in a directory
 * inside the first's, trains on all the rows for as long as was best, and gives the model to keep.
 * This follows the first run, frees its model and amends its report. */
ls_status ls_run_refit(ls_run *run, json_t **report, ls_error *err);

/* Removes a refit's own files from the model directory. */
ls_status ls_refit_remove(const ls_model_dir *directory, ls_error *err);

/* Whether the length is reached, patience has run out, or the input has ended. */
bool ls_run_is_finished(const ls_run *run);
bool ls_run_is_out_of_patience(const ls_run *run);

/* The metrics of the validation rows, which with folds are all the rows. */
ls_status ls_run_score_validation(const ls_run *run, ls_scorer scorer, json_t **out, ls_error *err);

/* Scores the validation rows, and saves the weights if they are the best so far. */
ls_status ls_run_validate(ls_run *run, ls_error *err);

/* The last run may have ended between this step's checkpoint and its validation. */
ls_status ls_run_resume_validation(ls_run *run, ls_error *err);

/* Exports the weights, if they are those that validation has picked. */
ls_status ls_run_export_validated(ls_run *run, ls_error *err);

/* The `weights_digest` now, and these `validation` metrics, which may be NULL. */
ls_status ls_run_describe_model(const ls_run *run, json_t *metrics, json_t **out, ls_error *err);

/* The training loop: takes steps, and acts between them, until the run is finished or stopped. */
ls_status ls_run_to_end(ls_run *run, ls_error *err);

/* Saves, and returns LS_INTERRUPTED. `stopper` is the other task that asked for it, or NULL. */
ls_status ls_run_stop(ls_run *run, const char *stopper, ls_error *err);

/* Adds the step and the likely cause to the message, and returns LS_DIVERGED. */
ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err);

/* What a checkpoint says of the run, but for a custom model's weights. NULL when out of memory. */
json_t *ls_run_describe(const ls_run *run);

/* Only the chief writes. The first does nothing if this step is already saved. */
ls_status ls_run_save(ls_run *run, ls_error *err);
ls_status ls_run_save_again(ls_run *run, ls_error *err);

/* Writes this step's checkpoint, and tells nobody. */
ls_status ls_run_write_checkpoint(const ls_run *run, ls_error *err);

/* Refuses, before any step, a model that could not be saved. */
ls_status ls_run_check_savable(const ls_run *run, ls_error *err);

/* The --eval data: before the first loop, after each, and for the model that was kept. */
ls_status ls_run_resume_evaluation(ls_run *run, ls_error *err);
ls_status ls_run_evaluate(ls_run *run, ls_error *err);
ls_status ls_run_finish_evaluation(ls_run *run, ls_error *err);

/* Follows that, and adds the columns' `importance` to the report. */
ls_status ls_run_rank_columns(ls_run *run, json_t **report, ls_error *err);

/* An ls_scored_hook for a run. */
ls_status ls_run_export_scored(void *context, int descriptor, uint64_t step, json_t *metrics,
                               ls_error *err);

/* An event of this kind at the current step, in the manner of ls_json_put. */
json_t *ls_run_event(const ls_run *run, const char *kind);

/* Passes on the warnings in the report's metrics. */
void ls_run_warn_of_metrics(const ls_run *run, const json_t *report);

void ls_run_announce(const ls_run *run);
void ls_run_announce_end(const ls_run *run, json_t *report, const ls_error *why);
void ls_run_report_loop(const ls_run *run, uint64_t steps);

/* The report of a run that has finished, but for what the --eval data adds. */
ls_status ls_run_report(const ls_run *run, json_t **out, ls_error *err);

/* What turns a training loss into the label's units. */
double ls_run_loss_scale(const ls_run *run);

#endif
