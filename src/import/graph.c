#include "import/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static ls_text as_word(const json_t *value, char digits[LS_NUMBER_TEXT_SIZE])
{
    if (json_is_string(value)) return ls_text_trim(ls_text_of(json_string_value(value)));
    (void)snprintf(digits, LS_NUMBER_TEXT_SIZE, "%" PRId64, (int64_t)json_integer_value(value));
    return ls_text_of(digits);
}

static bool items_agree(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b) && (json_is_real(a) || json_is_real(b)))
        return (float)json_number_value(a) == (float)json_number_value(b);
    if (!(json_is_string(a) || json_is_integer(a)) || !(json_is_string(b) || json_is_integer(b)))
        return false;
    char digits[2][LS_NUMBER_TEXT_SIZE];
    return ls_text_equal(as_word(a, digits[0]), as_word(b, digits[1]));
}

static size_t agreeing_items(const json_t *a, const json_t *b)
{
    size_t count = 0;
    while (items_agree(json_array_get(a, count), json_array_get(b, count)))
        count++;
    return count;
}

bool ls_import_agree(const json_t *given, const json_t *found)
{
    if (!json_is_array(given) || !json_is_array(found)) return items_agree(given, found);
    return json_array_size(given) == json_array_size(found) &&
           agreeing_items(given, found) == json_array_size(given);
}

static void append_value(ls_error *err, const json_t *value)
{
    char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)) : NULL;
    ls_error_append(err, "%.200s", text ? text : "absent");
    free(text);
}

ls_status ls_import_conflict(const ls_tf_model *model, const char *what, const json_t *given,
                             const json_t *found, ls_error *err)
{
    ls_error_set(err, LS_CONFLICT, "the job does not fit {file:%s}: ", model->graph.path);
    if (json_is_array(given) && json_is_array(found)) {
        const size_t place = agreeing_items(given, found);
        ls_error_append(err, "item %zu of ", place + 1);
        given = json_array_get(given, place);
        found = json_array_get(found, place);
    }
    ls_error_append(err, ls_setting_named(what) ? "--%s is " : "%s is ", what);
    append_value(err, given);
    ls_error_append(err, " in the job, and ");
    append_value(err, found);
    ls_error_append(err, " in the graph; mend it, or leave it out to take the graph's");
    return LS_CONFLICT;
}

static ls_status take_setting(ls_tf_model *model, const ls_job *job, const char *name,
                              json_t *found, bool binding, ls_error *err)
{
    const json_t *given = json_object_get(job->stated, name);
    if (found && !given) ls_tf_impose(model, name, json_incref(found));
    if (!found || !given || !binding || ls_import_agree(given, found)) return LS_OK;
    return ls_import_conflict(model, name, given, found, err);
}

/* The second of two classes is the one whose logit the model gives. */
static ls_status check_positive(const ls_tf_model *model, const json_t *positive,
                                const json_t *found, ls_error *err)
{
    const json_t *second = json_array_get(json_object_get(found, "label_vocabulary"), 1);
    if (!positive || !second || ls_import_agree(positive, second)) return LS_OK;
    return ls_import_conflict(model, "the positive class", positive, second, err);
}

static const char *const head_keys[] = {"task", "label_vocabulary"};

static ls_status take_one_head(ls_tf_model *model, const ls_job *job, const json_t *found,
                               ls_error *err)
{
    if (!json_object_get(found, "task") && !job->head.task)
        return ls_fail(err, LS_UNSUPPORTED,
                       "{file:%s}: the head turns logits into predictions in a way of its own; "
                       "import with --task regression to get the logits",
                       model->graph.path);
    for (size_t i = 0; i < LS_COUNT(head_keys); i++)
        LS_TRY(take_setting(model, job, head_keys[i], json_object_get(found, head_keys[i]), true,
                            err));
    return check_positive(model, ls_job_stated(job, LS_SETTING(head.positive_class)), found, err);
}

static ls_status take_head_key(const ls_tf_model *model, json_t *head, size_t index,
                               const char *key, json_t *found, ls_error *err)
{
    const json_t *given = json_object_get(head, key);
    if (!found || (given && ls_import_agree(given, found))) return LS_OK;
    if (!given) return json_object_set(head, key, found) == 0 ? LS_OK : ls_fail_memory(err);
    char what[64];
    (void)snprintf(what, sizeof what, "the '%s' of head %zu", key, index + 1);
    return ls_import_conflict(model, what, given, found, err);
}

