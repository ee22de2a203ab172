#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "estimator/job.h"
#include "estimator/metrics.h"
#include "estimator/origin.h"
#include "estimator/run.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"

static ls_status describe_model(const ls_run *run, json_t *metrics, json_t **out, ls_error *err)
{
    ls_digest digest;
    LS_TRY(ls_site_fetch_all(&run->session.site, run->session.weights, err));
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
        const bool ends_epoch = ls_run_ends_epoch(run);
        if (ends_epoch) ls_curve_add_validation(&run->progress.curve, loss);
        *best = ls_progress_validate(&run->progress, loss, ends_epoch, model);
        json_t *event = ls_json_put(ls_run_event(run, "validation"), "best", json_boolean(*best));
        ls_estimator_emit(run->estimator, ls_json_put(event, "metrics", json_incref(metrics)));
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

/* The steps before a failure of the input or of a peer are sound, and are kept. */
static ls_status run_loop(ls_run *run, ls_error *err)
{
    const ls_status status = ls_run_loop(run, err);
    if (status == LS_OK && ls_progress_own_steps(&run->progress) == 0)
        return ls_fail(err, LS_BAD_DATA, "the input_fn gave no rows");
    if (status != LS_OK && !run->spoiled && ls_progress_own_steps(&run->progress) > 0)
        (void)ls_run_save(run, NULL);
    if (status != LS_OK && status != LS_DIVERGED && run->saved_step != LS_NEVER &&
        ls_team_leads(run->presence.team))
        ls_error_append(err, "; step %" PRIu64 " is saved", run->saved_step);
    return status;
}

typedef struct wishes {
    bool stop, save;
} wishes;

/* Any worker's request counts, and the chief's clock sets the length of the next loop. */
static ls_status hear_wishes(ls_run *run, wishes *all, ls_error *err)
{
    ls_team *team = run->presence.team;
    *all = (wishes){atomic_load(&run->estimator->stop_requested),
                    atomic_exchange(&run->estimator->save_requested, false)};
    if (!team) return LS_OK;
    ls_writer own = {0};
    ls_write_word(&own, all->stop);
    ls_write_word(&own, all->save);
    ls_write_word(&own, run->pace.steps - 1);
    ls_round round;
    ls_status status = ls_team_go_round(team, &own, own.bytes.size, &round, err);
    for (size_t rank = 0; status == LS_OK && rank < round.count; rank++) {
        ls_reader reader = ls_reader_of(&round.parts[rank]);
        all->stop |= ls_read_word(&reader, 1) != 0;
        all->save |= ls_read_word(&reader, 1) != 0;
        const uint64_t steps = ls_read_word(&reader, INT64_MAX) + 1;
        if (rank == 0) run->pace.steps = steps;
        status = ls_reader_finish(&reader, ls_team_name(team, rank), err);
    }
    ls_round_release(&round);
    return status;
}

/* No worker reports success, or a stop, before the chief has saved. */
static ls_status await_chief(const ls_run *run, ls_error *err)
{
    return run->presence.team ? ls_team_barrier(run->presence.team, err) : LS_OK;
}

static ls_status run_to_end(ls_run *run, ls_error *err)
{
    const double period = ls_settings_float(run->session.spec.settings, "checkpoint_seconds");
    while (!finished(run)) {
        wishes asked;
        LS_TRY(hear_wishes(run, &asked, err));
        if (asked.stop || asked.save) LS_TRY(ls_run_save(run, err));
        if (asked.stop) {
            LS_TRY(await_chief(run, err));
            return ls_fail(err, LS_INTERRUPTED,
                           "stopped at step %" PRIu64 " and saved in %s; the same command resumes",
                           run->progress.step, run->directory);
        }
        LS_TRY(run_loop(run, err));
        const uint64_t step = run->progress.step;
        bool best = false;
        if (run->session.rows.validation && (ls_run_ends_epoch(run) || step == run->last_step))
            LS_TRY(validate(run, &best, err));
        const bool due = step % run->checkpoint_steps == 0 ||
                         (run->relay && step % run->eval_steps == 0) ||
                         ls_now() - run->saved_at >= period;
        if (best || due || finished(run)) LS_TRY(ls_run_save(run, err));
        LS_TRY(ls_run_evaluate(run, err));
    }
    return await_chief(run, err);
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
        ls_estimator_warn(run->estimator, warning.message);
    }
    bool best = false;
    if (step == run->last_step && run->session.rows.validation && !ls_run_ends_epoch(run) &&
        run->progress.model_step != step)
        LS_TRY(validate(run, &best, err));
    return best ? ls_run_save_again(run, err) : LS_OK;
}

/* A request to stop ends the wait. */
static void delay_first_batch(const ls_run *run)
{
    const double end =
        ls_now() + ls_settings_float(run->estimator->settings, "initial_infeed_sleep_secs");
    while (ls_now() < end && !atomic_load(&run->estimator->stop_requested))
        ls_nap();
}

static uint64_t steps_in(const ls_settings *job, const char *name, uint64_t unit)
{
    return ls_settings_given(job, name) ? (uint64_t)ls_settings_int(job, name) * unit : LS_NEVER;
}

