#include <stdlib.h>

#include "base/math/float_mode.h"
#include "distribute/ps/protocol.h"
#include "score/model.h"
#include "settings/settings.h"
#include "train/estimator.h"

#include "base/text/url.h"
#include "remote/upload.h"

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "signal handlers make requests");

static ls_status find_model_dir(ls_estimator *estimator, ls_error *err)
{
    const ls_placement *placement = &estimator->placement;
    const char *given = estimator->options->saving.model_dir,
               *listed = placement->cluster.model_dir;
    if (given && ls_is_url(given)) LS_TRY(ls_require_bucket(given, err));
    if (given && listed && strcmp(given, listed) != 0)
        return ls_refuse(err, "--model-dir is %s, and TF_CONFIG's model_dir is %s; they must agree",
                         given, listed);
    estimator->directory = given ? given : listed;
    if (estimator->directory) return LS_OK;
    if (!ls_is_chief(placement)) {
        estimator->directory = "the chief's model directory"; /* for messages */
        return LS_OK;
    }
    if (placement->worker_count > 1 || placement->cluster.server_count > 0 ||
        placement->cluster.evaluator)
        return ls_refuse(err, "say where the cluster's model goes with --model-dir DIR");
    if (estimator->options->saving.export_best)
        return ls_refuse(err, "--export-best needs --model-dir DIR");
    return LS_OK;
}

ls_status ls_estimator_create(const ls_settings *settings, ls_estimator **out, ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    ls_estimator *estimator = calloc(1, sizeof *estimator);
    if (!estimator) return ls_fail_memory(err);
    ls_status status = ls_settings_copy(settings, &estimator->settings, err);
    if (status == LS_OK)
        status = ls_job_resolve(&(ls_job_inputs){.settings = settings}, &estimator->options, err);
    if (status == LS_OK) status = ls_job_check(estimator->options, err);
    if (status == LS_OK)
        status = ls_placement_resolve(&estimator->options->placement, &estimator->placement, err);
    if (status == LS_OK) status = ls_placement_check_elastic(&estimator->placement, err);
    if (status == LS_OK) status = find_model_dir(estimator, err);
    if (status == LS_OK)
        *out = estimator;
    else
        ls_estimator_destroy(estimator);
    return status;
}

void ls_estimator_destroy(ls_estimator *estimator)
{
    if (!estimator) return;
    ls_atomic_file_destroy(estimator->memory);
    ls_placement_release(&estimator->placement);
    ls_job_destroy(estimator->options);
    ls_settings_destroy(estimator->settings);
    ls_buffer_release(&estimator->listeners);
    free(estimator);
}

void ls_estimator_set_model_fn(ls_estimator *estimator, ls_model_fn *model_fn, void *context)
{
    if (estimator) estimator->custom = (ls_custom_model){model_fn, context};
}

void ls_estimator_set_host_call(ls_estimator *estimator, ls_host_call *call, void *context)
{
    if (!estimator) return;
    estimator->host_call = call;
    estimator->host_context = context;
}

void ls_estimator_set_eval_data(ls_estimator *estimator, const ls_data *data)
{
    if (estimator) estimator->eval_data = data;
}

typedef struct hook {
    ls_listener *listener;
    void *context;
} hook;

void ls_estimator_emit(const ls_estimator *estimator, json_t *event)
{
    /* A listener may add another, which moves the list. */
    for (size_t i = 0; event && i < estimator->listeners.size / sizeof(hook); i++) {
        const hook each = ((const hook *)estimator->listeners.data)[i];
        const ls_float_mode ours = ls_float_mode_enter();
        each.listener(each.context, ls_report_view(event));
        ls_float_mode_leave(&ours);
    }
    json_decref(event);
}

void ls_estimator_warn(void *estimator, const char *message)
{
    ls_estimator_emit(estimator, json_pack("{ss ss}", "event", "warning", "message", message));
}

static void warn_of_each(ls_estimator *estimator, json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++)
        ls_estimator_warn(estimator, json_string_value(json_array_get(warnings, i)));
    json_decref(warnings);
}

