/* A run's events for its listeners, and its report for the caller. */

#include "train/run/run.h"

json_t *ls_run_event(const ls_run *run, const char *kind)
{
    const uint64_t step = run->progress.step;
    json_t *event = json_pack("{ss sI}", "event", kind, "step", (json_int_t)step);
    if (run->refit.of) event = ls_json_put(event, "refit", json_true());
    if (run->timetable.epoch_steps == LS_NEVER) return event;
    return ls_json_put(event, "epoch", json_real(ls_run_epochs(run)));
}

static double examples_per_second(const ls_run *run)
{
    const uint64_t rows = run->steps.examples;
    return rows > 0 ? (double)rows / run->steps.seconds : 0;
}

static size_t count_parameters(const ls_weights *weights)
{
    size_t count = 0;
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        if (variable->kind != LS_VARIABLE_STATISTIC) count += variable->rows * variable->columns;
    }
    return count;
}

/* By name, the count of slices of each variable that other tasks hold. */
static json_t *describe_partitions(const ls_weights *weights)
{
    json_t *counts = json_object();
    for (const ls_variable_buffer *each = weights->variables;
         each < weights->variables + weights->count; each++)
        if (each->store)
            counts =
                ls_json_put(counts, each->variable->name, ls_json_count(each->partition.count));
    return counts;
}

static void warn_of_rows(const ls_run *run)
{
    const ls_training_rows *rows = &run->state.rows;
    ls_error warning;
    if (rows->training.first_skipped) {
        ls_error_set(&warning, LS_OK, "skipped %zu bad row%s, such as this: %s",
                     rows->training.skipped_rows, rows->training.skipped_rows == 1 ? "" : "s",
                     rows->training.first_skipped);
        ls_estimator_warn(run->estimator, warning.message);
    }
    for (size_t i = 0; i < json_array_size(rows->schema); i++) {
        const json_t *column = json_array_get(rows->schema, i);
        if (!ls_json_text(column, "warning")) continue;
        ls_error_set(&warning, LS_OK, "column '{column:%s}': %s", ls_json_text(column, "name"),
                     ls_json_text(column, "warning"));
        ls_estimator_warn(run->estimator, warning.message);
    }
}

void ls_run_warn_of_metrics(const ls_run *run, const json_t *report)
{
    static const char *const sets[] = {"validation", "eval"};
    for (size_t set = 0; set < LS_COUNT(sets); set++) {
        const json_t *warnings = json_object_get(json_object_get(report, sets[set]), "warnings");
        for (size_t i = 0; i < json_array_size(warnings); i++) {
            ls_error warning;
            ls_error_set(&warning, LS_OK, "--%s: %s", sets[set],
                         json_string_value(json_array_get(warnings, i)));
            ls_estimator_warn(run->estimator, warning.message);
        }
    }
}

void ls_run_announce(const ls_run *run)
{
    const ls_session *session = &run->session;
    const ls_training_rows *rows = &run->state.rows;
    json_t *event = ls_run_event(run, run->refit.of ? "refit" : "start");
    (void)json_object_update_new(event, ls_exec_context_describe(&session->exec));
    (void)json_object_update_new(event,
                                 json_pack("{sI sI sO sO* so}", "validation_rows",
                                           (json_int_t)rows->held.examples.rows, "parameters",
                                           (json_int_t)count_parameters(run->state.weights),
                                           "heads", run->state.spec.heads.description, "columns",
                                           rows->schema, "settings", ls_job_values(run->job)));
    if (run->timetable.epoch_steps != LS_NEVER)
        event = ls_json_put(event, "rows", ls_json_count(rows->order.rows.count));
    if (rows->cache) event = ls_json_put(event, "cache", json_incref(rows->cache));
    if (run->state.weights->store)
        event = ls_json_put(event, "partitions", describe_partitions(run->state.weights));
    if (run->state.warm_start)
        event = ls_json_put(event, "warm_start", json_incref(run->state.warm_start));
    if (run->state.spec.retraining)
        event = ls_json_put(event, "retraining", json_incref(run->state.spec.retraining));
    if (run->progress.continued)
        event = ls_json_put(event, "first_step", ls_json_count(run->progress.first_step));
    if (run->timetable.last_step != LS_NEVER)
        event = ls_json_put(event, "last_step", ls_json_count(run->timetable.last_step));
    ls_estimator_emit(run->estimator, event);
    if (ls_run_is_chief(run) && !run->refit.of) warn_of_rows(run);
}