static ls_status open_session(ls_run *run, const ls_data *data, const ls_data *validation,
                              const ls_origin *origin, ls_error *err)
{
    const ls_estimator *estimator = run->estimator;
    const ls_tensor_file *checkpoint = origin->checkpoint;
    if (checkpoint) {
        LS_TRY(ls_progress_parse(checkpoint->description, &run->progress, err));
        if (!ls_takes_new_rows(checkpoint->description))
            run->given = json_incref(json_object_get(checkpoint->description, "given"));
        if (!origin->elsewhere) run->saved_step = run->progress.step;
    }
    if (!run->given) run->given = ls_job_given_names(estimator->settings);
    if (!run->given) return ls_fail_memory(err);
    const ls_session_request request = {estimator->settings,
                                        &run->presence,
                                        data,
                                        validation,
                                        checkpoint,
                                        estimator->own,
                                        estimator->host_call != NULL,
                                        run->progress.first_step};
    return ls_session_open(&request, &run->session, err);
}

static ls_status open_directory(ls_run *run, ls_origin *origin, ls_error *err)
{
    ls_team *team = run->presence.team;
    if (ls_team_leads(team)) LS_TRY(ls_model_dir_lock(run->directory, &run->lock, err));
    return ls_origin_open(run->estimator->settings, team, ls_estimator_warn, run->estimator, origin,
                          err);
}

/* The others are met first, so that they hear of any mistake here. */
static ls_status meet_and_check(ls_run *run, const ls_data *data, const ls_data *validation,
                                ls_error *err)
{
    const ls_estimator *estimator = run->estimator;
    const ls_placement *placement = &estimator->placement;
    LS_TRY(ls_presence_open(placement, estimator->settings, "train", true, &run->presence, err));
    if (run->presence.team)
        LS_TRY(ls_team_agree(run->presence.team,
                             json_pack("{sb sb}", "the use of validation data", validation != NULL,
                                       "the use of --eval data",
                                       estimator->eval_data && !placement->cluster.evaluator),
                             err));
    if (ls_reads_data(placement)) LS_TRY(ls_data_check(data, err));
    if (ls_reads_data(placement) && validation) LS_TRY(ls_data_check(validation, err));
    if (placement->worker > 0 || !run->presence.node) return LS_OK;
    return ls_relay_start(run->presence.node, &run->relay, err);
}

static ls_status begin(ls_run *run, const ls_data *data, const ls_data *validation, ls_error *err)
{
    LS_TRY(meet_and_check(run, data, validation, err));
    ls_origin origin = {0};
    ls_status status = open_directory(run, &origin, err);
    if (status == LS_OK) status = open_session(run, data, validation, &origin, err);
    ls_origin_release(&origin);
    if (status != LS_OK) return status;
    LS_TRY(ls_run_prepare_evaluation(run, err));

    const ls_settings *job = run->session.spec.settings;
    run->epoch_steps =
        run->session.rows.infeed.slots > 0 ? LS_NEVER : ls_epoch_steps(&run->session.rows.order);
    run->last_step = ls_session_last_step(&run->session);
    run->patience_steps = steps_in(job, "patience", run->epoch_steps);
    run->checkpoint_steps = steps_in(job, "checkpoint_steps", 1);
    run->eval_steps = steps_in(job, "eval_every", 1);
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
    *out = json_pack("{sI so sI sf sb sI}", "step", (json_int_t)progress->step, "epochs",
                     ls_json_number(ls_run_epochs(run)), "examples", (json_int_t)progress->examples,
                     "examples_per_second", ls_run_examples_per_second(run), "stopped_early",
                     progress->step < run->last_step && out_of_patience(run), "model_step",
                     (json_int_t)(progress->model ? progress->model_step : progress->step));
    if (progress->continued)
        *out = ls_json_put(*out, "first_step", ls_json_count(progress->first_step));
    if (run->bytes_sent > 0)
        *out =
            ls_json_put(*out, "bytes_per_step", ls_json_count(run->bytes_sent / run->steps_taken));
    if (json_object_update_new(*out, model) == 0) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return ls_fail_memory(err);
}

static ls_status run_and_report(ls_run *run, const ls_data *data, const ls_data *validation,
                                json_t **out, ls_error *err)
{
    LS_TRY(begin(run, data, validation, err));
    LS_TRY(run_to_end(run, err));
    LS_TRY(summarise(run, out, err));
    const ls_status status = ls_run_finish_evaluation(run, err);
    if (status != LS_OK)
        ls_error_prefix(err, "the model is saved in %s, but --eval failed", run->directory);
    if (status == LS_OK && run->eval) *out = ls_json_put(*out, "eval", json_incref(run->eval));
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}

ls_status ls_train(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                   json_t **out, ls_error *err)
{
    ls_run run = {estimator, ls_settings_text(estimator->settings, "model_dir"), .lock = -1,
                  .pace = estimator->placement.pace, .saved_step = LS_NEVER};
    ls_error why = {0};
    *out = NULL;
    why.status = run_and_report(&run, data, validation, out, &why);
    if (why.status != LS_OK) json_decref(*out);
    ls_relay_stop(run.relay, &why);
    json_decref(run.eval);
    json_decref(run.given);
    ls_examples_release(&run.eval_rows.examples);
    ls_progress_release(&run.progress);
    ls_session_release(&run.session);
    ls_presence_close(&run.presence, why.status == LS_INTERRUPTED ? NULL : &why);
    if (run.lock >= 0) (void)close(run.lock);
    return ls_error_pass(err, &why);
}
