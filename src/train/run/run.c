/* Sets a run up, has it trained, and takes it down. */
#include "train/run/run.h"
#include "model/calibration.h"
#include "model/quantiles.h"
#include "model/source_files.h"
#include "score/score.h"
#include "train/job_json.h"
#include "train/training_rows.h"
#include "train/warm_start/ftrl_state.h"

static ls_status open_state(ls_run *run, const ls_data *data, const ls_data *validation,
                            const ls_init_source *init, bool alone, ls_error *err)
{
    const ls_estimator *estimator = run->estimator;
    const ls_tensor_file *checkpoint = init->checkpoint;
    if (checkpoint) {
        LS_TRY(ls_progress_parse(checkpoint->description, &run->progress, err));
        if (!ls_takes_new_rows(checkpoint->description))
            run->saved.given = json_incref(json_object_get(checkpoint->description, "given"));
        if (!init->elsewhere) run->saved.step = run->progress.step;
        run->saved.validation_due =
            !ls_takes_new_rows(checkpoint->description) &&
            json_is_true(json_object_get(checkpoint->description, "validation_due"));
    }
    run->saved.origin = json_incref(init->record);
    if (!run->saved.given) run->saved.given = ls_job_given_names(run->options);
    if (!run->saved.given) return ls_fail_memory(err);
    const ls_state_request request = {.settings = estimator->settings,
                                      .imposed = run->refit.imposed,
                                      .options = run->options,
                                      .directory = alone ? NULL : run->directory,
                                      .cluster_ctx = run->session.cluster_ctx,
                                      .data = data,
                                      .validation = validation,
                                      .checkpoint = checkpoint,
                                      .custom = estimator->custom,
                                      .has_host_call = estimator->host_call && !run->refit.of,
                                      .without_weights = alone,
                                      .first_step = run->progress.first_step,
                                      .warm_model = init->warm_model,
                                      .kept = &run->refit.rows};
    LS_TRY(ls_train_state_open(&request, &run->state, err));
    run->job = run->state.spec.job;
    return ls_copy_calibration(&run->state.spec.heads, run->refit.heads, err);
}

/* Its files are no more readable than anything that goes into them. */
static ls_status open_directory(ls_run *run, const ls_data *data, const ls_data *validation,
                                ls_init_source *init, ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    ls_comm *comm = run->session.cluster_ctx->comm;
    /* A model in memory may later be exported to anywhere. */
    const char *place = run->directory ? run->directory : "/";
    if (ls_comm_is_leader(comm)) {
        ls_access *access = &run->model_dir.access;
        ls_access_restrict_by_data(access, data, place);
        ls_access_restrict_by_data(access, validation, place);
        ls_access_restrict_by_data(access, estimator->eval_data, place);
        ls_access_restrict_by_job(access, estimator->settings, place);
        if (run->directory && !run->model_dir.path)
            LS_TRY(ls_model_dir_open(place, *access, &run->model_dir, err));
        run->model_dir.stopping = &estimator->stop_requested;
    }
    LS_TRY(ls_init_source_open(run->options, &run->model_dir, comm, ls_estimator_warn, estimator,
                               init, err));
    const ls_tensor_file *model = init->checkpoint ? init->checkpoint : init->warm_model;
    if (model && ls_comm_is_leader(comm))
        ls_access_restrict(&run->model_dir.access, model->path, place);
    return LS_OK;
}

json_t *ls_run_use_of_data(const ls_run *run, const ls_data *validation)
{
    const ls_estimator *estimator = run->estimator;
    return json_pack("{sb sb}", "the use of validation data", validation != NULL,
                     "the use of --eval data",
                     estimator->eval_data && !estimator->placement.cluster.evaluator);
}

static void emit(void *estimator, json_t *event)
{
    ls_estimator_emit(estimator, event);
}

static ls_status connect_elastic(ls_run *run, const ls_data *data, ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    if (data && data->input_fn)
        return ls_refuse(err,
                         "under --min-workers any worker may be given any rows of a step again, "
                         "which an input_fn cannot promise; give files or columns");
    if (estimator->host_call)
        return ls_refuse(err, "under --min-workers a lost worker's outputs would never reach the "
                              "host call; leave one of them out");
    return ls_cluster_context_open_elastic((ls_elastic_task){.placement = &estimator->placement,
                                                             .stopping = &estimator->stop_requested,
                                                             .emit = emit,
                                                             .context = estimator},
                                           run->session.cluster_ctx, err);
}

