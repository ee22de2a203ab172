#include "estimator/train.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "estimator/job.h"
#include "estimator/metrics.h"
#include "estimator/progress.h"
#include "estimator/session.h"
#include "lockstep/version.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"

typedef struct run {
    ls_estimator *estimator;
    const char *directory;
    int lock;
    ls_session session;
    ls_progress progress;

    uint64_t epoch_steps, last_step, patience_steps, checkpoint_steps; /* UINT64_MAX for none */
    uint64_t first_step, saved_step;
    bool any_saved;
    double saved_at, step_seconds;
    double epoch_loss; /* summed over `epoch_batches` */
    size_t epoch_batches;
} run;

/* Takes the event over. One that ran out of memory is dropped, as it is only news. */
static void emit(const run *self, json_t *event)
{
    const ls_estimator *estimator = self->estimator;
    if (event && estimator->listener) {
        const ls_float_mode ours = ls_float_mode_enter();
        estimator->listener(estimator->listener_context, ls_report_view(event));
        ls_float_mode_leave(&ours);
    }
    json_decref(event);
}

static void warn(void *self, const char *message)
{
    emit(self, json_pack("{ss ss}", "event", "warning", "message", message));
}

static json_t *event_now(const run *self, const char *kind)
{
    const uint64_t step = self->progress.step;
    return json_pack("{ss sI sf}", "event", kind, "step", (json_int_t)step, "epoch",
                     (double)step / (double)self->epoch_steps);
}

static double examples_per_second(const run *self)
{
    const ls_row_order *order = &self->session.order;
    const uint64_t rows =
        ls_rows_before(order, self->progress.step) - ls_rows_before(order, self->first_step);
    return rows > 0 ? (double)rows / self->step_seconds : 0;
}

static void announce(const run *self)
{
    const ls_session *session = &self->session;
    size_t parameters = 0;
    for (size_t i = 0; i < session->weights->count; i++) {
        const ls_variable *variable = session->weights->variables[i].variable;
        if (variable->kind != LS_STATISTIC) parameters += variable->rows * variable->columns;
    }
    json_t *facts = json_pack(
        "{sI sI sI sO sO* so sI ss}", "rows", (json_int_t)session->order.rows.count,
        "validation_rows", (json_int_t)session->validation_rows.count, "parameters",
        (json_int_t)parameters, "head", session->spec.head.description, "columns", session->schema,
        "settings", ls_job_values(session->spec.settings), "threads",
        (json_int_t)ls_pool_threads(session->strategy.pool), "isa", session->strategy.kernels->isa);
    json_t *event = event_now(self, "start");
    (void)json_object_update_new(event, facts);
    if (self->last_step != UINT64_MAX)
        event = ls_json_put(event, "last_step", ls_json_count(self->last_step));
    emit(self, event);
}

static ls_status diverged(const run *self, uint64_t step, ls_error *err)
{
    const ls_settings *job = self->session.spec.settings;
    ls_error_prefix(err, "training diverged at step %" PRIu64, step);
    ls_error_append(
        err, "; --learning-rate %g is probably too high%s", ls_settings_float(job, "learning_rate"),
        ls_settings_is(job, "numeric_encoding", "raw") || ls_settings_given(job, "dnn_columns")
            ? ", or the raw numbers too large"
            : "");
    if (self->any_saved)
        ls_error_append(err, ". The checkpoint of step %" PRIu64 " is intact", self->saved_step);
    return LS_DIVERGED;
}

