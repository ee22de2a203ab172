/* A run's checkpoints. */
#include <inttypes.h>

#include "base/os/clock.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"
#include "train/run/run.h"

static json_t *describe_job(const ls_run *run)
{
    const ls_spec *spec = &run->state.spec;
    json_t *description =
        ls_json_put(ls_spec_describe(spec), "given", json_incref(run->saved.given));
    return ls_json_put(description, "data", json_incref(run->state.rows.fingerprints));
}

json_t *ls_run_describe(const ls_run *run)
{
    return ls_progress_describe(&run->progress, describe_job(run));
}

static ls_status describe_checkpoint(const ls_run *run, json_t **out, ls_error *err)
{
    ls_digest digest;
    if (run->state.spec.custom.build) LS_TRY(ls_weights_digest(run->state.weights, &digest, err));
    json_t *description = describe_job(run);
    if (run->state.spec.custom.build) {
        description =
            ls_json_put(description, "variables", ls_weights_describe(run->state.weights));
        description = ls_json_put(description, "weights_digest", json_string(digest.hex));
    }
    if (run->saved.origin)
        description = ls_json_put(description, "origin", json_incref(run->saved.origin));
    if (run->refit.of && run->progress.step == run->timetable.last_step)
        description = ls_json_put(description, "refit_finished", json_true());
    if (run->refit.of)
        description = ls_json_put(description, "refit_of", json_string(run->refit.of));
    if (run->saved.validation_due)
        description = ls_json_put(description, "validation_due", json_true());
    *out = ls_progress_describe(&run->progress, description);
    return *out ? LS_OK : ls_fail_memory(err);
}

ls_status ls_run_check_savable(const ls_run *run, ls_error *err)
{
    json_t *description = ls_run_describe(run);
    const ls_status status = description
                                 ? ls_checkpoint_check_header(description, run->state.weights, err)
                                 : ls_fail_memory(err);
    json_decref(description);
    return status;
}

static ls_status keep_in_memory(const ls_run *run, const json_t *description, ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    ls_atomic_file *memory = NULL;
    ls_status status = ls_atomic_file_open_in_memory(LS_IN_MEMORY, &memory, err);
    if (status == LS_OK)
        status = ls_checkpoint_commit(memory, description, run->state.weights, false, err);
    ls_atomic_file_destroy(status == LS_OK ? estimator->memory : memory);
    if (status != LS_OK) return status;
    estimator->memory = memory;
    estimator->access = run->model_dir.access;
    return LS_OK;
}

ls_status ls_run_write_checkpoint(const ls_run *run, ls_error *err)
{
    LS_TRY(ls_session_fetch_weights(&run->session, err));
    json_t *description = NULL;
    LS_TRY(describe_checkpoint(run, &description, err));
    const ls_status status = run->directory
                                 ? ls_model_dir_save(&run->model_dir, run->progress.step,
                                                     description, run->state.weights, err)
                                 : keep_in_memory(run, description, err);
    json_decref(description);
    if (status == LS_DIVERGED) return ls_run_diverged(run, run->progress.step, err);
    if (status != LS_OK && status != LS_CONFLICT && run->saved.step != LS_NEVER)
        ls_error_append(err, "; the checkpoint of step %" PRIu64 " is intact", run->saved.step);
    return status;
}

/* Nothing resumes from memory, so only the weights to predict with are kept there. */
static ls_status save_if_served(ls_run *run, ls_error *err)
{
    const ls_progress *progress = &run->progress;
    run->saved.time = ls_now();
    const bool served =
        progress->model ? progress->model_step == progress->step : ls_run_is_finished(run);
    return served ? ls_run_write_checkpoint(run, err) : LS_OK;
}

ls_status ls_run_save_again(ls_run *run, ls_error *err)
{
    if (!ls_run_is_chief(run)) return LS_OK;
    if (!run->directory) return save_if_served(run, err);
    const uint64_t step = run->progress.step;
    LS_TRY(ls_run_write_checkpoint(run, err));
    run->saved.step = step;
    run->saved.time = ls_now();
    ls_evaluator_client_offer(run->eval.client, run->model_dir.path, step, false);
    if (!run->refit.of) ls_estimator_emit(run->estimator, ls_run_event(run, "checkpoint"));
    return ls_model_dir_prune(&run->model_dir, run->job->saving.keep_checkpoints, err);
}

ls_status ls_run_save(ls_run *run, ls_error *err)
{
    return run->saved.step == run->progress.step ? LS_OK : ls_run_save_again(run, err);
}
