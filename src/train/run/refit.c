/* Trains again on all the rows, after a run that held out some that matter. */
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "data/fit/fit_label_means.h"
#include "job/resolve/resolve.h"
#include "train/job_json.h"
#include "train/run/run.h"

/* Whether there is an AUC, and it lies four standard errors above that of random scores. */
static bool ranks_rows(const ls_report *metrics)
{
    const double share = ls_report_number(metrics, "label/mean"),
                 variance = 1 / (12 * ls_report_number(metrics, "examples") * share * (1 - share));
    return ls_report_number(metrics, "auc") > 0.5 + 4 * sqrt(variance);
}

/* If the latest rows are so unlike the rest that no step beat an untrained model on them, the best
 * step says nothing, and may come before anything was learnt. But a model that ranks them has
 * learnt, and is only too sure of itself, as with new users. Many more steps would make that worse.
 */
static uint64_t best_length(const ls_run *run, const json_t *report)
{
    enum { ENOUGH_STEPS = 1000, ENOUGH_IF_RANKED = 200 };
    const ls_progress *progress = &run->progress;
    const uint64_t best =
        (progress->model ? progress->model_step : progress->step) - progress->first_step;
    const ls_report *view = ls_report_view(report), *metrics = ls_report_get(view, "validation");
    const double untrained =
        ls_report_number(ls_report_at(ls_report_get(view, "curve"), 0), "loss");
    if (!(ls_report_number(metrics, "loss") > untrained)) return best;
    const uint64_t enough = ls_ceil_div(ranks_rows(metrics) ? ENOUGH_IF_RANKED : ENOUGH_STEPS,
                                        run->timetable.epoch_steps) *
                            run->timetable.epoch_steps;
    return ls_max(best, ls_min(ls_progress_own_steps(progress), enough));
}

static json_t *impose(json_t *imposed, const ls_setting *setting, json_t *value)
{
    return ls_json_put(imposed, setting->name, value);
}

/* The same count of epochs, which is more steps. */
static json_t *impose_length(const ls_run *run, uint64_t steps, json_t *imposed)
{
    const double growth =
        (double)run->refit.rows.chunks.rows / (double)run->state.rows.order.rows.count;
    if (steps % run->timetable.epoch_steps == 0)
        return impose(imposed, LS_SETTING(run.epochs),
                      ls_json_count(steps / run->timetable.epoch_steps));
    return impose(imposed, LS_SETTING(run.steps),
                  ls_json_count((uint64_t)((double)steps * growth + 0.5)));
}

/* A run that resumes need not be told where it began, but its job file knows. */
static ls_status find_start(const ls_run *run, json_t **out, ls_error *err)
{
    if (ls_run_is_chief(run) &&
        !(*out = ls_job_json_add_start(json_object(), run->saved.origin ? run->directory : NULL,
                                       NULL)))
        return ls_fail_memory(err);
    LS_TRY(ls_session_share(&run->session, out, err));
    *out = ls_job_json_add_start(*out, NULL, run->options);
    return LS_OK;
}

/* What the refit does otherwise than the user's settings say. */
static ls_status choose_imposed(const ls_run *run, const json_t *report, const char *directory,
                                json_t **out, ls_error *err)
{
    const ls_setting *const of_validation[] = {
        LS_SETTING(validation.holdout),   LS_SETTING(validation.patience),
        LS_SETTING(validation.per_epoch), LS_SETTING(validation.best_metric),
        LS_SETTING(run.epochs),           LS_SETTING(run.steps),
        LS_SETTING(run.eval_every),       LS_SETTING(run.importance),
        LS_SETTING(saving.export_best)};
    /* The best length holds only for the same network and batch. */
    const ls_setting *const sized[] = {LS_SETTING(run.batch_size), LS_SETTING(model.hidden_units),
                                       LS_SETTING(model.ensemble), LS_SETTING(model.dropout),
                                       LS_TERM(weight_decay)};
    const ls_job *job = run->job;
    const bool sizes = !run->progress.continued && job->data.has_tower[LS_DEEP];
    LS_TRY(find_start(run, out, err));
    for (size_t i = 0; i < LS_COUNT(of_validation); i++)
        *out = impose(*out, of_validation[i], json_null());
    for (size_t i = 0; i < (sizes ? LS_COUNT(sized) : 1); i++)
        if (ls_job_origin(job, sized[i]) != LS_FROM_DEFAULT)
            *out = impose(*out, sized[i], json_incref(ls_job_value(job, sized[i])));
    /* It holds nothing out, but deals the rows for their label means by the same plan. */
    if (ls_lists_means_by_time(run->state.spec.features.description))
        *out = impose(*out, LS_SETTING(validation.holdout), json_incref(job->validation.holdout));
    *out = impose(*out, LS_SETTING(validation.share), json_real(0));
    *out = impose_length(run, best_length(run, report), *out);
    const bool resumes =
        run->model_dir.path && ls_holds_refit(directory, ls_json_text(report, "weights_digest"));
    *out = impose(*out, LS_SETTING(start.overwrite), json_boolean(!resumes));
    return *out ? LS_OK : ls_fail_memory(err);
}

