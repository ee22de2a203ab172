#include "estimator/head.h"

#include <stdlib.h>

#include "data/convert.h"
#include "data/fit.h"
#include "graph/ops.h"

static const char *const task_names[] = {"binary", "multiclass", "regression"};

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
                       task_names[*task]);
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

static json_t *describe(const ls_schema *schema, ls_rows rows, const ls_settings *settings,
                        ls_task_kind task, json_t *classes)
{
    json_t *head =
        json_pack("{ss ss ss* sb}", "task", task_names[task], "label", schema->label->name,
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

ls_status ls_head_parse(json_t *description, ls_head *head, ls_error *err)
{
    *head = (ls_head){.deviation = 1, .description = json_incref(description)};
    const char *task = "";
    json_t *classes = NULL;
    int numeric = 0;
    const bool unpacked =
        json_unpack(description, "{ss ss s?s sb s?o s?F s?F}", "task", &task, "label", &head->label,
                    "weight", &head->weight, "numeric_label", &numeric, "classes", &classes, "mean",
                    &head->mean, "deviation", &head->deviation) == 0;
    head->numeric_label = numeric;
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const char *name = json_string_value(json_array_get(classes, i));
        if (name && ls_dictionary_add(&head->classes, ls_text_of(name)) < 0)
            return ls_fail_memory(err);
    }
    const size_t count = ls_dictionary_size(&head->classes);
    head->task = count == 0 ? LS_REGRESSION : count == 2 ? LS_BINARY : LS_MULTICLASS;
    if (unpacked && count != 1 && strcmp(task, task_names[head->task]) == 0) return LS_OK;
    return ls_fail(err, LS_DAMAGED, "the description of the label is not valid");
}

void ls_head_release(ls_head *head)
{
    ls_dictionary_release(&head->classes);
    json_decref(head->description);
    *head = (ls_head){0};
}

size_t ls_head_logit_count(const ls_head *head)
{
    return head->task == LS_MULTICLASS ? ls_dictionary_size(&head->classes) : 1;
}

size_t ls_most_likely_class(const float *logits, size_t count)
{
    size_t best = count == 1 && logits[0] > 0;
    for (size_t i = 1; i < count; i++)
        if (logits[i] > logits[best]) best = i;
    return best;
}

ls_tensor *ls_head_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits)
{
    if (head->task == LS_MULTICLASS)
        return ls_graph_softmax_loss(graph, logits, ls_graph_ids(graph, 1));
    ls_tensor *labels = ls_graph_input(graph, 1);
    if (head->task == LS_BINARY) return ls_graph_binary(graph, LS_OP_SIGMOID_LOSS, logits, labels);
    ls_tensor *error = ls_graph_subtract(graph, logits, labels);
    return ls_graph_multiply(graph, error, error);
}

ls_tensor *ls_head_values(const ls_head *head, ls_graph *graph, ls_tensor *logits)
{
    if (head->task == LS_MULTICLASS) return ls_graph_softmax(graph, logits);
    if (head->task == LS_BINARY) {
        ls_tensor *both[2] = {ls_graph_unary(graph, LS_OP_NEGATE, logits), logits};
        return ls_graph_unary(graph, LS_OP_SIGMOID, ls_graph_concat(graph, both, 2));
    }
    ls_tensor *scaled =
        ls_graph_multiply(graph, logits, ls_graph_constant(graph, (float)head->deviation));
    return ls_graph_add(graph, scaled, ls_graph_constant(graph, (float)head->mean));
}
