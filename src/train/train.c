#include <inttypes.h>

#include "base/os/clock.h"
#include "train/refit.h"
#include "train/run.h"

bool ls_run_is_out_of_patience(const ls_run *run)
{
    const ls_progress *progress = &run->progress;
    return progress->gain_step > 0 && progress->step - progress->gain_step >= run->patience_steps;
}

bool ls_run_is_finished(const ls_run *run)
{
    return run->progress.step >= run->last_step || ls_run_is_out_of_patience(run) ||
           ls_session_is_exhausted(&run->session, run->progress.step);
}

static bool is_still(const ls_run *run)
{
    return ls_session_is_still(&run->session, run->progress.step);
}

static bool is_time_to_save(const ls_run *run)
{
    return ls_now() - run->saved_at >= run->session.spec.job->saving.checkpoint_seconds;
}

/* The steps before a failure of the input or of a peer are sound, and are kept. */
static ls_status run_loop(ls_run *run, ls_error *err)
{
    const ls_status status = ls_run_loop(run, err);
    if (status == LS_OK && ls_progress_own_steps(&run->progress) == 0)
        return ls_fail(err, LS_BAD_DATA, "the input_fn gave no rows");
    if (status != LS_OK && !run->weights_dirty && is_still(run) &&
        ls_progress_own_steps(&run->progress) > 0)
        (void)ls_run_save(run, NULL);
    if (status != LS_OK && status != LS_DIVERGED && run->saved_step != LS_NEVER &&
        ls_comm_is_leader(run->cluster_ctx->comm))
        ls_error_append(err, "; step %" PRIu64 " is saved", run->saved_step);
    return status;
}

typedef struct wishes {
    bool stop, save, finish;
    const char *stopper; /* the first task that asked to stop */
} wishes;

/* Any worker's request counts, and the chief's clock sets the length of the next loop. */
static ls_status hear_wishes(ls_run *run, wishes *all, ls_error *err)
{
    ls_comm *comm = run->cluster_ctx->comm;
    *all = (wishes){.stop = atomic_load(&run->estimator->stop_requested),
                    .save = atomic_exchange(&run->estimator->save_requested, false),
                    .finish = !run->refit_of && atomic_load(&run->estimator->finish_requested)};
    /* A length that the user fixed is left alone. */
    run->loop_steps =
        run->pace.seconds == 0
            ? run->pace.steps
            : ls_tensorboard_fit_loop(&run->tensorboard, run->progress.step, run->pace.steps);
    if (!all->stop) all->stopper = ls_shard_client_stopper(run->cluster_ctx->shard_client);
    all->stop |= all->stopper != NULL;
    if (!comm) return LS_OK;
    ls_writer own = {0};
    ls_write_word(&own, all->stop);
    ls_write_word(&own, all->save);
    ls_write_word(&own, all->finish);
    ls_write_word(&own, run->loop_steps - 1);
    ls_rank_messages received;
    ls_status status = ls_comm_all_gather_bytes(comm, &own, own.bytes.size, &received, err);
    for (size_t rank = 0; status == LS_OK && rank < received.count; rank++) {
        ls_reader reader = ls_reader_of(&received.by_rank[rank]);
        if (ls_read_word(&reader, 1) != 0 && !all->stopper) all->stopper = ls_comm_name(comm, rank);
        all->stop |= all->stopper != NULL;
        all->save |= ls_read_word(&reader, 1) != 0;
        all->finish |= ls_read_word(&reader, 1) != 0;
        const uint64_t steps = ls_read_word(&reader, INT64_MAX) + 1;
        if (rank == 0) run->loop_steps = steps;
        status = ls_reader_finish(&reader, ls_comm_name(comm, rank), err);
    }
    ls_rank_messages_release(&received);
    return status;
}

/* No worker reports success, or a stop, before the chief has saved. */
static ls_status await_chief(const ls_run *run, ls_error *err)
{
    return run->cluster_ctx->comm ? ls_comm_barrier(run->cluster_ctx->comm, err) : LS_OK;
}

/* For a run that finds itself at its end, where no loop brought it. */
static ls_status close_here(ls_run *run, ls_error *err)
{
    const uint64_t step = run->progress.step;
    if (step > run->last_step) {
        ls_error warning;
        ls_error_set(&warning, LS_OK,
                     "%s is already at step %" PRIu64 ", past the %" PRIu64
                     " asked for; for a shorter run, use a new --model-dir",
                     run->directory, step, run->last_step);
        ls_estimator_warn(run->estimator, warning.message);
    }
    if (step == run->last_step && run->session.rows.validation && !ls_run_ends_epoch(run) &&
        run->progress.model_step != step)
        LS_TRY(ls_run_validate(run, err));
    return ls_run_save(run, err);
}

static ls_status advance(ls_run *run, ls_error *err)
{
    LS_TRY(run_loop(run, err));
    const uint64_t step = run->progress.step;
    if (run->session.rows.validation && (ls_run_ends_epoch(run) || step == run->last_step))
        LS_TRY(ls_run_validate(run, err));

    const bool due = step % run->checkpoint_steps == 0 ||
                     (run->evaluator && step % run->eval_steps == 0) ||
                     (is_time_to_save(run) && is_still(run));
    if (due || ls_run_is_finished(run)) LS_TRY(ls_run_save(run, err));
    return ls_run_evaluate(run, err);
}

