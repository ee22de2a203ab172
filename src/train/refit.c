#include "train/refit.h"

#include <fcntl.h>
#include <unistd.h>

#include "train/job_json.h"

/* If the latest rows are so unlike the rest that no step beat an untrained model on them, the best
 * step says nothing, and may come before anything was learnt. */
static uint64_t best_length(const ls_run *run, const json_t *report)
{
    enum { ENOUGH_STEPS = 1000 };
    const ls_progress *progress = &run->progress;
    const uint64_t best =
        (progress->model ? progress->model_step : progress->step) - progress->first_step;
    const ls_report *view = ls_report_view(report);
    const double untrained =
        ls_report_number(ls_report_at(ls_report_get(view, "curve"), 0), "loss");
    if (!(ls_report_number(ls_report_get(view, "validation"), "loss") > untrained)) return best;
    const uint64_t enough = ls_ceil_div(ENOUGH_STEPS, run->epoch_steps) * run->epoch_steps;
    return ls_max(best, ls_min(ls_progress_own_steps(progress), enough));
}

/* The same count of epochs, which is more steps. */
static void set_length(const ls_run *run, uint64_t steps, ls_settings *options)
{
    const double growth =
        (double)run->kept.chunks.rows / (double)run->session.rows.order.rows.count;
    if (steps % run->epoch_steps == 0)
        ls_settings_set_int(options, "epochs", (int64_t)(steps / run->epoch_steps));
    else
        ls_settings_set_int(options, "steps", (int64_t)((double)steps * growth + 0.5));
}

/* A run that resumes need not be told where it began, but its job file knows. */
static ls_status take_origin(const ls_run *run, ls_settings *options, ls_error *err)
{
    static const char *const names[] = {"continue_from", "warm_start", "warm_start_variables",
                                        "warm_start_renames"};
    json_t *origin = NULL;
    if (ls_comm_is_leader(run->cluster_ctx->comm)) {
        json_t *job = json_load_file(ls_path_in(run->directory, LS_JOB_FILE).text, 0, NULL);
        origin = json_object();
        for (size_t i = 0; run->origin && i < LS_COUNT(names); i++)
            if (json_object_get(job, names[i]))
                origin = ls_json_put(origin, names[i], json_incref(json_object_get(job, names[i])));
        json_decref(job);
        if (!origin) return ls_fail_memory(err);
    }
    const ls_status status = ls_comm_broadcast_json(run->cluster_ctx->comm, &origin, err);
    for (size_t i = 0; status == LS_OK && i < LS_COUNT(names); i++)
        if (!ls_settings_given(options, names[i]))
            ls_settings_set_json(options, names[i], json_object_get(origin, names[i]));
    json_decref(origin);
    return status;
}

static ls_status choose_options(const ls_run *run, const json_t *report, ls_settings **out,
                                ls_error *err)
{
    static const char *const of_validation[] = {
        "holdout", "patience", "best_metric", "epochs", "export_best", "eval_every", "steps"};
    /* The best length holds only for the same network and batch. */
    static const char *const sized[] = {"batch_size", "hidden_units", "ensemble", "dropout",
                                        "weight_decay"};
    LS_TRY(ls_settings_copy(run->options, out, err));
    ls_settings *options = *out;
    const ls_settings *job = run->session.spec.settings;
    const bool sizes = !run->progress.continued && run->session.spec.features.deep_count > 0;
    for (size_t i = 0; i < LS_COUNT(of_validation); i++)
        ls_settings_set_json(options, of_validation[i], NULL);
    for (size_t i = 0; i < (sizes ? LS_COUNT(sized) : 1); i++)
        if (ls_settings_given(job, sized[i]))
            ls_settings_set_json(options, sized[i], ls_settings_value(job, sized[i]));
    ls_settings_set_float(options, "validation", 0);
    set_length(run, best_length(run, report), options);
    const ls_path directory = ls_path_in(run->directory, LS_REFIT_DIRECTORY);
    ls_settings_set(options, "model_dir", directory.text);
    const char *digest = ls_json_text(report, "weights_digest");
    const bool resumes =
        ls_comm_is_leader(run->cluster_ctx->comm) && ls_holds_refit(directory.text, digest);
    ls_settings_set(options, "overwrite", resumes ? "false" : "true");
    LS_TRY(take_origin(run, options, err));
    return ls_settings_check(options, err);
}

static json_t *amend(json_t *report, json_t *refit)
{
    static const char *const replaced[] = {"weights_digest", "eval"};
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

static ls_status refit_with(ls_run *run, const ls_settings *options, const char *digest,
                            json_t **report, ls_error *err)
{
    ls_run refit = ls_run_begin(run->estimator, options, run->cluster_ctx);
    refit.refit_of = digest;
    refit.kept = run->kept;
    refit.kept_eval = run->kept_eval;
    run->kept = run->kept_eval = (ls_kept_rows){0};
    refit.model_dir.access = run->model_dir.access;
    json_t *own = NULL;
    ls_status status = ls_shard_client_start_over(run->cluster_ctx->shard_client, err);
    if (status == LS_OK) status = ls_run_to_report(&refit, refit.kept.data.data, NULL, &own, err);
    if (status == LS_OK) *report = amend(*report, own);
    json_decref(own);
    ls_run_release(&refit);
    ls_model_dir_close(&refit.model_dir);
    return status;
}

ls_status ls_run_refit(ls_run *run, json_t **report, ls_error *err)
{
    json_t *digest = json_incref(json_object_get(*report, "weights_digest"));
    ls_settings *options = NULL;
    ls_status status = choose_options(run, *report, &options, err);

    /* An evaluator has scored all that it will, and the kept rows borrow the first job. */
    ls_evaluator_client_stop(run->evaluator, &(ls_error){0});
    run->evaluator = NULL;
    ls_settings *job = run->session.spec.settings;
    run->session.spec.settings = NULL;
    ls_run_release_model(run);
    if (status == LS_OK) status = refit_with(run, options, json_string_value(digest), report, err);
    ls_kept_rows_release(&run->kept);
    ls_kept_rows_release(&run->kept_eval);
    ls_settings_destroy(job);
    ls_settings_destroy(options);
    json_decref(digest);
    if (status != LS_OK && status != LS_INTERRUPTED)
        ls_error_prefix(err, "the validated model is saved, but training again on all rows failed");
    return status;
}

ls_status ls_refit_remove(const ls_model_dir *directory, ls_error *err)
{
    const ls_path path = ls_path_in(directory->path, LS_REFIT_DIRECTORY);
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
