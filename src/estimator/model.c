#include "lockstep/model.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "estimator/job.h"
#include "estimator/metrics.h"
#include "estimator/predictions.h"
#include "store/checkpoint.h"
#include "store/model_dir.h"

struct ls_model {
    ls_spec spec;
    json_t *description;
    ls_network network; /* holds the variables' names and shapes */
    ls_weights *weights;
};

static ls_status read_model(ls_model *model, const ls_tensor_file *file, ls_error *err)
{
    model->description = json_incref(file->description);
    ls_status status = ls_job_adopt(model->spec.settings, file->description, err);
    if (status == LS_OK) status = ls_spec_parse(&model->spec, file->description, err);
    if (status == LS_OK)
        status = ls_dnn_build(&model->spec, LS_PREDICT, NULL, &model->network, err);
    if (status == LS_INVALID_ARGUMENT || status == LS_DAMAGED) {
        ls_error_prefix(err, "%s is damaged", file->path);
        if (err) err->status = LS_DAMAGED;
        return LS_DAMAGED;
    }
    if (status != LS_OK) return status;
    LS_TRY(ls_checkpoint_check(file, model->network.graph, err));
    LS_TRY(ls_weights_create(model->network.graph, &model->weights, err));
    return ls_checkpoint_restore(file, true, model->weights, err);
}

ls_status ls_model_load(const char *path, const ls_settings *settings, ls_model **out,
                        ls_error *err)
{
    if (out) *out = NULL;
    if (!path || !out) return ls_fail_null(err, "an argument");
    ls_model *model = calloc(1, sizeof *model);
    if (!model) return ls_fail_memory(err);
    const ls_float_mode callers = ls_float_mode_enter();
    ls_tensor_file *file = NULL;
    ls_status status = ls_settings_copy(settings, &model->spec.settings, err);
    if (status == LS_OK) status = ls_open_model_file(path, &file, err);
    if (status == LS_OK) status = read_model(model, file, err);
    ls_tensor_file_close(file);
    ls_float_mode_leave(&callers);
    if (status == LS_OK)
        *out = model;
    else
        ls_model_destroy(model);
    return status;
}

void ls_model_destroy(ls_model *model)
{
    if (!model) return;
    ls_weights_destroy(model->weights);
    ls_graph_destroy(model->network.graph);
    json_decref(model->description);
    ls_spec_release(&model->spec);
    free(model);
}

bool ls_is_model(const char *path)
{
    if (!path) return false;
    if (!ls_is_directory(path)) return strstr(path, ".safetensors") || ls_is_tensor_file(path);
    ls_buffer steps = {0};
    const bool any = ls_list_checkpoints(path, &steps, NULL) == LS_OK && steps.size > 0;
    ls_buffer_release(&steps);
    return any;
}

/* Each call has threads of its own, so calls never wait for each other. */
static ls_status start_threads(const ls_model *model, size_t rows, ls_strategy *strategy,
                               ls_error *err)
{
    return ls_strategy_start(model->spec.settings, ls_ceil_div(rows, LS_SCORED_ROWS_PER_THREAD),
                             strategy, err);
}

ls_status ls_model_evaluate(const ls_model *model, const ls_data *data, ls_report **out,
                            ls_error *err)
{
    if (out) *out = NULL;
    if (!model) return ls_fail_null(err, "the model");
    const ls_float_mode callers = ls_float_mode_enter();
    ls_dataset dataset;
    ls_strategy strategy = {0};
    json_t *metrics = NULL;
    ls_status status = ls_dataset_load(&model->spec, data, &dataset, err);
    const ls_rows rows = {NULL, dataset.examples.rows};
    if (status == LS_OK) status = start_threads(model, rows.count, &strategy, err);
    if (status == LS_OK)
        status = ls_evaluate((ls_scorer){&model->spec, model->weights, &strategy}, &dataset, rows,
                             &metrics, err);
    ls_strategy_release(&strategy);
    ls_examples_release(&dataset.examples);
    ls_float_mode_leave(&callers);
    return status == LS_OK ? ls_report_give(metrics, out, err) : status;
}

ls_status ls_model_predict(const ls_model *model, const ls_data *data, ls_predictions **out,
                           ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !out) return ls_fail_null(err, "an argument");
    const ls_float_mode callers = ls_float_mode_enter();
    ls_table table;
    ls_strategy strategy = {0};
    ls_status status = ls_spec_load(&model->spec, data, &table, err);
    if (status == LS_OK) status = start_threads(model, table.rows, &strategy, err);
    if (status == LS_OK)
        status = ls_predict((ls_scorer){&model->spec, model->weights, &strategy}, &table, out, err);
    ls_strategy_release(&strategy);
    ls_table_release(&table);
    ls_float_mode_leave(&callers);
    return status;
}

ls_status ls_model_inspect(const ls_model *model, ls_report **out, ls_error *err)
{
    static const char *const copied[] = {"step", "release", "head", "columns", "settings"};
    if (out) *out = NULL;
    if (!model) return ls_fail_null(err, "the model");
    ls_digest digest;
    LS_TRY(ls_weights_digest(model->weights, &digest, err));
    json_t *report = json_pack("{ss}", "weights_digest", digest.hex), *variables = json_array();
    for (size_t i = 0; i < LS_COUNT(copied); i++) {
        json_t *value = json_object_get(model->description, copied[i]);
        report = ls_json_put(report, copied[i], value ? json_incref(value) : json_null());
    }
    for (size_t i = 0; i < model->weights->count; i++) {
        const ls_variable *variable = model->weights->variables[i].variable;
        variables = ls_json_push(variables, json_pack("{ss so}", "name", variable->name, "shape",
                                                      ls_variable_shape(variable)));
    }
    return ls_report_give(ls_json_put(report, "variables", variables), out, err);
}

ls_status ls_model_read_variable(const ls_model *model, const char *name, float *values,
                                 size_t count, ls_error *err)
{
    if (!model || !name || !values) return ls_fail_null(err, "an argument");
    const ls_stored *stored = ls_weights_find(model->weights, name);
    if (!stored) return ls_fail(err, LS_NOT_FOUND, "the model has no variable '%s'", name);
    const ls_variable *variable = stored->variable;
    if (count != variable->rows * variable->columns)
        return ls_fail(err, LS_INVALID_ARGUMENT, "variable '%s' has %zu values, not %zu", name,
                       variable->rows * variable->columns, count);
    ls_stored_read(stored, 0, (ls_range){0, variable->rows}, values);
    return LS_OK;
}