/* With servers, other workers are ahead of the run's account. This lets them start nothing more,
 * and catches up. */
static ls_status come_to_rest(ls_run *run, ls_error *err)
{
    run->pause_step = ls_coordinator_pause(run->cluster_ctx->coordinator);
    while (!is_still(run))
        LS_TRY(advance(run, err));
    run->pause_step = LS_NEVER;
    return is_time_to_save(run) ? ls_run_save(run, err) : LS_OK;
}

static ls_status take_turn(ls_run *run, ls_error *err)
{
    wishes asked;
    LS_TRY(hear_wishes(run, &asked, err));
    if (run->session.shared && (asked.stop || asked.save || asked.finish || is_time_to_save(run))) {
        LS_TRY(come_to_rest(run, err));
        if (ls_run_is_finished(run)) return LS_OK;
    }

    if (asked.finish && !asked.stop) {
        run->cut_short = true;
        run->last_step = run->progress.step;
        return close_here(run, err);
    }
    if (asked.stop || asked.save) LS_TRY(ls_run_save(run, err));
    if (!asked.stop) return advance(run, err);
    LS_TRY(await_chief(run, err));
    ls_error_set(err, LS_INTERRUPTED, "stopped at step %" PRIu64 " and saved %s%s",
                 run->progress.step, ls_comm_is_leader(run->cluster_ctx->comm) ? "in " : "by ",
                 ls_comm_is_leader(run->cluster_ctx->comm) ? run->directory : "the chief");
    if (asked.stopper) ls_error_append(err, ", as {peer:%s} asked", asked.stopper);
    ls_error_append(err, run->estimator->options->start.overwrite
                             ? "; the same command without --overwrite resumes"
                             : "; the same command resumes");
    return LS_INTERRUPTED;
}

/* A request to stop ends the wait. */
static void delay_first_batch(const ls_run *run)
{
    const double end = ls_now() + (double)run->options->run.initial_infeed_sleep_secs;
    while (ls_now() < end && !atomic_load(&run->estimator->stop_requested))
        ls_nap();
}

static ls_status run_to_end(ls_run *run, ls_error *err)
{
    if (ls_run_is_finished(run))
        LS_TRY(close_here(run, err));
    else
        delay_first_batch(run);
    run->saved_at = ls_now();
    while (!ls_run_is_finished(run))
        LS_TRY(take_turn(run, err));
    ls_tensorboard_finish(&run->tensorboard, run->progress.step);
    return await_chief(run, err);
}

ls_status ls_run_to_report(ls_run *run, const ls_data *data, const ls_data *validation,
                           json_t **out, ls_error *err)
{
    LS_TRY(ls_run_start(run, data, validation, err));
    LS_TRY(ls_run_resume_validation(run, err));
    LS_TRY(run_to_end(run, err));
    LS_TRY(ls_run_report(run, out, err));
    const ls_status status = ls_run_finish_evaluation(run, err);
    if (status != LS_OK && ls_comm_is_leader(run->cluster_ctx->comm))
        ls_error_prefix(err, "the model is saved in {file:%s}, but %s failed", run->directory,
                        run->estimator->eval_data ? "--eval" : "its export");
    if (status == LS_OK && run->eval) *out = ls_json_put(*out, "eval", json_incref(run->eval));
    return status;
}

ls_run ls_run_begin(ls_estimator *estimator, ls_cluster_context *cluster_ctx)
{
    return (ls_run){.estimator = estimator,
                    .options = estimator->options,
                    .directory = estimator->directory,
                    .cluster_ctx = cluster_ctx,
                    .pace = estimator->placement.pace,
                    .saved_step = LS_NEVER,
                    .pause_step = LS_NEVER};
}

void ls_run_release_model(ls_run *run)
{
    ls_tensorboard_close(&run->tensorboard);
    ls_examples_release(&run->eval_rows.examples);
    ls_session_release(&run->session);
}

void ls_run_release(ls_run *run)
{
    ls_best_export_release(&run->best);
    json_decref(run->eval);
    json_decref(run->eval_fingerprint);
    json_decref(run->given);
    json_decref(run->origin);
    ls_evaluation_log_close(&run->evaluations);
    ls_progress_release(&run->progress);
    ls_kept_rows_release(&run->kept);
    ls_kept_rows_release(&run->kept_eval);
    ls_run_release_model(run);
}

static ls_status train(ls_run *run, const ls_data *data, const ls_data *validation, json_t **out,
                       ls_error *err)
{
    LS_TRY(ls_run_join_cluster(run, data, validation, err));
    LS_TRY(ls_run_to_report(run, data, validation, out, err));
    if (*out && ls_will_refit(run->session.spec.job)) LS_TRY(ls_run_refit(run, out, err));
    if (ls_comm_is_leader(run->cluster_ctx->comm)) ls_run_warn_of_metrics(run, *out);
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
    ls_evaluator_client_stop(run.evaluator, &why);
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