double ls_run_loss_scale(const ls_run *run)
{
    const ls_heads *heads = &run->state.spec.heads;
    return run->state.network.losses || heads->count > 1 ? 1 : ls_head_loss_scale(heads->list);
}

void ls_run_report_loop(const ls_run *run, uint64_t steps)
{
    const double scale = ls_run_loss_scale(run);
    json_t *event = ls_json_put(ls_run_event(run, "progress"), "steps", ls_json_count(steps));
    event = ls_json_put(
        event, "loss", ls_json_number(run->steps.loss_sum / (double)run->steps.loss_count * scale));
    event = ls_json_put(event, "last_loss", ls_json_number(run->steps.last_loss * scale));
    event =
        ls_json_put(event, "first_shard_loss", ls_json_number(run->steps.first_shard_loss * scale));
    const uint64_t end =
        ls_min(ls_end_of_patience(&run->timetable, &run->progress), run->timetable.last_step);
    if (end != LS_NEVER) event = ls_json_put(event, "end_step", ls_json_count(end));
    ls_estimator_emit(run->estimator, ls_json_put(event, "examples_per_second",
                                                  ls_json_number(examples_per_second(run))));
}

static json_t *add_cluster_figures(const ls_run *run, json_t *report)
{
    const ls_weights *weights = run->state.weights;
    uint64_t own_steps = run->steps.taken;
    report = ls_session_add_worker_steps(&run->session, report, &own_steps);
    if (weights->store) report = ls_json_put(report, "partitions", describe_partitions(weights));
    if (run->steps.bytes_sent == 0 || own_steps == 0) return report;
    return ls_json_put(report, "bytes_per_step", ls_json_count(run->steps.bytes_sent / own_steps));
}

ls_status ls_run_report(const ls_run *run, json_t **out, ls_error *err)
{
    const ls_progress *progress = &run->progress;
    json_t *model = json_incref(progress->model);
    if (!model) LS_TRY(ls_run_describe_model(run, NULL, &model, err));
    *out = json_pack("{sI so sI sf sb sI}", "step", (json_int_t)progress->step, "epochs",
                     ls_json_number(ls_run_epochs(run)), "examples", (json_int_t)progress->examples,
                     "examples_per_second", examples_per_second(run), "stopped_early",
                     run->timetable.cut_short || (progress->step < run->timetable.last_step &&
                                                  ls_run_is_out_of_patience(run)),
                     "model_step",
                     (json_int_t)(progress->model ? progress->model_step : progress->step));
    if (progress->continued)
        *out = ls_json_put(*out, "first_step", ls_json_count(progress->first_step));
    const size_t skipped = run->state.rows.training.skipped_rows;
    if (skipped > 0) *out = ls_json_put(*out, "skipped_rows", ls_json_count(skipped));
    if (run->state.rows.cache)
        *out = ls_json_put(*out, "cache", json_incref(run->state.rows.cache));
    *out = ls_loop_add_profile(run->session.loop, add_cluster_figures(run, *out));
    const bool whole = json_object_update_new(*out, model) == 0;
    const ls_loop_times times = ls_session_times(&run->session);
    json_t *more = json_pack(
        "{sf sf sf sO* sO* so}", "read_seconds", run->state.read_seconds, "input_wait_seconds",
        times.input_wait, "compute_seconds", times.compute, "warm_start", run->state.warm_start,
        "retraining", run->state.spec.retraining, "curve",
        ls_curve_report(&progress->curve, progress->first_step, ls_run_loss_scale(run)));
    if (json_object_update_new(*out, more) == 0 && whole) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return ls_fail_memory(err);
}

void ls_run_announce_end(const ls_run *run, json_t *report, const ls_error *why)
{
    json_t *event = ls_run_event(run, "end");
    ls_estimator_emit(run->estimator,
                      why->status == LS_OK
                          ? ls_json_put(event, "report", json_incref(report))
                          : ls_json_put(event, "message", json_string(why->message)));
}
