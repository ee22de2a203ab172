/* An evaluator task: it scores the checkpoints that the chief sends, with no model directory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "data/io/spill_file.h"
#include "data/load/data.h"
#include "score/model.h"
#include "train/estimator.h"
#include "train/roles/evaluator_client.h"

typedef struct evaluator {
    ls_estimator *estimator;
    ls_endpoint *endpoint;
    ls_rpc_client chief;
    ls_data *held;
    uint64_t step;
    json_t *metrics; /* of that step */
} evaluator;

/* The tables of a job that spreads them over tasks are presumably too large for this one. */
static size_t room_for_tables(const ls_estimator *estimator)
{
    enum { SMALL = 64 << 20 };
    const ls_job *options = estimator->options;
    const bool spread = estimator->placement.uses_servers || options->placement.shard_tables;
    return spread && options->data.budget.memory == 0 ? SMALL
                                                      : ls_memory_budget(&options->data.budget);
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
    (void)ls_rpc_begin(&self->chief, 0, LS_EVALUATOR_READ);
    ls_rpc_send(&self->chief, 0);
    while (copy->size < size) {
        const size_t part = ls_min(LS_EVALUATOR_CHUNK, size - copy->size);
        const void *bytes = ls_read_bytes(ls_rpc_receive(&self->chief, 0), part, 1);
        LS_TRY(ls_rpc_finish(&self->chief, 0, err));
        /* The next chunk is on its way while this one is written. */
        if (copy->size + part < size) ls_rpc_send(&self->chief, 0);
        LS_TRY(ls_spill_file_add(copy, bytes, part, err));
    }
    const int descriptor = fcntl(copy->descriptor, F_DUPFD_CLOEXEC, 0);
    return descriptor < 0
               ? ls_system_error(err, "read", copy->path)
               : ls_tensor_file_adopt(descriptor, "the chief's checkpoint", true, out, err);
}

static ls_status receive_model(evaluator *self, uint64_t size, ls_model **model, ls_error *err)
{
    const ls_estimator *estimator = self->estimator;
    ls_spill_file copy = {.budget = &estimator->options->data.budget};
    ls_tensor_file *file = NULL;
    ls_status status = receive_file(self, size, &copy, &file, err);
    if (status == LS_OK)
        status = ls_model_read(file, room_for_tables(estimator), estimator->settings,
                               estimator->custom, model, err);
    ls_tensor_file_close(file);
    ls_spill_file_release(&copy);
    return status;
}

static ls_status score(evaluator *self, ls_reader *offer, ls_error *err)
{
    const uint64_t step = ls_read_word(offer, INT64_MAX), size = ls_read_word(offer, INT64_MAX);
    LS_TRY(ls_rpc_finish(&self->chief, 0, err));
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

static ls_status serve(evaluator *self, ls_error *err)
{
    const ls_placement *placement = &self->estimator->placement;
    const ls_cluster *cluster = &placement->cluster;
    const ls_data *data = self->estimator->eval_data;
    LS_TRY(ls_endpoint_open(cluster->self, cluster->trainers, placement->timeout, &self->endpoint,
                            err));
    LS_TRY(ls_rpc_client_init(&self->chief, 1, sizeof(uint64_t) + LS_EVALUATOR_CHUNK, err));
    LS_TRY(ls_endpoint_dial(self->endpoint, cluster->trainers, LS_EVALUATOR_SERVICE,
                            &self->chief.channels->conn, err));
    if (!data) return ls_refuse(err, "an evaluator needs --eval DATA to score");
    if (!data->input_fn)
        LS_TRY(ls_data_hold(data, &self->estimator->options->data, &self->held, err));
    for (;;) {
        ls_write_json(ls_rpc_begin(&self->chief, 0, LS_EVALUATOR_NEXT),
                      self->metrics ? self->metrics : json_null());
        ls_reader *offer = ls_rpc_call(&self->chief, 0);
        if (offer->left == 0) return ls_rpc_finish(&self->chief, 0, err);
        LS_TRY(score(self, offer, err));
    }
}

ls_status ls_evaluate_for_chief(ls_estimator *estimator, json_t **out, ls_error *err)
{
    evaluator self = {.estimator = estimator, .chief.stopping = &estimator->stop_requested};
    ls_error why = {0};
    why.status = serve(&self, &why);
    if (why.status == LS_INTERRUPTED && *self.chief.stopping)
        ls_error_set(&why, LS_INTERRUPTED, "the evaluator was stopped");
    ls_rpc_client_release(&self.chief, why.status == LS_OK ? NULL : &why);
    ls_endpoint_close(self.endpoint);
    ls_data_destroy(self.held);
    *out = why.status == LS_OK
               ? json_pack("{sI sO*}", "step", (json_int_t)self.step, "eval", self.metrics)
               : NULL;
    json_decref(self.metrics);
    return ls_error_pass(err, &why);
}
