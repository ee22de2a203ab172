#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "estimator/job.h"
#include "estimator/metrics.h"
#include "estimator/run.h"
#include "lockstep/version.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"

static json_t *describe_checkpoint(const ls_run *run)
{
    const ls_session *session = &run->session;
    const ls_spec *spec = &session->spec;
    json_t *description =
        json_pack("{ss ss so sO sO sO sO}", "release", ls_version(), "model",
                  spec->own.build ? "own" : "dnn", "settings", ls_job_values(spec->settings),
                  "given", run->given, "head", spec->head.description, "columns",
                  spec->features.description, "data", session->rows.fingerprints);
    if (spec->own.build)
        description = ls_json_put(description, "variables", ls_weights_describe(session->weights));
    return ls_progress_describe(&run->progress, description);
}

static ls_status write_checkpoint(ls_run *run, ls_error *err)
{
    const uint64_t step = run->progress.step;
    json_t *description = describe_checkpoint(run);
    const ls_status status =
        description ? ls_checkpoint_write(ls_checkpoint_path(run->directory, step).text,
                                          description, run->session.weights, err)
                    : ls_fail_memory(err);
    json_decref(description);
    if (status == LS_DIVERGED) return ls_run_diverged(run, step, err);
    if (status != LS_OK && run->saved_step != LS_NEVER)
        ls_error_append(err, "; the checkpoint of step %" PRIu64 " is intact", run->saved_step);
    if (status != LS_OK) return status;

    run->saved_step = step;
    run->saved_at = ls_now();
    ls_run_emit(run, ls_run_event(run, "checkpoint"));
    const int64_t keep = ls_settings_int(run->session.spec.settings, "keep_checkpoints");
    return ls_model_dir_prune(run->directory, (size_t)keep, err);
}

static ls_status save(ls_run *run, ls_error *err)
{
    return run->saved_step == run->progress.step ? LS_OK : write_checkpoint(run, err);
}