static ls_status save(run *self, ls_error *err)
{
    const ls_session *session = &self->session;
    const uint64_t step = self->progress.step;
    if (self->any_saved && self->saved_step == step) return LS_OK;
    json_t *description = ls_progress_describe(
        &self->progress,
        json_pack("{ss so so sO sO sO}", "release", ls_version(), "settings",
                  ls_job_values(session->spec.settings), "given",
                  ls_job_given_names(self->estimator->settings), "head",
                  session->spec.head.description, "columns", session->spec.features.description,
                  "data", session->fingerprints));
    const ls_status status =
        description ? ls_checkpoint_write(ls_checkpoint_path(self->directory, step).text,
                                          description, session->weights, err)
                    : ls_fail_memory(err);
    json_decref(description);
    if (status == LS_DIVERGED) return diverged(self, step, err);
    if (status != LS_OK && self->any_saved)
        ls_error_append(err, "; the checkpoint of step %" PRIu64 " is intact", self->saved_step);
    if (status != LS_OK) return status;

    self->any_saved = true;
    self->saved_step = step;
    self->saved_at = ls_now();
    emit(self, event_now(self, "checkpoint"));
    const int64_t keep = ls_settings_int(session->spec.settings, "keep_checkpoints");
    return ls_model_dir_prune(self->directory, (size_t)keep, err);
}