void ls_estimator_listen(ls_estimator *estimator, ls_listener *listener, void *context)
{
    if (!estimator || !listener) return;
    const hook added = {listener, context};
    estimator->lost_listener |= !ls_buffer_append(&estimator->listeners, &added, sizeof added);
}

static void pass_on(void *estimator, const ls_report *event)
{
    ls_estimator_emit(estimator, json_deep_copy((const json_t *)event));
}

static ls_status serve(ls_estimator *estimator, json_t **out, ls_error *err)
{
    LS_TRY(
        ls_server_run(&estimator->placement, &estimator->stop_requested, pass_on, estimator, err));
    *out = json_object();
    return LS_OK;
}

static ls_status work_for_chief(ls_estimator *estimator, const ls_data *data,
                                const ls_data *validation, json_t **out, ls_error *err)
{
    ls_cluster_context cluster_ctx;
    ls_error why = {0};
    why.status =
        ls_cluster_context_open(&estimator->placement, ls_job_shared_values(estimator->options),
                                "train", false, &cluster_ctx, &why);
    if (why.status == LS_OK && validation) why.status = ls_data_check(validation, &why);
    if (why.status == LS_OK)
        why.status = ls_train_as_async_worker((ls_state_request){.settings = estimator->settings,
                                                                 .options = estimator->options,
                                                                 .cluster_ctx = &cluster_ctx,
                                                                 .data = data,
                                                                 .validation = validation,
                                                                 .custom = estimator->custom},
                                              estimator, out, &why);
    ls_cluster_context_close(&cluster_ctx, &why);
    return ls_error_pass(err, &why);
}

static ls_status play_role(ls_estimator *estimator, const ls_data *data, const ls_data *validation,
                           json_t **out, ls_error *err)
{
    const ls_placement *placement = &estimator->placement;
    if (ls_is_evaluator(placement)) return ls_evaluate_for_chief(estimator, out, err);
    if (ls_is_server(placement)) return serve(estimator, out, err);
    return ls_is_async_worker(placement) ? work_for_chief(estimator, data, validation, out, err)
                                         : ls_train(estimator, data, validation, out, err);
}

ls_status ls_estimator_train(ls_estimator *estimator, const ls_data *data,
                             const ls_data *validation, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!estimator) return ls_fail_null(err, "the estimator");
    if (estimator->lost_listener) return ls_fail_memory(err);
    const ls_float_mode callers = ls_float_mode_enter();
    json_t *report = NULL;
    warn_of_each(estimator, ls_placement_warnings(&estimator->placement));
    warn_of_each(estimator, ls_placement_training_warnings(&estimator->placement,
                                                           estimator->options->run.bf16));
    const ls_status status = play_role(estimator, data, validation, &report, err);
    ls_float_mode_leave(&callers);
    if (status != LS_OK) {
        ls_atomic_file_destroy(estimator->memory);
        estimator->memory = NULL;
    }
    /* A request that came too late for this run is not meant for the next. */
    atomic_store(&estimator->stop_requested, false);
    atomic_store(&estimator->finish_requested, false);
    return status == LS_OK ? ls_report_give(report, out, err) : status;
}

ls_status ls_estimator_model(const ls_estimator *estimator, const ls_settings *settings,
                             ls_model **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!estimator || !out) return ls_fail_null(err, "an argument");
    const ls_custom_model custom = estimator->custom;
    if (estimator->memory)
        return ls_model_load_memory(estimator->memory, estimator->access, settings, custom, out,
                                    err);
    if (!estimator->directory)
        return ls_fail(err, LS_NOT_FOUND, "the estimator has no model; train it first");
    return custom.build ? ls_model_load_own(estimator->directory, settings, custom.build,
                                            custom.context, out, err)
                        : ls_model_load(estimator->directory, settings, out, err);
}

void ls_estimator_request_save(ls_estimator *estimator)
{
    if (estimator) atomic_store(&estimator->save_requested, true);
}

void ls_estimator_request_stop(ls_estimator *estimator)
{
    if (estimator) atomic_store(&estimator->stop_requested, true);
}

void ls_estimator_request_finish(ls_estimator *estimator)
{
    if (estimator) atomic_store(&estimator->finish_requested, true);
}