static ls_status describe_model(const ls_run *run, json_t *metrics, json_t **out, ls_error *err)
{
    ls_digest digest;
    LS_TRY(ls_weights_digest(run->session.weights, &digest, err));
    *out = json_pack("{ss sO*}", "weights_digest", digest.hex, "validation", metrics);
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status validate(ls_run *run, bool *best, ls_error *err)
{
    const ls_session *session = &run->session;
    json_t *metrics = NULL, *model = NULL;
    ls_status status =
        ls_evaluate((ls_scorer){&session->spec, session->weights, &session->site},
                    session->rows.validation, session->rows.validation_rows, &metrics, err);
    const double loss = ls_report_number(ls_report_view(metrics), "loss");
    if (status == LS_DIVERGED || (status == LS_OK && isnan(loss))) {
        ls_error_set(err, LS_DIVERGED, "the validation loss is not finite");
        status = ls_run_diverged(run, run->progress.step, err);
    }
    if (status == LS_OK) status = describe_model(run, metrics, &model, err);
    if (status == LS_OK) {
        const bool ends_epoch = run->progress.step % run->epoch_steps == 0;
        *best = ls_progress_validate(&run->progress, loss, ends_epoch, model);
        json_t *event = ls_json_put(ls_run_event(run, "validation"), "best", json_boolean(*best));
        ls_run_emit(run, ls_json_put(event, "metrics", json_incref(metrics)));
    }
    json_decref(metrics);
    json_decref(model);
    return status;
}

static bool out_of_patience(const ls_run *run)
{
    const ls_progress *progress = &run->progress;
    return progress->gain_step > 0 && progress->step - progress->gain_step >= run->patience_steps;
}

static bool finished(const ls_run *run)
{
    return run->progress.step >= run->last_step || out_of_patience(run) ||
           ls_loop_exhausted(run->session.loop);
}

/* The steps before a failure of the user's input_fn or host call are sound, and are kept. */
static ls_status run_loop(ls_run *run, ls_error *err)
{
    const ls_status status = ls_run_loop(run, err);
    if (status == LS_OK && run->progress.step == 0)
        return ls_fail(err, LS_BAD_DATA, "the input_fn gave no rows");
    if (status != LS_OK && !run->diverged && run->progress.step > 0 && save(run, NULL) == LS_OK)
        ls_error_append(err, "; step %" PRIu64 " is saved", run->progress.step);
    return status;
}

static ls_status run_to_end(ls_run *run, ls_error *err)
{
    const double period = ls_settings_float(run->session.spec.settings, "checkpoint_seconds");
    while (!finished(run)) {
        if (atomic_load(&run->estimator->stop_requested)) {
            LS_TRY(save(run, err));
            return ls_fail(err, LS_INTERRUPTED,
                           "stopped at step %" PRIu64 " and saved in %s; the same command resumes",
                           run->progress.step, run->directory);
        }
        LS_TRY(run_loop(run, err));
        const uint64_t step = run->progress.step;
        bool best = false;
        if (run->session.rows.validation &&
            (step % run->epoch_steps == 0 || step == run->last_step))
            LS_TRY(validate(run, &best, err));
        if (atomic_exchange(&run->estimator->save_requested, false) || best || finished(run) ||
            step % run->checkpoint_steps == 0 || ls_now() - run->saved_at >= period)
            LS_TRY(save(run, err));
    }
    return LS_OK;
}

/* For a run whose checkpoint is already at the end that is now asked for, or past it. */
static ls_status close_resumed(ls_run *run, ls_error *err)
{
    const uint64_t step = run->progress.step;
    if (step > run->last_step) {
        ls_error warning;
        ls_error_set(&warning, LS_OK,
                     "%s is already at step %" PRIu64 ", past the %" PRIu64
                     " asked for; for a shorter run, use a new --model-dir",
                     run->directory, step, run->last_step);
        ls_run_warn(run, warning.message);
    }
    bool best = false;
    if (step == run->last_step && run->session.rows.validation && step % run->epoch_steps != 0 &&
        run->progress.model_step != step)
        LS_TRY(validate(run, &best, err));
    return best ? write_checkpoint(run, err) : LS_OK;
}

/* A request to stop ends the wait. */
static void delay_first_batch(const ls_run *run)
{
    const double end =
        ls_now() + ls_settings_float(run->estimator->settings, "initial_infeed_sleep_secs");
    while (ls_now() < end && !atomic_load(&run->estimator->stop_requested))
        (void)nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

static uint64_t steps_in(const ls_settings *job, const char *name, uint64_t unit)
{
    return ls_settings_given(job, name) ? (uint64_t)ls_settings_int(job, name) * unit : LS_NEVER;
}

static ls_status open_session(ls_run *run, const ls_data *data, const ls_data *validation,
                              const ls_tensor_file *checkpoint, ls_error *err)
{
    const ls_estimator *estimator = run->estimator;
    if (checkpoint) {
        LS_TRY(ls_progress_parse(checkpoint->description, &run->progress, err));
        run->given = json_incref(json_object_get(checkpoint->description, "given"));
        run->saved_step = run->progress.step;
    }
    if (!run->given) run->given = ls_job_given_names(estimator->settings);
    if (!run->given) return ls_fail_memory(err);
    const ls_session_request request = {
        estimator->settings, &estimator->placement,       data, validation, checkpoint,
        estimator->own,      estimator->host_call != NULL};
    return ls_session_open(&request, &run->session, err);
}

static ls_status begin(ls_run *run, const ls_data *data, const ls_data *validation, ls_error *err)
{
    LS_TRY(ls_data_check(data, err));
    if (validation) LS_TRY(ls_data_check(validation, err));
    LS_TRY(ls_model_dir_lock(run->directory, &run->lock, err));
    ls_tensor_file *checkpoint = NULL;
    LS_TRY(ls_model_dir_resume(run->directory, ls_run_warn, run, &checkpoint, err));
    const ls_status status = open_session(run, data, validation, checkpoint, err);
    ls_tensor_file_close(checkpoint);
    if (status != LS_OK) return status;

    const ls_settings *job = run->session.spec.settings;
    run->epoch_steps = data->input_fn ? LS_NEVER : ls_epoch_steps(&run->session.rows.order);
    run->last_step = ls_min(steps_in(job, "epochs", run->epoch_steps), steps_in(job, "steps", 1));
    run->patience_steps = steps_in(job, "patience", run->epoch_steps);
    run->checkpoint_steps = steps_in(job, "checkpoint_steps", 1);
    run->first_examples = run->progress.examples;
    ls_run_announce(run);
    if (finished(run)) return close_resumed(run, err);
    delay_first_batch(run);
    run->saved_at = ls_now();
    return LS_OK;
}

static ls_status summarise(const ls_run *run, json_t **out, ls_error *err)
{
    const ls_progress *progress = &run->progress;
    json_t *model = json_incref(progress->model);
    if (!model) LS_TRY(describe_model(run, NULL, &model, err));
    const double epochs = run->epoch_steps == LS_NEVER
                              ? (double)NAN
                              : (double)progress->step / (double)run->epoch_steps;
    *out = json_pack("{sI so sI sf sb sI}", "step", (json_int_t)progress->step, "epochs",
                     ls_json_number(epochs), "examples", (json_int_t)progress->examples,
                     "examples_per_second", ls_run_examples_per_second(run), "stopped_early",
                     progress->step < run->last_step && out_of_patience(run), "model_step",
                     (json_int_t)(progress->model ? progress->model_step : progress->step));
    if (json_object_update_new(*out, model) == 0) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return ls_fail_memory(err);
}

ls_status ls_train(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                   json_t **out, ls_error *err)
{
    ls_run run = {estimator, ls_settings_text(estimator->settings, "model_dir"), .lock = -1,
                  .pace = estimator->placement.pace, .saved_step = LS_NEVER};
    ls_status status = begin(&run, data, validation, err);
    if (status == LS_OK) status = run_to_end(&run, err);
    if (status == LS_OK) status = summarise(&run, out, err);
    json_decref(run.given);
    ls_progress_release(&run.progress);
    ls_session_release(&run.session);
    if (run.lock >= 0) (void)close(run.lock);
    return status;
}
