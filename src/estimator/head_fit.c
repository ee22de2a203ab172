/* Chooses the task and the classes, from the rows or from the settings. */
#include "estimator/head.h"

#include <stdlib.h>

#include "data/convert.h"
#include "data/fit.h"

enum { MOST_GUESSED_CLASSES = 20, MOST_CLASSES = 100000 };

static int compare_numbers(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The names of the distinct numbers in rising order, or of just more than `most` of them. */
static json_t *numeric_classes(const ls_column *labels, size_t rows, size_t most, bool *whole)
{
    ls_dictionary seen = {0};
    ls_buffer distinct = {0};
    json_t *names = json_array();
    for (size_t row = 0; row < rows && ls_dictionary_size(&seen) <= most; row++) {
        const double value = ls_number_at(labels, row) + 0.0; /* -0 is 0 */
        if (isnan(value)) continue;
        const size_t known = ls_dictionary_size(&seen);
        const int32_t index =
            ls_dictionary_add(&seen, (ls_text){(const char *)&value, sizeof value});
        if (index < 0 ||
            ((size_t)index == known && !ls_buffer_append(&distinct, &value, sizeof value)))
            names = ls_json_push(names, NULL);
    }
    const double *values = distinct.data;
    const size_t count = distinct.size / sizeof *values;
    if (count > 0) qsort(distinct.data, count, sizeof *values, compare_numbers);
    for (size_t i = 0; i < count; i++) {
        char name[LS_NUMBER_TEXT_SIZE];
        ls_format_number(values[i], name);
        names = ls_json_push(names, json_string(name));
        *whole &= values[i] == floor(values[i]);
    }
    ls_dictionary_release(&seen);
    ls_buffer_release(&distinct);
    return names;
}

static ls_status choose_task(const ls_schema *schema, const ls_settings *settings,
                             const json_t *classes, bool whole, ls_task_kind *task, ls_error *err)
{
    const char *file = ls_table_name(&schema->table), *label = schema->label->name;
    const size_t count = json_array_size(classes);
    if (count == 0) return ls_fail(err, LS_BAD_DATA, "%s: the label '%s' is empty", file, label);
    if (count == 1)
        return ls_fail(err, LS_BAD_DATA,
                       "%s: the label '%s' is '%.60s' in every row; learning needs at least two "
                       "values",
                       file, label, json_string_value(json_array_get(classes, 0)));
    const bool classify = ls_settings_given(settings, "task")
                              ? !ls_settings_is(settings, "task", "regression")
                              : schema->label->kind == LS_CATEGORICAL || count == 2 ||
                                    (whole && count <= MOST_GUESSED_CLASSES);
    *task = !classify ? LS_REGRESSION : count == 2 ? LS_BINARY : LS_MULTICLASS;
    if (classify && count > MOST_CLASSES)
        return ls_fail(err, LS_BAD_DATA,
                       "%s: the label '%s' has more than %d classes; is it an id?", file, label,
                       MOST_CLASSES);
    if (*task != LS_BINARY && ls_settings_is(settings, "task", "binary"))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--task binary needs two classes, and the label '%s' has %zu", label, count);
    if (*task != LS_BINARY && ls_settings_given(settings, "positive_class"))
        return ls_fail(err, LS_INVALID_ARGUMENT, "--positive-class is for a binary task, not %s",
                       ls_task_names[*task]);
    return LS_OK;
}

static ls_status put_positive_last(json_t *classes, const char *positive, bool numeric,
                                   ls_error *err)
{
    const char *names[] = {json_string_value(json_array_get(classes, 0)),
                           json_string_value(json_array_get(classes, 1))};
    char spelled[LS_NUMBER_TEXT_SIZE];
    double number = 0;
    if (numeric && ls_parse_number(ls_text_of(positive), &number)) {
        ls_format_number(number, spelled);
        positive = spelled;
    }
    if (strcmp(positive, names[1]) == 0) return LS_OK;
    if (strcmp(positive, names[0]) != 0)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--positive-class '%s' is neither of the classes, '%s' and '%s'", positive,
                       names[0], names[1]);
    if (json_array_append(classes, json_array_get(classes, 0)) != 0) return ls_fail_memory(err);
    (void)json_array_remove(classes, 0);
    return LS_OK;
}

static bool fixes_classes(const ls_settings *settings)
{
    return ls_settings_given(settings, "n_classes") ||
           ls_settings_given(settings, "label_vocabulary");
}

static ls_status check_vocabulary(const json_t *names, ls_error *err)
{
    ls_dictionary seen = {0};
    ls_status status =
        json_array_size(names) >= 2
            ? LS_OK
            : ls_fail(err, LS_INVALID_ARGUMENT, "--label-vocabulary needs at least two classes");
    for (size_t i = 0; status == LS_OK && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const int32_t index = ls_dictionary_add(&seen, ls_text_of(name));
        if (index < 0)
            status = ls_fail_memory(err);
        else if ((size_t)index != i)
            status = ls_fail(err, LS_INVALID_ARGUMENT, "--label-vocabulary lists '%s' twice", name);
    }
    ls_dictionary_release(&seen);
    return status;
}

