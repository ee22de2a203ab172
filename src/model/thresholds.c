#include "model/thresholds.h"

#include "data/schema/classes.h"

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

ls_status ls_choose_positive_class(ls_spec *spec, const json_t *name, ls_error *err)
{
    if (!name) return LS_OK;
    const ls_head *binary = NULL;
    bool any = false;
    for (ls_head *head = spec->heads.list; head < spec->heads.list + spec->heads.count; head++) {
        if (head->task != LS_BINARY) continue;
        const char *classes[] = {ls_dictionary_at(&head->classes, 0).bytes,
                                 ls_dictionary_at(&head->classes, 1).bytes};
        int32_t found = -1;
        if (!ls_which_of_two(classes, json_string_value(name), &found)) return ls_fail_memory(err);
        head->swapped = found == 0;
        any |= found >= 0;
        binary = head;
    }
    if (any) return LS_OK;
    if (!binary)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--positive-class is for a binary task, and this model has none");
    return ls_fail(err, LS_INVALID_ARGUMENT,
                   "--positive-class '%s' is neither of the classes, '%s' and '%s'",
                   json_string_value(name), ls_dictionary_at(&binary->classes, 0).bytes,
                   ls_dictionary_at(&binary->classes, 1).bytes);
}
