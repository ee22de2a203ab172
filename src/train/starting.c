/* All that a run does before its first step. */
#include "model/source_files.h"
#include "score/metrics.h"
#include "train/job_json.h"
#include "train/refit.h"
#include "train/run.h"
#include "train/warm_start/ftrl_state.h"

static uint64_t or_never(uint64_t steps)
{
    return steps > 0 ? steps : LS_NEVER;
}

static ls_status open_session(ls_run *run, const ls_data *data, const ls_data *validation,
                              const ls_init_source *init, ls_error *err)
{
    const ls_estimator *estimator = run->estimator;
    const ls_tensor_file *checkpoint = init->checkpoint;
    if (checkpoint) {
        LS_TRY(ls_progress_parse(checkpoint->description, &run->progress, err));
        if (!ls_takes_new_rows(checkpoint->description))
            run->given = json_incref(json_object_get(checkpoint->description, "given"));
        if (!init->elsewhere) run->saved_step = run->progress.step;
        run->validation_due =
            !ls_takes_new_rows(checkpoint->description) &&
            json_is_true(json_object_get(checkpoint->description, "validation_due"));
    }
    run->origin = json_incref(init->record);
    if (!run->given) run->given = ls_job_given_names(run->options);
    if (!run->given) return ls_fail_memory(err);
    const ls_session_request request = {.settings = estimator->settings,
                                        .imposed = run->imposed,
                                        .options = run->options,
                                        .directory = run->directory,
                                        .cluster_ctx = run->cluster_ctx,
                                        .data = data,
                                        .validation = validation,
                                        .checkpoint = checkpoint,
                                        .custom = estimator->custom,
                                        .has_host_call = estimator->host_call && !run->refit_of,
                                        .first_step = run->progress.first_step,
                                        .warm_model = init->warm_model,
                                        .kept = &run->kept,
                                        .is_refit = run->refit_of != NULL};
    return ls_session_open(&request, &run->session, err);
}

/* Its files are no more readable than anything that goes into them. */
static ls_status open_directory(ls_run *run, const ls_data *data, const ls_data *validation,
                                ls_init_source *init, ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    ls_comm *comm = run->cluster_ctx->comm;
    if (ls_comm_is_leader(comm)) {
        ls_access access = run->model_dir.access;
        ls_access_restrict_by_data(&access, data, run->directory);
        ls_access_restrict_by_data(&access, validation, run->directory);
        ls_access_restrict_by_data(&access, estimator->eval_data, run->directory);
        ls_access_restrict_by_job(&access, estimator->settings, run->directory);
        LS_TRY(ls_model_dir_open(run->directory, access, &run->model_dir, err));
    }
    LS_TRY(ls_init_source_open(run->options, &run->model_dir, comm, ls_estimator_warn, estimator,
                               init, err));
    const ls_tensor_file *model = init->checkpoint ? init->checkpoint : init->warm_model;
    if (model && ls_comm_is_leader(comm))
        ls_access_restrict(&run->model_dir.access, model->path, run->directory);
    return LS_OK;
}

/* It connects to the others first, so that they hear of any mistake here. */
ls_status ls_run_join_cluster(ls_run *run, const ls_data *data, const ls_data *validation,
                              ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    ls_placement *placement = &estimator->placement;
    LS_TRY(ls_cluster_context_open(placement, ls_job_shared_values(run->options), "train", true,
                                   run->cluster_ctx, err));
    if (run->cluster_ctx->comm)
        LS_TRY(ls_comm_agree(run->cluster_ctx->comm,
                             json_pack("{sb sb}", "the use of validation data", validation != NULL,
                                       "the use of --eval data",
                                       estimator->eval_data && !placement->cluster.evaluator),
                             err));
    if (ls_reads_data(placement)) LS_TRY(ls_data_check(data, err));
    if (ls_reads_data(placement) && validation) LS_TRY(ls_data_check(validation, err));
    if (placement->worker > 0 || !run->cluster_ctx->endpoint) return LS_OK;
    return ls_evaluator_client_start(run->cluster_ctx->endpoint, ls_run_export_scored, run,
                                     &run->evaluator, err);
}