static json_t *amend(json_t *report, json_t *refit)
{
    static const char *const replaced[] = {"weights_digest", "eval", "retraining"};
    for (size_t i = 0; i < LS_COUNT(replaced); i++)
        if (json_object_get(refit, replaced[i]))
            report =
                ls_json_put(report, replaced[i], json_incref(json_object_get(refit, replaced[i])));
    const json_int_t steps = json_integer_value(json_object_get(refit, "step")) -
                             json_integer_value(json_object_get(refit, "first_step"));
    return ls_json_put(report, "refit",
                       json_pack("{sI sO sO}", "steps", steps, "epochs",
                                 json_object_get(refit, "epochs"), "examples",
                                 json_object_get(refit, "examples")));
}

ls_status ls_run_refit(ls_run *run, json_t **report, ls_error *err)
{
    json_t *digest = json_incref(json_object_get(*report, "weights_digest")), *own = NULL;
    const ls_path directory = ls_path_in(run->directory ? run->directory : "", LS_REFIT_DIRECTORY);
    ls_cluster_context *cluster_ctx = run->session.cluster_ctx;
    ls_run again = ls_run_begin(run->estimator, cluster_ctx);
    again.directory = run->directory ? directory.text : NULL;
    ls_status status = choose_imposed(run, *report, again.directory, &again.refit.imposed, err);
    again.options = NULL;
    again.refit.of = json_string_value(digest);
    again.refit.heads = json_incref(run->state.spec.heads.description);
    again.model_dir.access = run->model_dir.access;
    again.refit.rows = run->refit.rows;
    again.refit.eval_rows = run->refit.eval_rows;
    run->refit.rows = run->refit.eval_rows = (ls_kept_rows){0};

    /* An evaluator has scored all that it will, and the kept rows borrow the first run's jobs. */
    ls_evaluator_client_stop(run->eval.client, &(ls_error){0});
    run->eval.client = NULL;
    const ls_job *job = run->job, *scan_job = run->state.rows.scan_job;
    run->state.spec.job = run->state.rows.scan_job = NULL;
    ls_run_release_model(run);

    const ls_job_inputs inputs = {.settings = run->estimator->settings,
                                  .imposed = again.refit.imposed};
    if (status == LS_OK) status = ls_job_resolve(&inputs, &again.options, err);
    if (status == LS_OK) status = ls_shard_client_start_over(cluster_ctx->shard_client, err);
    if (status == LS_OK)
        status = ls_run_to_report(&again, again.refit.rows.data.data, NULL, &own, err);
    if (status == LS_OK) *report = amend(*report, own);
    status = ls_run_publish(&again, status, err);
    ls_run_release(&again);
    ls_model_dir_close(&again.model_dir);
    ls_job_destroy(again.options);
    ls_job_destroy(job);
    ls_job_destroy(scan_job);
    json_decref(again.refit.imposed);
    json_decref(again.refit.heads);
    json_decref(own);
    json_decref(digest);
    if (status != LS_OK && status != LS_INTERRUPTED)
        ls_error_prefix(err, "%straining again on all rows failed",
                        run->directory ? "the validated model is saved, but " : "");
    return status;
}

ls_status ls_refit_remove(const ls_model_dir *directory, ls_error *err)
{
    const ls_path path = ls_path_in(directory->name, LS_REFIT_DIRECTORY);
    if (!ls_holds_refit(path.text, NULL)) return LS_OK;
    ls_model_dir own;
    LS_TRY(ls_model_dir_open(path.text, directory->access, &own, err));
    ls_status status = ls_job_json_remove(&own, err);
    if (status == LS_OK) status = ls_tensorboard_remove(&own, err);
    if (status == LS_OK) status = ls_model_dir_remove_checkpoints(&own, err);
    ls_model_dir_close(&own);
    (void)unlinkat(directory->descriptor, LS_REFIT_DIRECTORY, AT_REMOVEDIR);
    return status;
}
