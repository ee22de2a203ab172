/* The training loop. Steps run in loops, each of which ends where the host has something to do:
 * validate, save, evaluate, or obey a request. */
#include <inttypes.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "train/run/run.h"

ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err)
{
    const ls_job *job = run->job;
    const bool raw = job->data.numeric_encoding == LS_RAW_NUMBERS || job->data.columns[LS_DEEP];
    ls_error_prefix(err, "training diverged at step %" PRIu64, step);
    ls_error_append(err, "; ");
    ls_append_tower_option(err, job, job->towers, LS_TERM(learning_rate));
    ls_error_append(err, " %g is probably too high%s%s", job->towers->optimizer.learning_rate,
                    raw ? ", or the raw numbers too large" : "",
                    run->state.spec.heads.list->weight ? ", or the row weights too large" : "");
    if (run->saved.step != LS_NEVER)
        ls_error_append(err, ". The checkpoint of step %" PRIu64 " is intact", run->saved.step);
    if (err) err->status = LS_DIVERGED;
    return LS_DIVERGED;
}

typedef struct accounting {
    ls_run *run;
    ls_outfeed outfeed;
    uint64_t host_call_steps;
    ls_error failure;
} accounting;

static double first_shard_loss(const ls_outfeed *outfeed)
{
    size_t rows = 0;
    const float *losses = ls_outfeed_values(outfeed, "losses", 0, &rows, NULL);
    double sum = 0;
    for (size_t row = 0; row < rows; row++)
        sum += (double)losses[row];
    return sum / (double)rows;
}

static ls_status call_host(accounting *books)
{
    const ls_estimator *estimator = books->run->estimator;
    ls_error cause = {0};
    const ls_float_mode ours = ls_float_mode_enter();
    const ls_status status = estimator->host_call(estimator->host_context, &books->outfeed, &cause);
    ls_float_mode_leave(&ours);
    if (status == LS_OK) return LS_OK;
    /* Later steps have run, and saving them would keep their outputs from the host for good. */
    books->run->steps.weights_dirty = true;
    (void)ls_error_from_user(&books->failure, status, &cause);
    ls_error_prefix(&books->failure, "the host call, at step %" PRIu64, books->run->progress.step);
    return status;
}

static ls_status account(void *context, const ls_batch *batch, ls_error *err)
{
    accounting *books = context;
    ls_run *run = books->run;
    const float loss = batch->outputs[LS_LOSS][0];
    (void)err;
    if (run->steps.weights_dirty) return books->failure.status;
    if (run->timetable.epoch_steps == LS_NEVER &&
        run->progress.examples !=
            ls_progress_own_steps(&run->progress) * books->outfeed.batch_size) {
        run->steps.weights_dirty = true;
        return ls_fail(&books->failure, LS_CONFLICT,
                       "the input of the run in {file:%s} ended after %" PRIu64
                       " rows, inside a batch, so it cannot go on with more; use a new model_dir",
                       run->directory, run->progress.examples);
    }
    if (ls_run_ends_epoch(run)) run->steps.loss_sum = (double)(run->steps.loss_count = 0);
    if (!ls_progress_step(&run->progress, batch->row_count, loss)) {
        run->steps.weights_dirty = true;
        ls_error_set(&books->failure, LS_DIVERGED, "the loss is %g",
                     isnan(loss) ? (double)NAN : (double)loss);
        return ls_run_diverged(run, run->progress.step + 1, &books->failure);
    }
    books->outfeed.batch = batch;
    run->steps.last_loss = (double)loss;
    run->steps.loss_sum += run->steps.last_loss;
    run->steps.loss_count++;
    ls_tensorboard_note_step(&run->tensorboard, run->progress.step,
                             run->steps.last_loss * ls_run_loss_scale(run));
    return run->progress.step % books->host_call_steps == 0 ? call_host(books) : LS_OK;
}

static uint64_t steps_to_multiple(uint64_t step, uint64_t period)
{
    return period - step % period;
}

/* The next step at which the host needs the weights as they are there. */
static uint64_t next_stop(const ls_run *run)
{
    const uint64_t step = run->progress.step;
    uint64_t length = ls_min(run->timetable.last_step, run->steps.pause_step) - step;
    length = ls_min(length, steps_to_multiple(step, run->timetable.checkpoint_steps));
    length = ls_min(length, steps_to_multiple(step, run->timetable.eval_steps));
    length = ls_min(length, steps_to_multiple(step, run->timetable.listen_steps));
    const uint64_t own = ls_progress_own_steps(&run->progress);
    if (run->state.rows.validation)
        length = ls_min(length, ls_next_validation(&run->timetable, own) - own);
    return step + length;
}

/* With servers, a backlog of finished steps drains in no time, which misleads the pace. So the
 * clock bounds a loop too. */
static ls_step_range next_range(const ls_run *run)
{
    const uint64_t step = run->progress.step, stop = next_stop(run);
    return (ls_step_range){.first = step,
                           .end = step + ls_min(run->steps.loop_steps, stop - step),
                           .horizon = run->timetable.last_step,
                           .stop = stop,
                           .seconds = 2 * run->steps.pace.seconds};
}