static ls_status describe_model(const run *self, json_t *metrics, json_t **out, ls_error *err)
{
    ls_digest digest;
    LS_TRY(ls_weights_digest(self->session.weights, &digest, err));
    *out = json_pack("{ss sO*}", "weights_digest", digest.hex, "validation", metrics);
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status validate(run *self, bool *best, ls_error *err)
{
    ls_session *session = &self->session;
    json_t *metrics = NULL, *model = NULL;
    LS_TRY(ls_evaluate((ls_scorer){&session->spec, session->weights, &session->strategy},
                       session->validation, session->validation_rows, &metrics, err));
    const double loss = ls_report_number(ls_report_view(metrics), "loss");
    ls_status status = describe_model(self, metrics, &model, err);
    if (status == LS_OK && isnan(loss)) {
        ls_error_set(err, LS_DIVERGED, "the validation loss is not finite");
        status = diverged(self, self->progress.step, err);
    }
    if (status == LS_OK) {
        const bool ends_epoch = self->progress.step % self->epoch_steps == 0;
        *best = ls_progress_validate(&self->progress, loss, ends_epoch, model);
        json_t *event = ls_json_put(event_now(self, "validation"), "best", json_boolean(*best));
        emit(self, ls_json_put(event, "metrics", json_incref(metrics)));
    }
    json_decref(metrics);
    json_decref(model);
    return status;
}

static uint64_t steps_to_multiple(uint64_t step, uint64_t period)
{
    return period - step % period;
}

static ls_status take_steps(run *self, ls_error *err)
{
    const uint64_t first = self->progress.step;
    uint64_t most =
        ls_min(self->last_step - first, steps_to_multiple(first, self->checkpoint_steps));
    if (self->session.validation) most = ls_min(most, steps_to_multiple(first, self->epoch_steps));
    float losses[LS_LONGEST_STRETCH];
    const double start = ls_now();
    const size_t count = ls_loop_run(self->session.loop, first, most, (float *[]){losses});
    self->step_seconds += ls_now() - start;

    for (size_t i = 0; i < count; i++) {
        if (self->progress.step % self->epoch_steps == 0) {
            self->epoch_loss = 0;
            self->epoch_batches = 0;
        }
        if (!ls_progress_step(&self->progress, losses[i])) {
            ls_error_set(err, LS_DIVERGED, "the loss is %g",
                         isnan(losses[i]) ? (double)NAN : (double)losses[i]);
            return diverged(self, first + i + 1, err);
        }
        self->epoch_loss += (double)losses[i];
        self->epoch_batches++;
    }
    const double deviation = self->session.spec.head.deviation;
    const double loss = self->epoch_loss / (double)self->epoch_batches * deviation * deviation;
    json_t *event = ls_json_put(event_now(self, "progress"), "loss", ls_json_number(loss));
    emit(self,
         ls_json_put(event, "examples_per_second", ls_json_number(examples_per_second(self))));
    return LS_OK;
}

static bool out_of_patience(const run *self)
{
    const ls_progress *progress = &self->progress;
    return progress->gain_step > 0 && progress->step - progress->gain_step >= self->patience_steps;
}

static bool finished(const run *self)
{
    return self->progress.step >= self->last_step || out_of_patience(self);
}

static ls_status run_to_end(run *self, ls_error *err)
{
    const double period = ls_settings_float(self->session.spec.settings, "checkpoint_seconds");
    while (!finished(self)) {
        if (atomic_load(&self->estimator->stop_requested)) {
            LS_TRY(save(self, err));
            return ls_fail(err, LS_INTERRUPTED,
                           "stopped at step %" PRIu64 " and saved in %s; the same command resumes",
                           self->progress.step, self->directory);
        }
        LS_TRY(take_steps(self, err));
        const uint64_t step = self->progress.step;
        bool best = false;
        if (self->session.validation && (step % self->epoch_steps == 0 || step == self->last_step))
            LS_TRY(validate(self, &best, err));
        if (atomic_exchange(&self->estimator->save_requested, false) || best || finished(self) ||
            step % self->checkpoint_steps == 0 || ls_now() - self->saved_at >= period)
            LS_TRY(save(self, err));
    }
    return LS_OK;
}

static uint64_t steps_in(const ls_settings *job, const char *name, uint64_t unit)
{
    return ls_settings_given(job, name) ? (uint64_t)ls_settings_int(job, name) * unit : UINT64_MAX;
}

static ls_status begin(run *self, const ls_data *data, const ls_data *validation, ls_error *err)
{
    LS_TRY(ls_data_check(data, err));
    if (validation) LS_TRY(ls_data_check(validation, err));
    LS_TRY(ls_model_dir_lock(self->directory, &self->lock, err));
    ls_tensor_file *checkpoint = NULL;
    LS_TRY(ls_model_dir_resume(self->directory, warn, self, &checkpoint, err));
    self->any_saved = checkpoint != NULL;
    ls_status status =
        checkpoint ? ls_progress_parse(checkpoint->description, &self->progress, err) : LS_OK;
    if (status == LS_OK)
        status = ls_session_open(self->estimator->settings, data, validation, checkpoint,
                                 &self->session, err);
    ls_tensor_file_close(checkpoint);
    if (status != LS_OK) return status;

    const ls_settings *job = self->session.spec.settings;
    self->epoch_steps = ls_epoch_steps(&self->session.order);
    self->last_step = ls_min(steps_in(job, "epochs", self->epoch_steps), steps_in(job, "steps", 1));
    self->patience_steps = steps_in(job, "patience", self->epoch_steps);
    self->checkpoint_steps = steps_in(job, "checkpoint_steps", 1);
    self->first_step = self->saved_step = self->progress.step;
    self->saved_at = ls_now();
    announce(self);
    return LS_OK;
}

static ls_status summarise(const run *self, json_t **out, ls_error *err)
{
    const ls_progress *progress = &self->progress;
    json_t *model = json_incref(progress->model);
    if (!model) LS_TRY(describe_model(self, NULL, &model, err));
    *out = json_pack("{sI sf sI sf sb sI}", "step", (json_int_t)progress->step, "epochs",
                     (double)progress->step / (double)self->epoch_steps, "examples",
                     (json_int_t)ls_rows_before(&self->session.order, progress->step),
                     "examples_per_second", examples_per_second(self), "stopped_early",
                     progress->step < self->last_step, "model_step",
                     (json_int_t)(progress->model ? progress->model_step : progress->step));
    if (json_object_update_new(*out, model) == 0) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return ls_fail_memory(err);
}

ls_status ls_train(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                   json_t **out, ls_error *err)
{
    run self = {estimator, ls_settings_text(estimator->settings, "model_dir"), .lock = -1};
    ls_status status = begin(&self, data, validation, err);
    if (status == LS_OK) status = run_to_end(&self, err);
    if (status == LS_OK) status = summarise(&self, out, err);
    ls_progress_release(&self.progress);
    ls_session_release(&self.session);
    if (self.lock >= 0) (void)close(self.lock);
    return status;
}
