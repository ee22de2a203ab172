/* Scores the --eval data, here or on an evaluator task, and keeps a log of it. */
#include "base/os/clock.h"
#include "model/calibration.h"
#include "model/quantiles.h"
#include "score/score.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"
#include "train/run/run.h"

/* A listed evaluator that has not come by the end of training gets this much longer. */
static const double evaluator_grace = 10;

static bool has_evaluator(const ls_run *run)
{
    return run->estimator->placement.cluster.evaluator != NULL;
}

/* Takes the metrics over. */
static void record(ls_run *run, uint64_t step, json_t *metrics, bool logged)
{
    json_decref(run->eval.metrics);
    run->eval.metrics = metrics;
    run->eval.step = step;
    ls_tensorboard_add_metrics(&run->tensorboard, LS_EVAL_LOG, step, metrics);
    if (!logged || ls_evaluation_log_has(&run->eval.log, step)) return;
    ls_error why;
    if (run->model_dir.path && ls_evaluation_log_add(&run->eval.log, step, metrics, &why) != LS_OK)
        ls_estimator_warn(run->estimator, why.message);
    ls_estimator_emit(run->estimator, json_pack("{sI sO ss}", "step", (json_int_t)step, "metrics",
                                                metrics, "event", "evaluation"));
}

static void hear_evaluator(ls_run *run)
{
    json_t *news = ls_evaluator_client_take_news(run->eval.client);
    for (size_t i = 0; i < json_array_size(news); i++) {
        const json_t *item = json_array_get(news, i);
        if (json_is_string(item))
            ls_estimator_warn(run->estimator, json_string_value(item));
        else
            record(run, (uint64_t)json_integer_value(json_array_get(item, 0)),
                   json_incref(json_array_get(item, 1)), true);
    }
    json_decref(news);
}

static ls_status score(ls_run *run, uint64_t step, bool logged, ls_error *err)
{
    json_t *metrics = NULL;
    LS_TRY(ls_evaluate(ls_run_scorer(run), &run->eval.rows, &metrics, err));
    record(run, step, metrics, logged);
    if (run->state.rows.validation) return LS_OK;
    return ls_best_export_weights(&run->best, ls_run_scorer(run), step, metrics, err);
}

ls_status ls_run_export_scored(void *context, int descriptor, uint64_t step, json_t *metrics,
                               ls_error *err)
{
    ls_run *run = context;
    if (run->state.rows.validation || run->eval.rows.examples.rows > 0 || !run->best.job)
        return LS_OK;
    LS_TRY(ls_best_check(run->best.job, metrics, "--eval", err));
    return ls_best_export_file(&run->best, run->estimator->settings, descriptor, step, metrics,
                               err);
}

/* The last step is left for the end, when the model is safe. */
static bool is_due(const ls_run *run)
{
    const uint64_t step = run->progress.step;
    return run->eval.rows.examples.rows > 0 && step % run->timetable.eval_steps == 0 &&
           step < run->timetable.last_step;
}

/* The last run may have been killed between this step's checkpoint and its evaluation. */
ls_status ls_run_resume_evaluation(ls_run *run, ls_error *err)
{
    if (!is_due(run) || ls_progress_own_steps(&run->progress) == 0) return LS_OK;
    return score(run, run->progress.step, true, err);
}

ls_status ls_run_evaluate(ls_run *run, ls_error *err)
{
    hear_evaluator(run);
    return is_due(run) ? score(run, run->progress.step, true, err) : LS_OK;
}

/* Training is over, so the run's own weights can make way. */
static ls_status go_back_to(ls_run *run, uint64_t step, ls_error *err)
{
    if (step == run->progress.step || run->eval.went_back) return LS_OK;
    run->eval.went_back = true;
    ls_tensor_file *file = NULL;
    ls_status status = LS_OK;
    if (!run->directory)
        status = ls_tensor_file_open_memory(run->estimator->memory, &file, err);
    else if (ls_run_is_chief(run))
        status = ls_tensor_file_open(ls_checkpoint_path(run->model_dir.path, step).text, true,
                                     &file, err);
    if (status == LS_OK) status = ls_session_share_file(&run->session, &file, err);
    if (status == LS_OK)
        status = file ? ls_checkpoint_restore(file, false, run->state.weights, err)
                      : ls_fail_malformed(err, "the chief");
    if (status == LS_OK && file)
        status = ls_copy_calibration(&run->state.spec.heads,
                                     json_object_get(file->description, "heads"), err);
    ls_tensor_file_close(file);
    return status;
}

