/* Scores the validation rows, which pick the best weights and stop a run early. */
#include <inttypes.h>

#include "score/score.h"
#include "store/checkpoint.h"
#include "train/run/run.h"

ls_status ls_run_describe_model(const ls_run *run, json_t *metrics, json_t **out, ls_error *err)
{
    const ls_session *session = &run->session;
    /* A digest of sharded tables moves all their rows, so one worker takes it for the rest. */
    const bool sharded = run->state.weights->store != NULL;
    ls_digest digest;
    *out = NULL;
    if (!sharded || ls_run_is_chief(run)) {
        LS_TRY(ls_session_fetch_weights(session, err));
        LS_TRY(ls_weights_digest(run->state.weights, &digest, err));
        *out = json_pack("{ss sO*}", "weights_digest", digest.hex, "validation", metrics);
        if (!*out) return ls_fail_memory(err);
    }
    const ls_status status = sharded ? ls_session_share(session, out, err) : LS_OK;
    if (status != LS_OK) {
        json_decref(*out);
        *out = NULL;
    }
    return status;
}

/* The count of rows, or of those in the rarer of two classes, that a score is too unsure with. */
enum { FEW_ROWS = 30, FEW_OF_A_CLASS = 5 };

static json_t *mark_if_too_few(const ls_run *run, json_t *metrics)
{
    const ls_encoded *held = run->state.rows.validation;
    const size_t rows = held->examples.rows;
    size_t positives = 0;
    const bool binary = run->state.spec.heads.list->task == LS_BINARY;
    for (size_t row = 0; binary && row < rows; row++)
        positives += held->head_labels->values[row] == 1;
    const size_t rarer = binary ? ls_min(positives, rows - positives) : rows;
    if (rows >= FEW_ROWS && rarer >= FEW_OF_A_CLASS) return metrics;
    const size_t count = rows < FEW_ROWS ? rows : rarer;
    ls_error warning;
    ls_error_set(&warning, LS_OK,
                 "the score comes from only %zu row%s%s, too few to rely on; give more rows%s",
                 count, count == 1 ? "" : "s", rows < FEW_ROWS ? "" : " of the rarer class",
                 run->state.rows.folds.count > 0 ? "" : ", or a larger share of them");
    return ls_json_add_warning(ls_json_put(metrics, "too_few_rows", json_true()), warning.message);
}

static json_t *mark_if_learnt(const ls_run *run, json_t *metrics)
{
    if (!run->state.rows.holds_out_learnt_rows) return metrics;
    return ls_json_add_warning(
        ls_json_put(metrics, "learnt_rows", json_true()),
        "the model that this run starts from has trained on rows that are now held out, so the "
        "score flatters and may keep the wrong step; give other rows as --validation DATA, or "
        "train on new rows alone");
}

static bool is_not_stopping(void *estimator, ls_stage stage, uint64_t rows, uint64_t total)
{
    (void)stage, (void)rows, (void)total;
    return !atomic_load(&((ls_estimator *)estimator)->stop_requested);
}

ls_status ls_run_score_validation(const ls_run *run, ls_scorer scorer, json_t **out, ls_error *err)
{
    const ls_training_rows *rows = &run->state.rows;
    if (rows->folds.count == 0) return ls_evaluate(scorer, rows->validation, out, err);
    return ls_evaluate_out_of_fold(scorer, &rows->folds, rows->validation, out, err);
}

static ls_status measure(ls_run *run, json_t **metrics, ls_error *err)
{
    ls_scorer scorer = ls_run_scorer(run);
    scorer.calibrated = &run->state.spec.heads;
    scorer.may_sample = true;
    /* Workers can stop only where they all agree to, between two loops. */
    if (!run->session.cluster_ctx->endpoint)
        scorer.progress = (ls_progress_hook){.hear = is_not_stopping, .context = run->estimator};
    const ls_status status = ls_run_score_validation(run, scorer, metrics, err);
    if (status != LS_OK && status != LS_DIVERGED) return status;
    if (status == LS_OK && !(*metrics = mark_if_learnt(run, mark_if_too_few(run, *metrics))))
        return ls_fail_memory(err);
    if (json_is_number(json_object_get(*metrics, "loss")))
        return ls_best_check(run->job, *metrics, "validation", err);
    ls_error_set(err, LS_DIVERGED, "the validation loss is not finite");
    return ls_run_diverged(run, run->progress.step, err);
}

