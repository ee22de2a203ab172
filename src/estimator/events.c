/* What a run tells its listener. */

#include "estimator/job.h"
#include "estimator/run.h"

json_t *ls_run_event(const ls_run *run, const char *kind)
{
    const uint64_t step = run->progress.step;
    json_t *event = json_pack("{ss sI}", "event", kind, "step", (json_int_t)step);
    if (run->epoch_steps == LS_NEVER) return event;
    return ls_json_put(event, "epoch", json_real(ls_run_epochs(run)));
}

double ls_run_examples_per_second(const ls_run *run)
{
    const uint64_t rows = run->progress.examples - run->first_examples;
    return rows > 0 ? (double)rows / run->step_seconds : 0;
}

static size_t count_parameters(const ls_weights *weights)
{
    size_t count = 0;
    for (size_t i = 0; i < weights->count; i++) {
        const ls_variable_spec *variable = weights->variables[i].variable;
        if (variable->kind != LS_STATISTIC) count += variable->rows * variable->columns;
    }
    return count;
}

void ls_run_announce(const ls_run *run)
{
    const ls_session *session = &run->session;
    const ls_training_rows *rows = &session->rows;
    json_t *event = ls_run_event(run, "start");
    (void)json_object_update_new(event, ls_site_describe(&session->site));
    (void)json_object_update_new(event,
                                 json_pack("{sI sI sO sO* so}", "validation_rows",
                                           (json_int_t)rows->validation_rows.count, "parameters",
                                           (json_int_t)count_parameters(session->weights), "heads",
                                           session->spec.heads.description, "columns", rows->schema,
                                           "settings", ls_job_values(session->spec.settings)));
    if (run->epoch_steps != LS_NEVER)
        event = ls_json_put(event, "rows", ls_json_count(rows->order.rows.count));
    if (run->progress.continued)
        event = ls_json_put(event, "first_step", ls_json_count(run->progress.first_step));
    if (run->last_step != LS_NEVER)
        event = ls_json_put(event, "last_step", ls_json_count(run->last_step));
    ls_estimator_emit(run->estimator, event);
}

void ls_run_report_loop(const ls_run *run, uint64_t steps)
{
    /* A regression's squared error is shown in the label's units. */
    const ls_heads *heads = &run->session.spec.heads;
    const double deviation =
        run->session.network.losses || heads->count > 1 ? 1 : heads->list->deviation;
    const double scale = deviation * deviation;
    json_t *event = ls_json_put(ls_run_event(run, "progress"), "steps", ls_json_count(steps));
    event =
        ls_json_put(event, "loss", ls_json_number(run->loss_sum / (double)run->loss_count * scale));
    event = ls_json_put(event, "last_loss", ls_json_number(run->last_loss * scale));
    event = ls_json_put(event, "first_shard_loss", ls_json_number(run->first_shard_loss * scale));
    ls_estimator_emit(run->estimator, ls_json_put(event, "examples_per_second",
                                                  ls_json_number(ls_run_examples_per_second(run))));
}