static void await_evaluator(ls_run *run, uint64_t kept)
{
    ls_evaluator_client_offer(run->eval.client, run->model_dir.path, run->progress.step, true);
    ls_evaluator_client_offer(run->eval.client, run->model_dir.path, kept, true);
    const double end =
        ls_now() +
        (has_evaluator(run) ? fmin(evaluator_grace, run->estimator->placement.timeout) : 0);
    ls_evaluator_client_state state = LS_EVALUATOR_DONE;
    while ((state = ls_evaluator_client_state_of(run->eval.client)) == LS_EVALUATOR_BUSY ||
           (state == LS_EVALUATOR_ABSENT && ls_now() < end)) {
        if (atomic_load(&run->estimator->stop_requested)) break;
        hear_evaluator(run);
        ls_nap();
    }
    hear_evaluator(run);
    const bool expected =
        run->eval.metrics || has_evaluator(run) || run->timetable.eval_steps != LS_NEVER;
    if (!expected || run->eval.rows.examples.rows > 0 ||
        (run->eval.metrics && run->eval.step == kept))
        return;
    json_decref(run->eval.metrics);
    run->eval.metrics = NULL;
    ls_estimator_warn(run->estimator,
                      "an evaluator has not scored the model; use 'lockstep evaluate'");
}

ls_status ls_run_finish_evaluation(ls_run *run, ls_error *err)
{
    const ls_progress *progress = &run->progress;
    const uint64_t kept = progress->model ? progress->model_step : progress->step;
    if (run->eval.client && !run->eval.awaited) await_evaluator(run, kept);
    run->eval.awaited = true;
    const bool scores = run->eval.rows.examples.rows > 0;
    /* The export is up to date, unless it was lost or has only now been asked for. */
    const bool exports = progress->model && run->job->saving.export_best;
    /* A refit takes over the calibration of the model that was kept. */
    if (scores || exports || (ls_will_refit(run->job) && ls_asks_for_quantiles(run->job)))
        LS_TRY(go_back_to(run, kept, err));
    if (exports)
        LS_TRY(ls_best_export_weights(&run->best, ls_run_scorer(run), kept,
                                      json_object_get(progress->model, "validation"), err));
    return scores ? score(run, kept, run->timetable.eval_steps != LS_NEVER, err) : LS_OK;
}

/* Scoring a row costs about a third of training on it, so this adds some 2% to a run. */
static ls_status use_label_means(const ls_run *run, bool held, ls_error *err)
{
    if (run->state.rows.means.count == 0) return LS_OK;
    LS_TRY(ls_put_label_means(&run->state, held, err));
    return ls_weights_settle(run->state.weights, err);
}

ls_status ls_run_rank_columns(ls_run *run, json_t **report, ls_error *err)
{
    enum { TRAINED_PER_SCORED = 25 };
    const ls_progress *progress = &run->progress;
    LS_TRY(go_back_to(run, progress->model ? progress->model_step : progress->step, err));
    if (!*report) return LS_OK;
    /* The ranked rows are those that the last fold validates on. */
    const size_t folds = run->state.rows.folds.count;
    ls_spec spec = run->state.spec;
    spec.only_fold = folds;
    ls_scorer scorer = ls_run_scorer(run);
    scorer.spec = &spec;
    LS_TRY(use_label_means(run, true, err));
    ls_error why;
    const ls_status status = ls_rank_columns(
        scorer, &run->state.rows.ranked, progress->examples / TRAINED_PER_SCORED, *report, &why);
    LS_TRY(use_label_means(run, false, err));
    if (status == LS_OK) return LS_OK;
    /* The few rows may happen to lack a head's label, which is no reason to fail the run. */
    if (why.status != LS_BAD_DATA) return ls_error_pass(err, &why);
    ls_error_prefix(&why, "--importance is left out");
    ls_estimator_warn(run->estimator, why.message);
    return LS_OK;
}
