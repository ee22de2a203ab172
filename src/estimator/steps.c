/* One loop of training steps, and the accounting of what comes back from each. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "distribute/outfeed.h"
#include "estimator/run.h"

ls_status ls_run_diverged(const ls_run *run, uint64_t step, ls_error *err)
{
    const ls_settings *job = run->session.spec.settings;
    const bool raw =
        ls_settings_is(job, "numeric_encoding", "raw") || ls_settings_given(job, "dnn_columns");
    ls_error_prefix(err, "training diverged at step %" PRIu64, step);
    ls_error_append(err, "; --learning-rate %g is probably too high%s%s",
                    ls_settings_float(job, "learning_rate"),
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
    ls_error spoiler;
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
    books->run->spoiled = true;
    (void)ls_error_from_user(&books->spoiler, status, &cause);
    ls_error_prefix(&books->spoiler, "the host call, at step %" PRIu64, books->run->progress.step);
    return status;
}

static ls_status account(void *context, const ls_batch *batch, ls_error *err)
{
    accounting *books = context;
    ls_run *run = books->run;
    const float loss = batch->outputs[LS_LOSS][0];
    (void)err;
    if (run->spoiled) return books->spoiler.status;
    if (run->epoch_steps == LS_NEVER &&
        run->progress.examples !=
            ls_progress_own_steps(&run->progress) * books->outfeed.batch_size) {
        run->spoiled = true;
        return ls_fail(&books->spoiler, LS_CONFLICT,
                       "the input of the run in %s ended after %" PRIu64
                       " rows, inside a batch, so it cannot go on with more; use a new model_dir",
                       run->directory, run->progress.examples);
    }
    if (ls_run_ends_epoch(run)) run->loss_sum = (double)(run->loss_count = 0);
    if (!ls_progress_step(&run->progress, batch->row_count, loss)) {
        run->spoiled = true;
        ls_error_set(&books->spoiler, LS_DIVERGED, "the loss is %g",
                     isnan(loss) ? (double)NAN : (double)loss);
        return ls_run_diverged(run, run->progress.step + 1, &books->spoiler);
    }
    books->outfeed.batch = batch;
    run->last_loss = (double)loss;
    run->loss_sum += run->last_loss;
    run->loss_count++;
    ls_board_note_step(&run->board, run->progress.step, run->last_loss * ls_run_loss_scale(run));
    return run->progress.step % books->host_call_steps == 0 ? call_host(books) : LS_OK;
}

static uint64_t steps_to_multiple(uint64_t step, uint64_t period)
{
    return period - step % period;
}

static uint64_t loop_length(const ls_run *run)
{
    const uint64_t step = run->progress.step;
    uint64_t length = ls_min(run->loop_steps, run->last_step - step);
    length = ls_min(length, steps_to_multiple(step, run->checkpoint_steps));
    length = ls_min(length, steps_to_multiple(step, run->eval_steps));
    length = ls_min(length, steps_to_multiple(step, run->listen_steps));
    if (!run->session.rows.validation) return length;
    return ls_min(length,
                  steps_to_multiple(ls_progress_own_steps(&run->progress), run->epoch_steps));
}

ls_status ls_run_loop(ls_run *run, ls_error *err)
{
    const ls_session *session = &run->session;
    const ls_network *network = &session->network;
    const uint64_t first = run->progress.step, first_examples = run->progress.examples;
    accounting books = {
        run,
        {session->site.placement, session->rows.order.batch_size, network->output_names,
         network->outputs, network->output_count},
        run->estimator->host_call
            ? (uint64_t)ls_settings_int(session->spec.settings, "host_call_every_n_steps")
            : LS_NEVER};
    if (run->epoch_steps == LS_NEVER) run->loss_sum = (double)(run->loss_count = 0);

    ls_team *team = run->presence.team;
    const uint64_t sent_before = team ? ls_team_bytes_sent(team) : 0;
    const double start = ls_now();
    const ls_status status =
        ls_loop_run(session->loop, (ls_span){first, first + loop_length(run), run->last_step},
                    account, &books, err);
    const double seconds = ls_now() - start;
    run->step_seconds += seconds;
    if (run->spoiled) return ls_error_pass(err, &books.spoiler);
    const uint64_t steps = run->progress.step - first;
    if (status != LS_OK || steps == 0) return status;
    run->steps_taken += steps;
    if (team) run->bytes_sent += ls_team_bytes_sent(team) - sent_before;
    ls_pace_record(&run->pace, steps, seconds);
    run->first_shard_loss = first_shard_loss(&books.outfeed);
    ls_board_end_loop(&run->board, run->progress.step, steps,
                      run->progress.examples - first_examples, seconds);
    ls_run_report_loop(run, steps);
    return LS_OK;
}
