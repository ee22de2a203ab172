#include "estimator/thresholds.h"

ls_status ls_replace_thresholds(ls_spec *spec, json_t *thresholds, ls_error *err)
{
    if (!thresholds) return LS_OK;
    bool any = false;
    for (size_t i = 0; i < spec->heads.count; i++) {
        ls_head *head = &spec->heads.list[i];
        if (head->task != LS_BINARY && head->task != LS_MULTILABEL) continue;
        if (json_object_set(json_array_get(spec->heads.description, i), "thresholds", thresholds) !=
            0)
            return ls_fail_memory(err);
        head->thresholds = thresholds;
        any = true;
    }
    if (!any)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--thresholds is for a binary or multilabel task, and this model has none");
    ls_settings_set_json(spec->settings, "thresholds", thresholds);
    return ls_settings_check(spec->settings, err);
}
