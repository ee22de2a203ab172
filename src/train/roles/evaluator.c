/* An evaluator task: it scores the checkpoints that the chief sends, and needs no model directory.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/wire.h"
#include "data/io/budget.h"
#include "data/io/spill_file.h"
#include "data/load/data.h"
#include "score/model.h"
#include "train/roles/evaluator_client.h"
#include "train/train.h"

typedef struct evaluator {
    ls_estimator *estimator;
    ls_endpoint *endpoint;
    ls_connection *chief;
    ls_data *held;
    ls_buffer message;
    uint64_t step;
    json_t *metrics; /* of that step */
} evaluator;

/* The tables of a job that spreads them over tasks are presumably too large for this one. */
static size_t room_for_tables(const ls_estimator *estimator)
{
    enum { SMALL = 64 << 20 };
    const ls_settings *settings = estimator->settings;
    const bool spread =
        estimator->placement.uses_servers || ls_settings_flag(settings, "shard_tables");
    return spread && !ls_settings_given(settings, "memory") ? SMALL : ls_memory_budget(settings);
}

static ls_status make_room(const evaluator *self, uint64_t size, ls_spill_file *copy, ls_error *err)
{
    if (size > room_for_tables(self->estimator)) return ls_spill_file_open(copy, err);
    copy->descriptor = memfd_create("checkpoint", MFD_CLOEXEC);
    if (copy->descriptor < 0) return ls_system_error(err, "hold", "a checkpoint in memory");
    copy->path = strdup("a checkpoint in memory");
    if (copy->path) return LS_OK;
    (void)close(copy->descriptor);
    return ls_fail_memory(err);
}

static ls_status receive_file(evaluator *self, uint64_t size, ls_spill_file *copy,
                              ls_tensor_file **out, ls_error *err)
{
    LS_TRY(make_room(self, size, copy, err));
    while (copy->size < size) {
        LS_TRY(ls_connection_receive(self->chief,
                                     ls_min(LS_EVALUATOR_MESSAGE_BYTES, size - copy->size),
                                     &self->message, err));
        if (self->message.size == 0) return ls_fail_malformed(err, ls_connection_peer(self->chief));
        LS_TRY(ls_spill_file_add(copy, self->message.data, self->message.size, err));
    }
    const int descriptor = fcntl(copy->descriptor, F_DUPFD_CLOEXEC, 0);
    return descriptor < 0 ? ls_system_error(err, "read", copy->path)
                          : ls_tensor_file_adopt(descriptor, "the chief's checkpoint", out, err);
}

static ls_status receive_model(evaluator *self, uint64_t size, ls_model **model, ls_error *err)
{
    const ls_estimator *estimator = self->estimator;
    ls_spill_file copy = {.settings = estimator->settings};
    ls_tensor_file *file = NULL;
    ls_status status = receive_file(self, size, &copy, &file, err);
    if (status == LS_OK)
        status = ls_model_read(file, room_for_tables(estimator), estimator->settings,
                               estimator->custom, model, err);
    ls_tensor_file_close(file);
    ls_spill_file_release(&copy);
    return status;
}

static ls_status score_next(evaluator *self, ls_error *err)
{
    ls_reader reader = ls_reader_of(&self->message);
    const uint64_t step = ls_read_word(&reader, INT64_MAX), size = ls_read_word(&reader, INT64_MAX);
    LS_TRY(ls_reader_finish(&reader, ls_connection_peer(self->chief), err));
    ls_model *model = NULL;
    ls_report *metrics = NULL;
    ls_status status = receive_model(self, size, &model, err);
    if (status == LS_OK)
        status = ls_model_evaluate(model, self->held ? self->held : self->estimator->eval_data,
                                   &metrics, err);
    ls_model_destroy(model);
    if (status != LS_OK) return status;
    json_decref(self->metrics);
    self->metrics = (json_t *)metrics;
    self->step = step;
    ls_estimator_emit(self->estimator, json_pack("{ss sI sO}", "event", "evaluation", "step",
                                                 (json_int_t)step, "metrics", self->metrics));
    return LS_OK;
}

static ls_status ask_for_next(evaluator *self, ls_error *err)
{
    ls_writer report = {0};
    ls_write_json(&report, self->metrics ? self->metrics : json_null());
    const ls_status status = ls_connection_send_written(self->chief, &report, err);
    ls_buffer_release(&report.bytes);
    if (status == LS_OUT_OF_MEMORY) return status;
    /* If the chief has gone, what it said last explains more than the failure to send. */
    while (!ls_connection_poll(self->chief, 0.1))
        if (atomic_load(&self->estimator->stop_requested))
            return ls_fail(err, LS_INTERRUPTED, "the evaluator was stopped");
    return ls_connection_receive(self->chief, 2 * sizeof(uint64_t), &self->message, err);
}

static ls_status serve(evaluator *self, ls_error *err)
{
    const ls_placement *placement = &self->estimator->placement;
    const ls_cluster *cluster = &placement->cluster;
    const ls_data *data = self->estimator->eval_data;
    LS_TRY(ls_endpoint_open(cluster->self, cluster->trainers, placement->timeout, &self->endpoint,
                            err));
    LS_TRY(ls_endpoint_dial(self->endpoint, cluster->trainers, LS_EVALUATOR_SERVICE, &self->chief,
                            err));
    if (!data) return ls_fail(err, LS_INVALID_ARGUMENT, "an evaluator needs --eval DATA to score");
    if (!data->input_fn) LS_TRY(ls_data_hold(data, self->estimator->settings, &self->held, err));
    for (;;) {
        LS_TRY(ask_for_next(self, err));
        if (self->message.size == 0) return LS_OK;
        LS_TRY(score_next(self, err));
    }
}

ls_status ls_evaluate_for_chief(ls_estimator *estimator, json_t **out, ls_error *err)
{
    evaluator self = {.estimator = estimator};
    ls_error why = {0};
    why.status = serve(&self, &why);
    ls_connection_close(self.chief, why.status == LS_OK ? NULL : &why);
    if (self.endpoint) ls_endpoint_close(self.endpoint);
    ls_data_destroy(self.held);
    ls_buffer_release(&self.message);
    *out = why.status == LS_OK
               ? json_pack("{sI sO*}", "step", (json_int_t)self.step, "eval", self.metrics)
               : NULL;
    json_decref(self.metrics);
    return ls_error_pass(err, &why);
}