static ls_status judge(ls_run *run, json_t *metrics, bool *best, ls_error *err)
{
    ls_progress *progress = &run->progress;
    json_t *model = NULL;
    LS_TRY(ls_run_describe_model(run, metrics, &model, err));
    const bool due = ls_run_is_due_to_validate(run);
    if (due)
        ls_curve_add_validation(&progress->curve,
                                ls_report_number(ls_report_view(metrics), "loss"));
    *best = ls_progress_validate(progress, ls_best_score(run->job, metrics),
                                 run->timetable.least_gain, due, model);
    json_decref(model);
    ls_tensorboard_add_metrics(&run->tensorboard, LS_VALIDATION_LOG, progress->step, metrics);
    json_t *event = ls_json_put(ls_run_event(run, "validation"), "best", json_boolean(*best));
    ls_estimator_emit(run->estimator, ls_json_put(event, "metrics", json_incref(metrics)));
    return LS_OK;
}

ls_status ls_run_export_validated(ls_run *run, ls_error *err)
{
    const ls_progress *progress = &run->progress;
    if (!progress->model || progress->model_step != progress->step) return LS_OK;
    return ls_best_export_weights(&run->best, ls_run_scorer(run), progress->step,
                                  json_object_get(progress->model, "validation"), err);
}

/* The steps are sound, whatever kept them from being scored. */
static ls_status save_after_failure(ls_run *run, ls_status status, bool saved, ls_error *err)
{
    ls_error_prefix(err, "validation failed");
    if (run->model_dir.path && (saved || ls_run_save(run, NULL) == LS_OK))
        ls_error_append(err, "; step %" PRIu64 " is saved", run->progress.step);
    if (status == LS_OUT_OF_MEMORY)
        ls_error_append(err,
                        "; the scores need room beside --memory, so resume with a smaller one or "
                        "on a larger machine, or use --continue-from with fewer validation rows");
    return status;
}

ls_status ls_run_validate(ls_run *run, ls_error *err)
{
    run->saved.validation_due = ls_run_is_due_to_validate(run);
    /* The first validation shows whether there is memory for one, and the system may kill a process
     * that takes too much. */
    const bool saves_first = run->model_dir.path && run->saved.step == LS_NEVER;
    if (saves_first) LS_TRY(ls_run_write_checkpoint(run, err));
    json_t *metrics = NULL;
    bool best = false;
    ls_status status = measure(run, &metrics, err);
    if (status == LS_OK) status = judge(run, metrics, &best, err);
    json_decref(metrics);
    /* Weights that diverged would only stand in the way of a run with other options. */
    if (status == LS_DIVERGED && saves_first)
        (void)ls_model_dir_remove(&run->model_dir, ls_checkpoint_path("", run->progress.step).text,
                                  NULL);
    if (status == LS_DIVERGED || ls_run_can_regroup(run, status)) return status;
    if (status == LS_INTERRUPTED) return ls_run_stop(run, NULL, err);
    if (status != LS_OK) return save_after_failure(run, status, saves_first, err);
    run->saved.validation_due = false;
    if (!best) return LS_OK;
    LS_TRY(ls_run_save_again(run, err));
    return ls_run_export_validated(run, err);
}

ls_status ls_run_resume_validation(ls_run *run, ls_error *err)
{
    if (!run->saved.validation_due || !run->state.rows.validation) return LS_OK;
    LS_TRY(ls_run_validate(run, err));
    return run->progress.best_step == run->progress.step ? LS_OK : ls_run_save_again(run, err);
}
