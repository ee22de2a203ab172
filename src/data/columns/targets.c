#include "data/columns/targets.h"

#include "base/numbers.h"
#include "base/text/text.h"
#include "settings/setting_value.h"

/* All but the first are settings too. */
static const char *const keys[] = {"name",           "label",           "weight",
                                   "task",           "n_classes",       "label_vocabulary",
                                   "positive_class", "label_dimension", "thresholds"};

static ls_status check_member(const char *key, const json_t *value, ls_error *err)
{
    for (size_t i = 0; i < LS_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return i > 0 ? ls_setting_check(ls_setting_named(key), value, err)
                   : json_string_length(value) > 0
                       ? LS_OK
                       : ls_fail(err, LS_INVALID_ARGUMENT, "'name' must be text");
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown key '%s'", key);
    ls_error_suggest(err, key, keys, LS_COUNT(keys));
    return LS_INVALID_ARGUMENT;
}

static bool add_default(json_t *target, const char *key, json_t *value)
{
    return !value || json_object_get(target, key) || json_object_set(target, key, value) == 0;
}

static ls_status complete(const ls_settings *settings, json_t *targets, size_t index, ls_error *err)
{
    json_t *target = json_array_get(targets, index);
    for (void *each = json_object_iter(target); each; each = json_object_iter_next(target, each))
        LS_TRY(check_member(json_object_iter_key(each), json_object_iter_value(each), err));
    if (!ls_json_text(target, "label"))
        return ls_fail(err, LS_INVALID_ARGUMENT, "a head must be an object with a 'label'");
    if (ls_json_text_is(target, "task", "custom"))
        return ls_fail(err, LS_INVALID_ARGUMENT, "the task custom takes the place of all heads");
    if (!add_default(target, "name", json_object_get(target, "label")) ||
        !add_default(target, "weight", ls_settings_value(settings, "weight")) ||
        !add_default(target, "head_weight",
                     json_array_get(ls_settings_value(settings, "head_weights"), index)))
        return ls_fail_memory(err);
    const char *name = ls_json_text(target, "name");
    if (ls_target_with(targets, "name", name) == target) return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT, "two heads are named '%s'; give one another 'name'",
                   name);
}

static ls_status list_several(const ls_settings *settings, json_t *targets, ls_error *err)
{
    for (size_t i = 1; i < LS_COUNT(keys); i++)
        if (strcmp(keys[i], "weight") != 0 && strcmp(keys[i], "thresholds") != 0 &&
            ls_settings_given(settings, keys[i]))
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "with --heads, give '%s' inside each head that needs it", keys[i]);
    if (json_array_size(targets) < 2)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--heads must list two or more; for one, use --label");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const ls_status status = complete(settings, targets, i, err);
        if (status == LS_OK) continue;
        ls_error_prefix(err, "--heads, head %zu", i + 1);
        return status;
    }
    return LS_OK;
}

static json_t *list_one(const ls_settings *settings)
{
    json_t *target = json_object();
    for (size_t i = 1; i < LS_COUNT(keys); i++)
        if (ls_settings_given(settings, keys[i]))
            target =
                ls_json_put(target, keys[i], json_incref(ls_settings_value(settings, keys[i])));
    return ls_json_push(json_array(), target);
}

ls_status ls_targets_list(const ls_settings *settings, json_t **out, ls_error *err)
{
    const json_t *heads = ls_settings_value(settings, "heads"),
                 *weights = ls_settings_value(settings, "head_weights");
    if (weights && json_array_size(weights) != json_array_size(heads))
        return ls_fail(err, LS_INVALID_ARGUMENT, "--head-weights lists %zu, and --heads %zu",
                       json_array_size(weights), json_array_size(heads));
    json_t *targets = heads ? json_deep_copy(heads) : list_one(settings);
    if (!targets) return ls_fail_memory(err);
    const ls_status status = heads ? list_several(settings, targets, err) : LS_OK;
    if (status == LS_OK)
        *out = targets;
    else
        json_decref(targets);
    return status;
}

const json_t *ls_target_with(const json_t *targets, const char *role, const char *column)
{
    for (size_t i = 0; i < json_array_size(targets); i++)
        if (ls_json_text_is(json_array_get(targets, i), role, column))
            return json_array_get(targets, i);
    return NULL;
}

bool ls_target_is_quantity(const json_t *target)
{
    return ls_json_text_is(target, "task", "regression") ||
           ls_json_text_is(target, "task", "poisson") ||
           ls_json_text_is(target, "task", "logistic") ||
           (json_object_get(target, "label_dimension") && !json_object_get(target, "task"));
}

bool ls_target_has_lists(const json_t *target)
{
    return ls_json_text_is(target, "task", "multilabel") ||
           json_integer_value(json_object_get(target, "label_dimension")) > 1;
}