static void pass_on_warnings(const ls_run *run)
{
    json_t *warnings = ls_session_take_warnings(&run->session);
    /* Workers that leave a job that is stopping are no news. */
    const bool stopping = atomic_load(&run->estimator->stop_requested);
    for (size_t i = 0; !stopping && i < json_array_size(warnings); i++)
        ls_estimator_warn(run->estimator, json_string_value(json_array_get(warnings, i)));
    json_decref(warnings);
}

static ls_status take_steps(ls_run *run, ls_error *err)
{
    const ls_session *session = &run->session;
    const ls_network *network = &run->state.network;
    const uint64_t first = run->progress.step, first_examples = run->progress.examples;
    accounting books = {.run = run,
                        .outfeed = {.placement = session->exec.placement,
                                    .batch_size = run->state.rows.order.batch_size,
                                    .names = network->output_names,
                                    .tensors = network->outputs,
                                    .count = network->output_count},
                        .host_call_steps = run->state.has_host_call
                                               ? run->job->run.host_call_every_n_steps
                                               : LS_NEVER};
    if (run->timetable.epoch_steps == LS_NEVER)
        run->steps.loss_sum = (double)(run->steps.loss_count = 0);

    const uint64_t sent_before = ls_session_bytes_sent(session);
    const double start = ls_now();
    const ls_status status = ls_session_run(session, next_range(run), account, &books, err);
    const double seconds = ls_now() - start;
    run->steps.seconds += seconds;
    run->steps.examples += run->progress.examples - first_examples;
    pass_on_warnings(run);
    if (run->steps.weights_dirty) return ls_error_pass(err, &books.failure);
    const uint64_t steps = run->progress.step - first;
    if (status != LS_OK || steps == 0) return status;
    run->steps.taken += steps;
    run->steps.bytes_sent += ls_session_bytes_sent(session) - sent_before;
    ls_pace_record(&run->steps.pace, steps, seconds);
    run->steps.first_shard_loss = first_shard_loss(&books.outfeed);
    ls_tensorboard_end_loop(&run->tensorboard, run->progress.step, steps,
                            run->progress.examples - first_examples, seconds);
    ls_run_report_loop(run, steps);
    return LS_OK;
}

bool ls_run_is_out_of_patience(const ls_run *run)
{
    return run->progress.step >= ls_end_of_patience(&run->timetable, &run->progress);
}

bool ls_run_is_finished(const ls_run *run)
{
    return run->progress.step >= run->timetable.last_step || ls_run_is_out_of_patience(run) ||
           ls_session_standing(&run->session, run->progress.step).exhausted;
}

static bool is_at_rest(const ls_run *run)
{
    return ls_session_standing(&run->session, run->progress.step).at_rest;
}

static bool is_time_to_save(const ls_run *run)
{
    return ls_now() - run->saved.time >= run->job->saving.checkpoint_seconds;
}

/* The steps before a failure of the input or of a peer are sound, and are kept. */
/* Keeps the steps that were finished before a failure. */
static ls_status save_if_failed(ls_run *run, ls_status status, ls_error *err)
{
    if (ls_run_can_regroup(run, status)) return status;
    if (status != LS_OK && !run->steps.weights_dirty && is_at_rest(run) &&
        ls_progress_own_steps(&run->progress) > 0)
        (void)ls_run_save(run, NULL);
    if (status != LS_OK && status != LS_DIVERGED && run->saved.step != LS_NEVER &&
        ls_run_is_chief(run))
        ls_error_append(err, "; step %" PRIu64 " is saved", run->saved.step);
    return status;
}

static ls_status run_loop(ls_run *run, ls_error *err)
{
    const ls_status status = take_steps(run, err);
    if (status == LS_OK && ls_progress_own_steps(&run->progress) == 0)
        return ls_fail(err, LS_BAD_DATA, "the input_fn gave no rows");
    return save_if_failed(run, status, err);
}

/* The chief's clock sets the length of the next loop, unless the user fixed it. */
static ls_status hear_requests(ls_run *run, ls_requests *all, ls_error *err)
{
    ls_estimator *estimator = run->estimator;
    const ls_pace *pace = &run->steps.pace;
    ls_roster *roster = run->session.cluster_ctx->roster;
    const bool stops = atomic_load(&estimator->stop_requested),
               saves = atomic_exchange(&estimator->save_requested, false);
    /* A worker that an elastic job can do without stops by leaving it. */
    const bool leaves = stops && ls_is_elastic(&estimator->placement) && !roster;
    const bool admits =
        roster && run->progress.step > run->groups.first_step && ls_roster_has_newcomer(roster);
    *all =
        (ls_requests){.stop = stops && !leaves,
                      .save = saves,
                      .regroup = leaves || admits,
                      .finish = !run->refit.of && atomic_load(&estimator->finish_requested),
                      .loop_steps = pace->seconds == 0
                                        ? pace->steps
                                        : ls_tensorboard_fit_loop(&run->tensorboard,
                                                                  run->progress.step, pace->steps)};
    const ls_status status = ls_session_agree(&run->session, all, err);
    if (saves && ls_run_can_regroup(run, status)) atomic_store(&estimator->save_requested, true);
    run->steps.loop_steps = all->loop_steps;
    return status;
}

