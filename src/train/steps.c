/* One loop of training steps, and the accounting of what comes back from each. */
#include <inttypes.h>

#include "base/math/float_mode.h"
#include "base/os/clock.h"
#include "distribute/runtime/outfeed.h"
#include "train/run.h"

ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err)
{
    const ls_job *job = run->session.spec.job;
    const bool raw = job->data.numeric_encoding == LS_RAW_NUMBERS || job->data.columns[LS_DEEP];
    ls_error_prefix(err, "training diverged at step %" PRIu64, step);
    ls_error_append(err, "; ");
    ls_append_tower_option(err, job, job->towers, LS_TERM(learning_rate));
    ls_error_append(err, " %g is probably too high%s%s", job->towers->optimizer.learning_rate,
                    raw ? ", or the raw numbers too large" : "",
                    run->session.spec.heads.list->weight ? ", or the row weights too large" : "");
    if (run->saved_step != LS_NEVER)
        ls_error_append(err, ". The checkpoint of step %" PRIu64 " is intact", run->saved_step);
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
    books->run->weights_dirty = true;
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
    if (run->weights_dirty) return books->failure.status;
    if (run->epoch_steps == LS_NEVER &&
        run->progress.examples !=
            ls_progress_own_steps(&run->progress) * books->outfeed.batch_size) {
        run->weights_dirty = true;
        return ls_fail(&books->failure, LS_CONFLICT,
                       "the input of the run in {file:%s} ended after %" PRIu64
                       " rows, inside a batch, so it cannot go on with more; use a new model_dir",
                       run->directory, run->progress.examples);
    }
    if (ls_run_ends_epoch(run)) run->loss_sum = (double)(run->loss_count = 0);
    if (!ls_progress_step(&run->progress, batch->row_count, loss)) {
        run->weights_dirty = true;
        ls_error_set(&books->failure, LS_DIVERGED, "the loss is %g",
                     isnan(loss) ? (double)NAN : (double)loss);
        return ls_run_diverged(run, run->progress.step + 1, &books->failure);
    }
    books->outfeed.batch = batch;
    run->last_loss = (double)loss;
    run->loss_sum += run->last_loss;
    run->loss_count++;
    ls_tensorboard_note_step(&run->tensorboard, run->progress.step,
                             run->last_loss * ls_run_loss_scale(run));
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
    uint64_t length = ls_min(run->last_step, run->pause_step) - step;
    length = ls_min(length, steps_to_multiple(step, run->checkpoint_steps));
    length = ls_min(length, steps_to_multiple(step, run->eval_steps));
    length = ls_min(length, steps_to_multiple(step, run->listen_steps));
    if (run->session.rows.validation)
        length = ls_min(length,
                        steps_to_multiple(ls_progress_own_steps(&run->progress), run->epoch_steps));
    return step + length;
}

/* With servers, a backlog of finished steps drains in no time, which misleads the pace. So the
 * clock bounds a loop too. */
static ls_step_range next_range(const ls_run *run)
{
    const uint64_t step = run->progress.step, stop = next_stop(run);
    return (ls_step_range){.first = step,
                           .end = step + ls_min(run->loop_steps, stop - step),
                           .horizon = run->session.shared ? stop : run->last_step,
                           .seconds = 2 * run->pace.seconds};
}

static void pass_on_warnings(const ls_run *run)
{
    json_t *warnings = run->cluster_ctx->coordinator
                           ? ls_coordinator_take_warnings(run->cluster_ctx->coordinator)
                           : NULL;
    /* Workers that leave a job that is stopping are no news. */
    const bool stopping = atomic_load(&run->estimator->stop_requested);
    for (size_t i = 0; !stopping && i < json_array_size(warnings); i++)
        ls_estimator_warn(run->estimator, json_string_value(json_array_get(warnings, i)));
    json_decref(warnings);
}

ls_status ls_run_loop(ls_run *run, ls_error *err)
{
    const ls_session *session = &run->session;
    const ls_network *network = &session->network;
    const uint64_t first = run->progress.step, first_examples = run->progress.examples;
    accounting books = {.run = run,
                        .outfeed = {.placement = session->exec.placement,
                                    .batch_size = session->rows.order.batch_size,
                                    .names = network->output_names,
                                    .tensors = network->outputs,
                                    .count = network->output_count},
                        .host_call_steps = run->estimator->host_call && !run->refit_of
                                               ? session->spec.job->run.host_call_every_n_steps
                                               : LS_NEVER};
    if (run->epoch_steps == LS_NEVER) run->loss_sum = (double)(run->loss_count = 0);

    const uint64_t sent_before = ls_cluster_context_bytes_sent(run->cluster_ctx);
    const double start = ls_now();
    const ls_status status = ls_session_run(session, next_range(run), account, &books, err);
    const double seconds = ls_now() - start;
    run->step_seconds += seconds;
    pass_on_warnings(run);
    if (run->weights_dirty) return ls_error_pass(err, &books.failure);
    const uint64_t steps = run->progress.step - first;
    if (status != LS_OK || steps == 0) return status;
    run->steps_taken += steps;
    run->bytes_sent += ls_cluster_context_bytes_sent(run->cluster_ctx) - sent_before;
    ls_pace_record(&run->pace, steps, seconds);
    run->first_shard_loss = first_shard_loss(&books.outfeed);
    ls_tensorboard_end_loop(&run->tensorboard, run->progress.step, steps,
                            run->progress.examples - first_examples, seconds);
    ls_run_report_loop(run, steps);
    return LS_OK;
}