/* It connects to the others first, so that they hear of any mistake here. */
static ls_status join_cluster(ls_run *run, const ls_data *data, const ls_data *validation,
                              ls_error *err)
{
    ls_cluster_context *cluster_ctx = run->session.cluster_ctx;
    ls_placement *placement = &run->estimator->placement;
    LS_TRY(ls_is_elastic(placement)
               ? connect_elastic(run, data, err)
               : ls_cluster_context_open(placement, ls_job_shared_values(run->options), "train",
                                         true, cluster_ctx, err));
    if (cluster_ctx->comm)
        LS_TRY(ls_comm_agree(cluster_ctx->comm, ls_run_use_of_data(run, validation), err));
    if (ls_reads_data(placement)) LS_TRY(ls_data_check(data, err));
    if (ls_reads_data(placement) && validation) LS_TRY(ls_data_check(validation, err));
    if (placement->worker > 0 || !cluster_ctx->endpoint) return LS_OK;
    return ls_evaluator_client_start(cluster_ctx->endpoint, ls_run_export_scored, run,
                                     &run->eval.client, err);
}

static ls_status load_eval_rows(ls_run *run, ls_error *err)
{
    const ls_cluster_context *cluster_ctx = run->session.cluster_ctx;
    const ls_data *data = run->estimator->eval_data;
    if (!data && !cluster_ctx->endpoint && run->options->run.eval_every > 0)
        return ls_refuse(err, "--eval-every needs --eval DATA");
    if (!data || run->estimator->placement.cluster.evaluator) return LS_OK;
    ls_status status = ls_load_scored_rows(&run->state.spec, cluster_ctx, data,
                                           &run->refit.eval_rows, &run->eval.rows, err);
    const bool picks = run->job->saving.export_best;
    if (status == LS_OK && (run->estimator->placement.worker_count > 1 || picks))
        status = ls_fingerprint(&run->state.spec, &run->eval.rows.examples, NULL,
                                &run->eval.fingerprint, err);
    if (status == LS_OK && cluster_ctx->comm)
        status = ls_comm_agree(cluster_ctx->comm,
                               ls_fingerprint_facts(json_object(), "--eval", run->eval.fingerprint),
                               err);
    if (status != LS_OK) ls_error_prefix(err, "--eval");
    return status;
}

/* A metric that these rows cannot give should fail now, and not after an epoch. */
static ls_status check_best_metric(ls_run *run, ls_error *err)
{
    const ls_training_rows *rows = &run->state.rows;
    const ls_job *job = run->job;
    const bool exports = job->saving.export_best, has_eval = run->eval.rows.examples.rows > 0;
    if (exports && !rows->validation && !has_eval && !run->session.cluster_ctx->endpoint)
        return ls_refuse(err, "--export-best needs --validation or --eval DATA");
    if (strcmp(job->validation.best_metric, "loss") == 0) return LS_OK;
    if (!rows->validation && !exports && ls_job_stated(job, LS_SETTING(validation.best_metric)))
        ls_estimator_warn(run->estimator,
                          "--best-metric has no effect without --validation or --export-best");
    if (!rows->validation && !(exports && has_eval)) return LS_OK;
    json_t *metrics = NULL;
    ls_status status = rows->validation
                           ? ls_run_score_validation(run, ls_run_scorer(run), &metrics, err)
                           : ls_evaluate(ls_run_scorer(run), &run->eval.rows, &metrics, err);
    if (status == LS_OK)
        status = ls_best_check(job, metrics, rows->validation ? "validation" : "--eval", err);
    json_decref(metrics);
    return status;
}

/* Only once the new job is known to be sound, so that a mistake in it costs no model. */
static ls_status start_afresh(const ls_run *run, ls_error *err)
{
    const ls_model_dir *directory = &run->model_dir;
    LS_TRY(ls_run_check_savable(run, err));
    LS_TRY(ls_job_json_remove(directory, err));
    if (!run->options->start.overwrite) return LS_OK;
    LS_TRY(ls_best_export_remove(directory, err));
    LS_TRY(ls_tensorboard_remove(directory, err));
    LS_TRY(ls_refit_remove(directory, err));
    return ls_model_dir_remove_checkpoints(directory, err);
}

/* The chief's files beside the checkpoints. */
static ls_status open_records(ls_run *run, const ls_init_source *init, ls_error *err)
{
    const ls_spec *spec = &run->state.spec;
    const ls_model_dir *directory = &run->model_dir;
    json_t *rows = run->state.rows.validation ? NULL : run->eval.fingerprint;
    const bool exports = spec->job->saving.export_best;
    if (exports)
        LS_TRY(ls_best_export_open(&run->best, directory, spec->job, !init->elsewhere, rows, err));
    if (init->elsewhere) LS_TRY(start_afresh(run, err));
    if (!ls_run_is_finished(run)) LS_TRY(ls_job_json_save(directory, spec, init, err));
    const uint64_t step = init->elsewhere ? 0 : run->progress.step;
    LS_TRY(ls_evaluation_log_open(directory, step, &run->eval.log, err));
    ls_tensorboard_open(&run->tensorboard, directory, &run->session, run->progress.step,
                        ls_estimator_warn, run->estimator);
    /* The last run may have been killed between a checkpoint and its export. */
    return exports ? ls_run_export_validated(run, err) : LS_OK;
}

