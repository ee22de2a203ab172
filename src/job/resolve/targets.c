/* Gives each head its own settings. */
#include "data/columns/targets.h"
#include "job/resolve/builder.h"

/* All but the first are settings too. */
static const char *const keys[] = {
    "name",           "label",           "weight",     "task",      "n_classes", "label_vocabulary",
    "positive_class", "label_dimension", "thresholds", "quantiles", "loss",      "huber_delta",
    "class_weight"};

static ls_status check_member(const char *key, const json_t *value, ls_error *err)
{
    for (size_t i = 0; i < LS_COUNT(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return i > 0 ? ls_setting_check(ls_setting_named(key), value, err)
                   : json_string_length(value) > 0 ? LS_OK
                                                   : ls_refuse(err, "'name' must be text");
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown key '%s'", key);
    ls_error_suggest(err, key, keys, LS_COUNT(keys));
    return LS_INVALID_ARGUMENT;
}

static bool add_default(json_t *target, const char *key, json_t *value)
{
    return !value || json_object_get(target, key) || json_object_set(target, key, value) == 0;
}

static ls_status complete(const ls_job *job, json_t *targets, size_t index, ls_error *err)
{
    json_t *target = json_array_get(targets, index);
    for (void *each = json_object_iter(target); each; each = json_object_iter_next(target, each))
        LS_TRY(check_member(json_object_iter_key(each), json_object_iter_value(each), err));
    if (!ls_json_text(target, "label"))
        return ls_refuse(err, "a head must be an object with a 'label'");
    if (ls_json_text_is(target, "task", "custom") || ls_json_text_is(target, "task", "retrieval"))
        return ls_refuse(err, "the task %s takes the place of all heads",
                         ls_json_text(target, "task"));
    if (!add_default(target, "name", json_object_get(target, "label")) ||
        !add_default(target, "weight", ls_job_value(job, LS_SETTING(head.weight))) ||
        !add_default(target, "head_weight", json_array_get(job->head_weights, index)))
        return ls_fail_memory(err);
    const char *name = ls_json_text(target, "name");
    if (ls_target_with(targets, "name", name) == target) return LS_OK;
    return ls_refuse(err, "two heads are named '%s'; give one another 'name'", name);
}

static ls_status list_several(const ls_job *job, json_t *targets, ls_error *err)
{
    for (size_t i = 1; i < LS_COUNT(keys); i++)
        if (strcmp(keys[i], "weight") != 0 && strcmp(keys[i], "thresholds") != 0 &&
            json_object_get(job->values, keys[i]))
            return ls_refuse(err, "with --heads, give '%s' inside each head that needs it",
                             keys[i]);
    if (json_array_size(targets) < 2)
        return ls_refuse(err, "--heads must list two or more; for one, use --label");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const ls_status status = complete(job, targets, i, err);
        if (status == LS_OK) continue;
        ls_error_prefix(err, "--heads, head {item:%zu}", i + 1);
        return status;
    }
    return LS_OK;
}

static json_t *list_one(const ls_job *job)
{
    json_t *target = json_object();
    for (size_t i = 1; i < LS_COUNT(keys); i++)
        if (json_object_get(job->values, keys[i]))
            target =
                ls_json_put(target, keys[i], json_incref(json_object_get(job->values, keys[i])));
    return ls_json_push(json_array(), target);
}

ls_status ls_list_targets(const ls_job_builder *in)
{
    ls_job *job = in->job;
    if (job->head_weights && json_array_size(job->head_weights) != json_array_size(job->heads))
        return ls_refuse(in->err, "--head-weights lists %zu, and --heads %zu",
                         json_array_size(job->head_weights), json_array_size(job->heads));
    job->data.targets = job->heads ? json_deep_copy(job->heads) : list_one(job);
    if (!job->data.targets) return ls_fail_memory(in->err);
    return job->heads ? list_several(job, job->data.targets, in->err) : LS_OK;
}
