#include <stdlib.h>

#include "base/float_mode.h"
#include "estimator/job.h"
#include "estimator/train.h"

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "signal handlers make requests");

ls_status ls_estimator_create(const ls_settings *settings, ls_estimator **out, ls_error *err)
{
    if (!out) return ls_fail_null(err, "out");
    *out = NULL;
    ls_estimator *estimator = calloc(1, sizeof *estimator);
    if (!estimator) return ls_fail_memory(err);
    ls_status status = ls_settings_copy(settings, &estimator->settings, err);
    if (status == LS_OK) status = ls_job_check(estimator->settings, err);
    if (status == LS_OK)
        status = ls_placement_resolve(estimator->settings, &estimator->placement, err);
    if (status == LS_OK && !ls_settings_given(estimator->settings, "model_dir"))
        status = ls_fail(err, LS_INVALID_ARGUMENT, "say where the model goes with --model-dir DIR");
    if (status == LS_OK)
        *out = estimator;
    else
        ls_estimator_destroy(estimator);
    return status;
}

void ls_estimator_destroy(ls_estimator *estimator)
{
    if (!estimator) return;
    ls_placement_release(&estimator->placement);
    ls_settings_destroy(estimator->settings);
    free(estimator);
}

void ls_estimator_set_model_fn(ls_estimator *estimator, ls_model_fn *model_fn, void *context)
{
    if (estimator) estimator->own = (ls_own_model){model_fn, context};
}

void ls_estimator_set_host_call(ls_estimator *estimator, ls_host_call *call, void *context)
{
    if (!estimator) return;
    estimator->host_call = call;
    estimator->host_context = context;
}

void ls_estimator_listen(ls_estimator *estimator, ls_listener *listener, void *context)
{
    if (!estimator) return;
    estimator->listener = listener;
    estimator->listener_context = context;
}

ls_status ls_estimator_train(ls_estimator *estimator, const ls_data *data,
                             const ls_data *validation, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!estimator) return ls_fail_null(err, "the estimator");
    const ls_float_mode callers = ls_float_mode_enter();
    json_t *report = NULL;
    const ls_status status = ls_train(estimator, data, validation, &report, err);
    ls_float_mode_leave(&callers);
    /* A request that came too late for this run is not meant for the next. */
    atomic_store(&estimator->stop_requested, false);
    return status == LS_OK ? ls_report_give(report, out, err) : status;
}

void ls_estimator_request_save(ls_estimator *estimator)
{
    if (estimator) atomic_store(&estimator->save_requested, true);
}

void ls_estimator_request_stop(ls_estimator *estimator)
{
    if (estimator) atomic_store(&estimator->stop_requested, true);
}