static ls_status take_head(const ls_tf_model *model, const json_t *heads, size_t index,
                           const json_t *found, ls_error *err)
{
    json_t *head = json_array_get(heads, index), *logits = json_object_get(found, "logits");
    if (!json_is_object(head)) return LS_OK; /* which is refused later */
    const char *name = ls_json_text(found, "name");
    for (size_t i = 0; name && i < json_array_size(heads); i++) {
        const json_t *other = json_array_get(heads, i);
        if (i != index &&
            ls_json_text_is(other, json_object_get(other, "name") ? "name" : "label", name))
            return ls_fail(err, LS_CONFLICT,
                           "the job does not fit {file:%s}: '%s' is head %zu in the job, and head "
                           "%zu in the graph",
                           model->graph.path, name, i + 1, index + 1);
    }
    for (size_t i = 0; i < LS_COUNT(head_keys); i++)
        LS_TRY(take_head_key(model, head, index, head_keys[i], json_object_get(found, head_keys[i]),
                             err));
    LS_TRY(check_positive(model, json_object_get(head, "positive_class"), found, err));
    if (json_integer_value(logits) < 2) return LS_OK;
    const bool classifies =
        ls_json_text_is(head, "task", "multiclass") || ls_json_text_is(head, "task", "multilabel");
    return take_head_key(model, head, index, classifies ? "n_classes" : "label_dimension", logits,
                         err);
}

static ls_status take_heads(ls_tf_model *model, const ls_job *job, const json_t *found,
                            ls_error *err)
{
    const size_t count = json_array_size(found);
    const json_t *given = job->heads;
    if (count == 0) return LS_OK;
    if (count == 1) return given ? LS_OK : take_one_head(model, job, json_array_get(found, 0), err);
    if (json_array_size(given) != count)
        return ls_fail(
            err, LS_CONFLICT,
            "{file:%s} has %zu heads; list them under --heads, in order, each with its 'label'",
            model->graph.path, count);
    json_t *heads = json_deep_copy(given);
    ls_status status = heads ? LS_OK : ls_fail_memory(err);
    for (size_t i = 0; status == LS_OK && i < count; i++)
        status = take_head(model, heads, i, json_array_get(found, i), err);
    if (status == LS_OK) ls_tf_impose(model, "heads", json_incref(heads));
    json_decref(heads);
    return status;
}

static ls_status take_all(ls_tf_model *model, const ls_job *job, const json_t *facts, ls_error *err)
{
    /* The job may choose otherwise for what affects only training. */
    static const struct {
        const char *name;
        bool binding;
    } settings[] = {{"activation", true},
                    {"sparse_combiner", true},
                    {"dropout", false},
                    {"loss_reduction", false}};
    model->described = json_object_size(facts) > 0;
    if (model->graph.path && !model->described)
        ls_tf_note(model,
                   "%s shows no canned estimator's layers, so the job is not checked against it",
                   model->graph.path);
    for (size_t i = 0; i < LS_COUNT(settings); i++)
        LS_TRY(take_setting(model, job, settings[i].name, json_object_get(facts, settings[i].name),
                            settings[i].binding, err));
    for (ls_model_tower tower = LS_DEEP; tower < LS_TOWER_COUNT; tower++)
        LS_TRY(ls_import_columns(model, job, tower,
                                 json_object_get(facts, ls_tower_settings[tower]), err));
    LS_TRY(take_heads(model, job, json_object_get(facts, "heads"), err));
    if (json_object_get(facts, "weighted") && !job->head.weight && !job->heads)
        ls_tf_note(model, "the estimator had a weight_column, which the graph does not name; to "
                          "weigh rows in evaluating and training on, import with --weight");
    return LS_OK;
}

ls_status ls_import_from_graph(ls_tf_model *model, const ls_job *job, ls_error *err)
{
    json_t *facts = NULL;
    ls_status status = model->graph.path ? ls_tf_graph_describe(model, &facts, err) : LS_OK;
    if (status == LS_OK) status = take_all(model, job, facts, err);
    json_decref(facts);
    return status;
}