/* For a run that finds itself at its end, where no loop brought it. */
static ls_status close_here(ls_run *run, ls_error *err)
{
    const uint64_t step = run->progress.step;
    if (run->directory && step > run->timetable.last_step) {
        ls_error warning;
        ls_error_set(&warning, LS_OK,
                     "{file:%s} is already at step %" PRIu64 ", past the %" PRIu64
                     " asked for; for a shorter run, use a new --model-dir",
                     run->directory, step, run->timetable.last_step);
        ls_estimator_warn(run->estimator, warning.message);
    }
    if (step == run->timetable.last_step && run->state.rows.validation &&
        !ls_run_is_due_to_validate(run) && run->progress.model_step != step)
        LS_TRY(ls_run_validate(run, err));
    return ls_run_save(run, err);
}

static ls_status advance(ls_run *run, ls_error *err)
{
    LS_TRY(run_loop(run, err));
    const uint64_t step = run->progress.step;
    if (run->state.rows.validation &&
        (ls_run_is_due_to_validate(run) || step == run->timetable.last_step))
        LS_TRY(ls_run_validate(run, err));

    const bool due = step % run->timetable.checkpoint_steps == 0 ||
                     (run->eval.client && step % run->timetable.eval_steps == 0) ||
                     (is_time_to_save(run) && is_at_rest(run));
    if (due || ls_run_is_finished(run)) LS_TRY(ls_run_save(run, err));
    return ls_run_evaluate(run, err);
}

/* Other workers may be ahead of the run's account. This lets them start nothing more,
 * and catches up. */
static ls_status come_to_rest(ls_run *run, ls_error *err)
{
    run->steps.pause_step = ls_session_pause(&run->session, run->progress.step);
    while (!is_at_rest(run))
        LS_TRY(advance(run, err));
    run->steps.pause_step = LS_NEVER;
    return LS_OK;
}

ls_status ls_run_stop(ls_run *run, const char *stopper, ls_error *err)
{
    if (!run->directory)
        return ls_fail(err, LS_INTERRUPTED,
                       "stopped at step %" PRIu64
                       "; to be able to resume a run, give --model-dir DIR",
                       run->progress.step);
    LS_TRY(ls_run_save(run, err));
    /* No worker reports a stop, or success, before the chief has saved. */
    LS_TRY(ls_session_barrier(&run->session, err));
    ls_error_set(err, LS_INTERRUPTED, "stopped at step %" PRIu64 " and saved ", run->progress.step);
    ls_error_append(err, ls_run_is_chief(run) ? "in {file:%s}" : "by the chief", run->directory);
    if (stopper) ls_error_append(err, ", as {peer:%s} asked", stopper);
    ls_error_append(err, run->estimator->options->start.overwrite
                             ? "; the same command without --overwrite resumes"
                             : "; the same command resumes");
    return LS_INTERRUPTED;
}

/* It unwinds as a lost worker would make it. */
static ls_status end_group(ls_run *run, ls_error *err)
{
    if (ls_run_must_go_back(run)) LS_TRY(ls_run_save(run, err));
    LS_TRY(ls_session_barrier(&run->session, err));
    run->groups.agreed = true;
    return ls_fail(err, LS_IO_ERROR, "the workers form a new group");
}

static ls_status take_turn(ls_run *run, ls_error *err)
{
    ls_requests asked;
    LS_TRY(save_if_failed(run, hear_requests(run, &asked, err), err));
    if (asked.stop || asked.save || asked.finish || is_time_to_save(run)) {
        LS_TRY(come_to_rest(run, err));
        if (ls_run_is_finished(run)) return LS_OK;
    }

    if (asked.finish && !asked.stop) {
        run->timetable.cut_short = true;
        run->timetable.last_step = run->progress.step;
        return close_here(run, err);
    }
    if (asked.stop) return ls_run_stop(run, asked.stopper, err);
    if (asked.save) LS_TRY(ls_run_save(run, err));
    return asked.regroup ? end_group(run, err) : advance(run, err);
}

/* A request to stop ends the wait. */
static void delay_first_batch(const ls_run *run)
{
    const double end = ls_now() + (double)run->options->run.initial_infeed_sleep_secs;
    while (ls_now() < end && !atomic_load(&run->estimator->stop_requested))
        ls_nap();
}

ls_status ls_run_to_end(ls_run *run, ls_error *err)
{
    if (ls_run_is_finished(run))
        LS_TRY(close_here(run, err));
    else if (run->groups.count == 0)
        delay_first_batch(run);
    if (run->groups.count == 0) run->saved.time = ls_now();
    while (!ls_run_is_finished(run))
        LS_TRY(take_turn(run, err));
    ls_tensorboard_finish(&run->tensorboard, run->progress.step);
    return ls_session_barrier(&run->session, err);
}