/* The given settings were warned of already, but a model brings its own. */
static void warn_of_inherited_precision(ls_run *run)
{
    ls_estimator *estimator = run->estimator;
    const char *warning = ls_precision_warning(&estimator->placement, run->job->run.bf16);
    if (warning && !run->options->run.bf16) ls_estimator_warn(estimator, warning);
}

static void warn_of_uncalibrated_quantiles(const ls_run *run)
{
    const ls_heads *heads = &run->state.spec.heads;
    bool any = false;
    for (size_t i = 0; i < heads->count; i++)
        any |= heads->list[i].quantile_levels && !heads->list[i].quantile_shifts;
    if (any && !run->state.rows.validation && ls_run_is_chief(run))
        ls_estimator_warn(run->estimator,
                          "no rows are held out to calibrate the quantiles on, so their intervals "
                          "will probably be too narrow; give --validation or --folds");
}

static void warn_of_absent_graph(const ls_run *run)
{
    ls_error why = run->state.why_no_graph;
    if (why.status == LS_OK || run->refit.of) return;
    ls_error_prefix(
        &why, "the model's files can hold no graph, so they will not run without the model_fn");
    ls_estimator_emit(run->estimator, json_pack("{ss ss sb}", "event", "warning", "message",
                                                why.message, "lacks_graph", true));
}

static ls_status open_from(ls_run *run, const ls_data *data, const ls_data *validation,
                           ls_init_source *init, ls_error *err)
{
    LS_TRY(open_directory(run, data, validation, init, err));
    LS_TRY(open_state(run, data, validation, init, false, err));
    LS_TRY(ls_session_bind(&run->session, &run->state, run->refit.of != NULL, err));
    if (run->job->data.compat &&
        ls_ftrl_trains_loaded(run->job, run->state.weights, run->state.warm_start))
        ls_estimator_warn(run->estimator,
                          "under --compat, FTRL replaces each warm-started weight at its first "
                          "update, as in TensorFlow; to keep them, use --continue-from or another "
                          "optimizer, or leave out --compat");
    warn_of_inherited_precision(run);
    warn_of_absent_graph(run);
    warn_of_uncalibrated_quantiles(run);
    const ls_training_rows *rows = &run->state.rows;
    run->timetable =
        ls_timetable_of(run->job, rows->slots > 0 ? LS_NEVER : ls_epoch_steps(&rows->order));
    LS_TRY(load_eval_rows(run, err));
    LS_TRY(check_best_metric(run, err));
    if (!run->directory) return ls_run_check_savable(run, err);
    return ls_run_is_chief(run) ? open_records(run, init, err) : LS_OK;
}

ls_status ls_run_start(ls_run *run, const ls_data *data, const ls_data *validation, ls_error *err)
{
    ls_init_source init = {0};
    const ls_status status = open_from(run, data, validation, &init, err);
    ls_init_source_release(&init);
    if (status != LS_OK) return status;
    LS_TRY(ls_session_admit_workers(&run->session, ls_run_describe(run), err));
    ls_run_announce(run);
    run->announced = true;
    return LS_OK;
}

ls_status ls_run_open_described(ls_run *run, json_t *description, const ls_data *data,
                                const ls_data *validation, ls_error *err)
{
    ls_tensor_file stored = {.description = description};
    LS_TRY(open_state(run, data, validation, &(ls_init_source){.checkpoint = &stored}, true, err));
    return load_eval_rows(run, err);
}

ls_status ls_run_proceed(ls_run *run, json_t **out, ls_error *err)
{
    LS_TRY(ls_run_resume_evaluation(run, err));
    LS_TRY(ls_run_resume_validation(run, err));
    LS_TRY(ls_run_to_end(run, err));
    LS_TRY(ls_run_report(run, out, err));
    const ls_status status = ls_run_finish_evaluation(run, err);
    if (status != LS_OK && ls_run_is_chief(run) && run->directory)
        ls_error_prefix(err,
                        run->estimator->eval_data
                            ? "the model is saved in {file:%s}, but --eval failed"
                            : "the model is saved in {file:%s}, but its export failed",
                        run->directory);
    if (status == LS_OK && run->eval.metrics)
        *out = ls_json_put(*out, "eval", json_incref(run->eval.metrics));
    if (status == LS_OK && run->state.rows.ranked.rows > 0)
        return ls_run_rank_columns(run, out, err);
    return status;
}