/* Gives NULL for a task without classes. */
static ls_status declare_classes(const ls_settings *settings, json_t **out, ls_error *err)
{
    const json_t *names = ls_settings_value(settings, "label_vocabulary");
    size_t count = (size_t)ls_settings_int(settings, "n_classes");
    if (names && count != 0 && count != json_array_size(names))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--n-classes is %zu, and --label-vocabulary lists %zu", count,
                       json_array_size(names));
    if (names) LS_TRY(check_vocabulary(names, err));
    if (count == 0 && ls_settings_is(settings, "task", "binary")) count = 2;
    if (!names && count == 0) return LS_OK;
    *out = names ? json_deep_copy(names) : json_array();
    for (size_t i = 0; !names && i < count; i++)
        *out = ls_json_push(*out, json_sprintf("%zu", i));
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status declare_task(const ls_settings *settings, json_t *classes, ls_task_kind *task,
                              ls_error *err)
{
    const char *given = ls_settings_text(settings, "task"),
               *positive = ls_settings_text(settings, "positive_class");
    const size_t count = json_array_size(classes);
    *task = count == 2                                   ? LS_BINARY
            : count > 2                                  ? LS_MULTICLASS
            : ls_settings_is(settings, "task", "custom") ? LS_CUSTOM
                                                         : LS_REGRESSION;
    if (count == 0 && (!given || strcmp(given, "multiclass") == 0))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "an input_fn's rows cannot be read in advance, so give n_classes, "
                       "label_vocabulary, or a task without classes");
    if (given && strcmp(given, ls_task_names[*task]) != 0 &&
        !(count == 2 && strcmp(given, "multiclass") == 0))
        return ls_fail(err, LS_INVALID_ARGUMENT, "--task %s cannot have %zu classes", given, count);
    if (!positive) return LS_OK;
    if (*task != LS_BINARY)
        return ls_fail(err, LS_INVALID_ARGUMENT, "--positive-class is for a binary task, not %s",
                       ls_task_names[*task]);
    return put_positive_last(classes, positive, !ls_settings_given(settings, "label_vocabulary"),
                             err);
}

static ls_status declare(const ls_settings *settings, const char *label, json_t **out,
                         ls_error *err)
{
    json_t *classes = NULL;
    ls_task_kind task = LS_CUSTOM;
    ls_status status = declare_classes(settings, &classes, err);
    if (status == LS_OK) status = declare_task(settings, classes, &task, err);
    if (status == LS_OK && !label && task != LS_CUSTOM)
        status =
            ls_fail(err, LS_INVALID_ARGUMENT, "name the column to predict with --label COLUMN");
    if (status == LS_OK)
        *out = json_pack("{ss ss* ss* sb sO*}", "task", ls_task_names[task], "label", label,
                         "weight", ls_settings_text(settings, "weight"), "numeric_label",
                         !ls_settings_given(settings, "label_vocabulary"), "classes", classes);
    json_decref(classes);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}

ls_status ls_head_declare(const ls_settings *settings, json_t **out, ls_error *err)
{
    *out = NULL;
    return declare(settings, ls_settings_text(settings, "label"), out, err);
}

static json_t *describe(const ls_schema *schema, ls_rows rows, const ls_settings *settings,
                        ls_task_kind task, json_t *classes)
{
    json_t *head =
        json_pack("{ss ss ss* sb}", "task", ls_task_names[task], "label", schema->label->name,
                  "weight", schema->weight ? schema->weight->name : NULL, "numeric_label",
                  schema->label->kind == LS_NUMERIC);
    if (task != LS_REGRESSION) return ls_json_put(head, "classes", json_incref(classes));
    if (ls_settings_given(settings, "compat")) return head;
    const ls_moments moments = ls_column_moments(schema->label->values, rows);
    head = ls_json_put(head, "mean", json_real(moments.mean));
    return ls_json_put(head, "deviation", json_real(moments.deviation));
}

ls_status ls_head_fit(ls_schema *schema, ls_rows rows, const ls_settings *settings, json_t **out,
                      ls_error *err)
{
    *out = NULL;
    const ls_field *label = schema->label;
    ls_column *unused = NULL;
    if (fixes_classes(settings) || ls_settings_is(settings, "task", "custom"))
        return declare(settings, label ? label->name : NULL, out, err);
    if (!label && schema->table.from_idx)
        return ls_table_require(&schema->table, "label", "the label", LS_INVALID_ARGUMENT, &unused,
                                err);
    if (!label)
        return ls_fail(err, LS_INVALID_ARGUMENT, "name the column to predict with --label COLUMN");

    const bool numeric = label->kind == LS_NUMERIC;
    const bool classify =
        ls_settings_given(settings, "task") && !ls_settings_is(settings, "task", "regression");
    bool whole = true;
    json_t *classes = numeric
                          ? numeric_classes(label->values, schema->table.rows,
                                            classify ? MOST_CLASSES : MOST_GUESSED_CLASSES, &whole)
                          : ls_sorted_words(label->values, (ls_rows){NULL, schema->table.rows}, 1);
    if (!classes) return ls_fail_memory(err);
    ls_task_kind task = LS_REGRESSION;
    ls_status status = choose_task(schema, settings, classes, whole, &task, err);
    const char *positive = ls_settings_text(settings, "positive_class");
    if (status == LS_OK && positive) status = put_positive_last(classes, positive, numeric, err);
    if (status == LS_OK) *out = describe(schema, rows, settings, task, classes);
    json_decref(classes);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