static void read_schedule(ls_run *run)
{
    const ls_session *session = &run->session;
    const ls_job *job = session->spec.job;
    run->epoch_steps =
        session->rows.infeed.slots > 0 ? LS_NEVER : ls_epoch_steps(&session->rows.order);
    run->last_step = job->run.last_step;
    run->patience_steps = or_never(job->validation.patience * run->epoch_steps);
    run->checkpoint_steps = or_never(job->saving.checkpoint_steps);
    run->eval_steps = or_never(job->run.eval_every);
    run->listen_steps = or_never(job->run.listen_every);
    run->first_examples = run->progress.examples;
}

/* A metric that these rows cannot give should fail now, and not after an epoch. */
static ls_status check_best_metric(ls_run *run, ls_error *err)
{
    const ls_training_rows *rows = &run->session.rows;
    const ls_job *job = run->session.spec.job;
    const bool exports = job->saving.export_best, has_eval = run->eval_rows.examples.rows > 0;
    if (exports && !rows->validation && !has_eval && !run->cluster_ctx->endpoint)
        return ls_fail(err, LS_INVALID_ARGUMENT, "--export-best needs --validation or --eval DATA");
    if (strcmp(job->validation.best_metric, "loss") == 0) return LS_OK;
    if (!rows->validation && !exports && ls_job_stated(job, LS_SETTING(validation.best_metric)))
        ls_estimator_warn(run->estimator,
                          "--best-metric has no effect without --validation or --export-best");
    if (!rows->validation && !(exports && has_eval)) return LS_OK;
    json_t *metrics = NULL;
    ls_status status = ls_evaluate(
        ls_run_scorer(run), rows->validation ? rows->validation : &run->eval_rows, &metrics, err);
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
    const ls_spec *spec = &run->session.spec;
    const ls_model_dir *directory = &run->model_dir;
    json_t *rows = run->session.rows.validation ? NULL : run->eval_fingerprint;
    const bool exports = spec->job->saving.export_best;
    if (exports)
        LS_TRY(ls_best_export_open(&run->best, directory, spec->job, !init->elsewhere, rows, err));
    if (init->elsewhere) LS_TRY(start_afresh(run, err));
    if (!ls_run_is_finished(run)) LS_TRY(ls_job_json_save(directory, spec, init, err));
    const uint64_t step = init->elsewhere ? 0 : run->progress.step;
    LS_TRY(ls_evaluation_log_open(directory, step, &run->evaluations, err));
    ls_tensorboard_open(&run->tensorboard, directory, &run->session, run->progress.step,
                        ls_estimator_warn, run->estimator);
    /* The last run may have been killed between a checkpoint and its export. */
    return exports ? ls_run_export_validated(run, err) : LS_OK;
}

/* The given settings were warned of already, but a model brings its own. */
static void warn_of_inherited_precision(ls_run *run)
{
    ls_estimator *estimator = run->estimator;
    const char *warning =
        ls_precision_warning(&estimator->placement, run->session.spec.job->run.bf16);
    if (warning && !run->options->run.bf16) ls_estimator_warn(estimator, warning);
}

static ls_status open_from(ls_run *run, const ls_data *data, const ls_data *validation,
                           ls_init_source *init, ls_error *err)
{
    LS_TRY(open_directory(run, data, validation, init, err));
    LS_TRY(open_session(run, data, validation, init, err));
    const ls_session *session = &run->session;
    if (session->spec.job->data.compat &&
        ls_ftrl_trains_loaded(session->spec.job, session->weights, session->warm_start))
        ls_estimator_warn(run->estimator,
                          "under --compat, FTRL replaces each warm-started weight at its first "
                          "update, as in TensorFlow; to keep them, use --continue-from or another "
                          "optimizer, or leave out --compat");
    warn_of_inherited_precision(run);
    read_schedule(run);
    LS_TRY(ls_run_prepare_evaluation(run, err));
    LS_TRY(check_best_metric(run, err));
    return ls_comm_is_leader(run->cluster_ctx->comm) ? open_records(run, init, err) : LS_OK;
}

ls_status ls_run_start(ls_run *run, const ls_data *data, const ls_data *validation, ls_error *err)
{
    ls_init_source init = {0};
    const ls_status status = open_from(run, data, validation, &init, err);
    ls_init_source_release(&init);
    if (status != LS_OK) return status;
    if (run->session.shared)
        LS_TRY(ls_session_send_config(&run->session, ls_run_describe(run),
                                      run->estimator->host_call != NULL, err));
    ls_run_announce(run);
    run->announced = true;
    return ls_run_resume_evaluation(run, err);
}