ls_status ls_run_to_report(ls_run *run, const ls_data *data, const ls_data *validation,
                           json_t **out, ls_error *err)
{
    if (run->session.cluster_ctx->roster)
        return ls_run_lead_groups(run, data, validation, out, err);
    LS_TRY(ls_run_start(run, data, validation, err));
    return ls_run_proceed(run, out, err);
}

ls_status ls_run_publish(const ls_run *run, ls_status outcome, ls_error *err)
{
    /* After any other failure, a bucket keeps what it had at the last checkpoint. */
    if (outcome != LS_OK && outcome != LS_DIVERGED) return outcome;
    const ls_status status = ls_model_dir_publish(&run->model_dir, outcome == LS_OK ? err : NULL);
    return outcome == LS_OK ? status : outcome;
}

ls_run ls_run_begin(ls_estimator *estimator, ls_cluster_context *cluster_ctx)
{
    return (ls_run){.estimator = estimator,
                    .options = estimator->options,
                    .directory = estimator->directory,
                    .session = {.cluster_ctx = cluster_ctx},
                    .timetable = {.epoch_steps = LS_NEVER},
                    .steps = {.pace = estimator->placement.pace, .pause_step = LS_NEVER},
                    .saved = {.step = LS_NEVER}};
}

void ls_run_release_model(ls_run *run)
{
    ls_tensorboard_close(&run->tensorboard);
    ls_examples_release(&run->eval.rows.examples);
    ls_session_unbind(&run->session);
    ls_train_state_release(&run->state);
    run->job = NULL;
}

void ls_run_release(ls_run *run)
{
    ls_best_export_release(&run->best);
    json_decref(run->eval.metrics);
    json_decref(run->eval.fingerprint);
    json_decref(run->saved.given);
    json_decref(run->saved.origin);
    ls_evaluation_log_close(&run->eval.log);
    ls_progress_release(&run->progress);
    ls_kept_rows_release(&run->refit.rows);
    ls_kept_rows_release(&run->refit.eval_rows);
    ls_run_release_model(run);
}

void ls_run_reset(ls_run *run)
{
    ls_run fresh = ls_run_begin(run->estimator, run->session.cluster_ctx);
    fresh.options = run->options;
    fresh.directory = run->directory;
    fresh.model_dir = run->model_dir;
    fresh.eval.client = run->eval.client;
    fresh.refit =
        (ls_refit){.of = run->refit.of, .imposed = run->refit.imposed, .heads = run->refit.heads};
    fresh.announced = run->announced;
    ls_run_release(run);
    *run = fresh;
}

static ls_status train(ls_run *run, const ls_data *data, const ls_data *validation, json_t **out,
                       ls_error *err)
{
    LS_TRY(join_cluster(run, data, validation, err));
    if (ls_is_elastic(&run->estimator->placement) && !ls_run_is_chief(run))
        return ls_run_follow_groups(run, data, validation, out, err);
    LS_TRY(ls_run_to_report(run, data, validation, out, err));
    if (*out && ls_will_refit(run->job)) LS_TRY(ls_run_refit(run, out, err));
    if (ls_run_is_chief(run)) ls_run_warn_of_metrics(run, *out);
    return LS_OK;
}

ls_status ls_train(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                   json_t **out, ls_error *err)
{
    ls_cluster_context cluster_ctx = {0};
    ls_run run = ls_run_begin(estimator, &cluster_ctx);
    ls_error why = {0};
    *out = NULL;
    why.status = train(&run, data, validation, out, &why);
    /* A directory that has gone undoes a success, and explains a failure. */
    if (run.model_dir.path) (void)ls_model_dir_check(&run.model_dir, &why);
    ls_evaluator_client_stop(run.eval.client, &why);
    why.status = ls_run_publish(&run, why.status, &why);
    if (why.status == LS_OK && run.best.record)
        *out = ls_json_put(*out, "best_export", json_incref(run.best.record));
    if (why.status == LS_OK && !*out) (void)ls_fail_memory(&why);
    if (run.announced) ls_run_announce_end(&run, *out, &why);
    ls_cluster_context_dismiss_workers(&cluster_ctx, *out, &why);
    if (why.status != LS_OK) json_decref(*out);
    ls_run_release(&run);
    ls_cluster_context_close(&cluster_ctx, why.status == LS_INTERRUPTED ? NULL : &why);
    ls_model_dir_close(&run.model_dir);
    return ls_error_pass(err, &why);
}
