/* Chooses each head's task and classes, from the rows or from the settings. */
#include "model/head.h"

#include <stdlib.h>

#include "data/columns/sides.h"
#include "data/columns/targets.h"
#include "data/load/row_weights.h"
#include "data/schema/classes.h"
#include "data/schema/statistics.h"
#include "model/quantiles.h"
#include "model/robust_loss.h"

/* One head, as far as it is decided. */
typedef struct fitting {
    const json_t *target;
    const ls_schema *schema; /* NULL, like the label, if the rows cannot be read in advance */
    const ls_field *label;
    ls_task_kind task; /* LS_TASK_COUNT while it is open */
    json_t *classes, *quantiles;
    bool numeric_label;
    ls_ranking_loss ranking;
    ls_moments moments; /* of a quantity */
} fitting;

static int compare_numbers(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

/* The names of the distinct numbers in rising order, or of just more than `most` of them. */
static json_t *numeric_classes(const ls_column *labels, size_t cells, size_t most, bool *whole)
{
    ls_dictionary seen = {0};
    ls_buffer distinct = {0};
    json_t *names = json_array();
    for (size_t cell = 0; cell < cells && ls_dictionary_size(&seen) <= most; cell++) {
        const double value = ls_number_at(labels, cell) + 0.0; /* -0 is 0 */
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

static ls_status put_positive_last(json_t *classes, const char *positive, ls_error *err)
{
    const char *names[] = {json_string_value(json_array_get(classes, 0)),
                           json_string_value(json_array_get(classes, 1))};
    int32_t found = -1;
    if (!ls_which_of_two(names, positive, &found)) return ls_fail_memory(err);
    if (found == 1) return LS_OK;
    if (found < 0)
        return ls_refuse(err, "--positive-class '%s' is neither of the classes, '%s' and '%s'",
                         positive, names[0], names[1]);
    if (json_array_append(classes, json_array_get(classes, 0)) != 0) return ls_fail_memory(err);
    (void)json_array_remove(classes, 0);
    return LS_OK;
}

static ls_status check_vocabulary(const json_t *names, ls_error *err)
{
    ls_dictionary seen = {0};
    ls_status status = json_array_size(names) >= 2
                           ? LS_OK
                           : ls_refuse(err, "--label-vocabulary needs at least two classes");
    for (size_t i = 0; status == LS_OK && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const int32_t index = ls_dictionary_add(&seen, ls_text_of(name));
        if (index < 0)
            status = ls_fail_memory(err);
        else if ((size_t)index != i)
            status = ls_refuse(err, "--label-vocabulary lists '%s' twice", name);
    }
    ls_dictionary_release(&seen);
    return status;
}

/* Leaves the classes NULL if neither the settings nor the label's shape fix them. */
static ls_status declare_classes(fitting *head, ls_error *err)
{
    const json_t *names = json_object_get(head->target, "label_vocabulary");
    size_t count = (size_t)json_integer_value(json_object_get(head->target, "n_classes"));
    if (names && count != 0 && count != json_array_size(names))
        return ls_refuse(err, "--n-classes is %zu, and --label-vocabulary lists %zu", count,
                         json_array_size(names));
    if (names) LS_TRY(check_vocabulary(names, err));
    if (count == 0 && head->task == LS_BINARY && !head->label) count = 2;
    if (count == 0 && head->task == LS_MULTILABEL && head->label && head->label->kind == LS_NUMERIC)
        count = head->label->values->width;
    if (!names && count == 0) return LS_OK;
    head->numeric_label = !names && head->task != LS_MULTILABEL;
    head->classes = names ? json_deep_copy(names) : json_array();
    for (size_t i = 0; !names && i < count; i++)
        head->classes = ls_json_push(head->classes, json_sprintf("%zu", i));
    if (!head->classes) return ls_fail_memory(err);
    if (head->task == LS_TASK_COUNT || ls_task_has_classes(head->task)) return LS_OK;
    return ls_refuse(err, "--task %s cannot have %zu classes", ls_task_names[head->task],
                     json_array_size(head->classes));
}

static ls_status find_classes(fitting *head, ls_error *err)
{
    const ls_table *table = &head->schema->table;
    const char *file = ls_table_name(table), *label = head->label->name;
    const bool classify = ls_task_has_classes(head->task);
    const size_t cells = table->rows * head->label->values->width;
    bool whole = true;
    head->numeric_label = head->label->kind == LS_NUMERIC;
    if (head->numeric_label)
        head->classes = numeric_classes(head->label->values, cells,
                                        classify ? LS_MOST_CLASSES : LS_FEW_CLASSES, &whole);
    else
        head->classes = ls_list_classes(head->label->values, head->task != LS_MULTILABEL &&
                                                                 !head->schema->options->compat);
    if (!head->classes) return ls_fail_memory(err);
    const size_t count = json_array_size(head->classes);
    if (count == 0)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: the label '{column:%s}' is empty", file,
                       label);
    if (count == 1)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}: the label '{column:%s}' is '%.60s' in every row; learning needs "
                       "at least two classes or values",
                       file, label, json_string_value(json_array_get(head->classes, 0)));
    if (count > LS_MOST_CLASSES)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}: the label '{column:%s}' has more than %d classes; is it an id?",
                       file, label, LS_MOST_CLASSES);
    const bool look_like_classes =
        count == 2 || (whole && count <= LS_FEW_CLASSES && head->ranking == LS_NO_RANKING);
    if (head->task == LS_TASK_COUNT && head->numeric_label &&
        (!look_like_classes || cells > table->rows))
        head->task = LS_REGRESSION;
    return LS_OK;
}

static ls_status choose_task(fitting *head, ls_error *err)
{
    if (head->task == LS_TASK_COUNT && ls_target_is_quantity(head->target))
        head->task = LS_REGRESSION;
    LS_TRY(declare_classes(head, err));
    if (!head->classes && head->label && head->task != LS_CUSTOM) LS_TRY(find_classes(head, err));
    if (head->task != LS_TASK_COUNT && !ls_task_has_classes(head->task)) return LS_OK;
    const size_t count = json_array_size(head->classes);
    if (count == 0)
        return ls_refuse(err, "an input_fn's rows cannot be read in advance, so give n_classes, "
                              "label_vocabulary, or a task without classes");
    if (head->task == LS_BINARY && count != 2)
        return ls_refuse(err, "--task binary needs two classes, and the label '%s' has %zu",
                         ls_json_text(head->target, "label"), count);
    if (head->task != LS_MULTILABEL) head->task = count == 2 ? LS_BINARY : LS_MULTICLASS;
    return LS_OK;
}

static ls_status check_options(const fitting *head, ls_error *err)
{
    static const struct {
        const char *key, *text;
        ls_task_kind first, second;
    } options[] = {{"positive_class", "a binary task", LS_BINARY, LS_BINARY},
                   {"thresholds", "a binary or multilabel task", LS_BINARY, LS_MULTILABEL},
                   {"label_dimension", "regression or poisson", LS_REGRESSION, LS_POISSON}};
    for (size_t i = 0; i < LS_COUNT(options); i++)
        if (json_object_get(head->target, options[i].key) && head->task != options[i].first &&
            head->task != options[i].second)
            return ls_refuse(err, "--%s is for %s, not %s", options[i].key, options[i].text,
                             ls_task_names[head->task]);
    const char *positive = ls_json_text(head->target, "positive_class");
    return positive ? put_positive_last(head->classes, positive, err) : LS_OK;
}

static bool has_robust_loss(const fitting *head)
{
    return json_object_get(head->target, "loss") && head->ranking == LS_NO_RANKING &&
           !ls_json_text_is(head->target, "loss", "squared");
}

static ls_status check_regression_options(const fitting *head, ls_error *err)
{
    static const char *const keys[] = {"quantiles", "loss"};
    const size_t count = head->ranking == LS_NO_RANKING ? LS_COUNT(keys) : 1;
    for (size_t i = 0; head->task != LS_REGRESSION && i < count; i++)
        if (json_object_get(head->target, keys[i]))
            return ls_refuse(
                err, "--%s is for regression, not %s; %s", keys[i], ls_task_names[head->task],
                head->numeric_label ? "if the label is a quantity, give --task regression"
                                    : "leave it out");
    if (json_object_get(head->target, "huber_delta") &&
        !ls_json_text_is(head->target, "loss", "huber"))
        return ls_refuse(err, "--huber-delta has no effect without --loss huber");
    return LS_OK;
}

static ls_status check_ranking(const fitting *head, const ls_job *job, ls_error *err)
{
    if (head->ranking == LS_NO_RANKING) return LS_OK;
    const char *loss = ls_json_text(head->target, "loss");
    if (!job->data.query)
        return ls_refuse(
            err, "--loss %s compares the rows of each query; name their column with --query", loss);
    if (head->task == LS_MULTICLASS || head->task == LS_CUSTOM ||
        ls_target_has_lists(head->target) || (head->label && head->label->values->width > 1))
        return ls_refuse(err,
                         "--loss %s needs a label of two classes, or of one number that is greater "
                         "for better rows; for grades, give --task regression",
                         loss);
    return LS_OK;
}

static ls_status list_quantiles(fitting *head, ls_error *err)
{
    const json_t *given = json_object_get(head->target, "quantiles");
    if (!given) return LS_OK;
    if (json_integer_value(json_object_get(head->target, "label_dimension")) > 1 ||
        (head->label && head->label->values->width > 1))
        return ls_refuse(err, "--quantiles needs a label of one number; give each of several a "
                              "column and a head of its own, with --heads");
    return ls_quantiles_sort(given, &head->quantiles, err);
}

/* Within 0.06 of the logarithm, and the same with any C library. */
static double rough_log(double x)
{
    int exponent = 0;
    const double mantissa = frexp(x, &exponent);
    return (exponent + 2 * mantissa - 2) * M_LN2;
}

/* With these, logits near 0 already predict about the mean. */
static json_t *add_scale(json_t *description, const fitting *head)
{
    const ls_moments moments = head->moments;
    if (head->task == LS_POISSON)
        return ls_json_put(description, "mean",
                           json_real(moments.mean > 1e-30 ? rough_log(moments.mean) : 0));
    description = ls_json_put(description, "mean", json_real(moments.mean));
    return ls_json_put(description, "deviation", json_real(moments.deviation));
}

static json_t *add_loss(json_t *description, const fitting *head)
{
    description = ls_json_put(description, "loss", json_string(ls_json_text(head->target, "loss")));
    if (!ls_json_text_is(head->target, "loss", "huber")) return description;
    const json_t *given = json_object_get(head->target, "huber_delta");
    const double usual = (head->label ? head->moments.deviation : 1) / 2;
    return ls_json_put(description, "huber_delta",
                       json_real(given ? json_number_value(given) : usual));
}

static json_t *describe(const fitting *head, const ls_job *job)
{
    static const char *const copied[] = {"name",       "label",      "weight", "label_dimension",
                                         "thresholds", "head_weight"};
    const bool classified = ls_task_has_classes(head->task);
    json_t *description = json_pack(
        "{ss sb sO* ss*}", "task", ls_task_names[head->task], "numeric_label",
        !classified || head->numeric_label, "classes", classified ? head->classes : NULL,
        "separator", ls_target_has_lists(head->target) ? ls_list_separator(&job->data) : NULL);
    for (size_t i = 0; i < LS_COUNT(copied); i++)
        if (json_object_get(head->target, copied[i]))
            description = ls_json_put(description, copied[i],
                                      json_incref(json_object_get(head->target, copied[i])));
    if (has_robust_loss(head) || head->ranking != LS_NO_RANKING)
        description = add_loss(description, head);
    if (head->quantiles)
        description = ls_json_put(description, "quantiles", json_incref(head->quantiles));
    if (json_object_get(head->target, "name") && head->task != LS_MULTILABEL)
        description = ls_json_put(description, "optional", json_true());
    json_t *thresholds = job->head.thresholds;
    if (thresholds && !json_object_get(head->target, "thresholds") &&
        (head->task == LS_BINARY || head->task == LS_MULTILABEL))
        description = ls_json_put(description, "thresholds", json_incref(thresholds));
    if (!head->label || (head->task != LS_REGRESSION && head->task != LS_POISSON))
        return description;
    if (head->label->values->width > 1 && !json_object_get(head->target, "label_dimension"))
        description =
            ls_json_put(description, "label_dimension", ls_json_count(head->label->values->width));
    return job->data.compat ? description : add_scale(description, head);
}

/* Two towers with no label take every row as a match. */
static ls_status choose_retrieval(fitting *head, const ls_job *job, ls_error *err)
{
    const bool suits = ls_has_sides(&job->data) && !ls_json_text(head->target, "label");
    if (suits && head->task == LS_TASK_COUNT) head->task = LS_RETRIEVAL;
    if (suits || head->task != LS_RETRIEVAL) return LS_OK;
    return ls_refuse(err, "--task retrieval takes every row as a match, so it needs "
                          "--user-columns and --item-columns, and no --label");
}

static ls_status decide(fitting *head, const ls_job *job, ls_error *err)
{
    LS_TRY(choose_retrieval(head, job, err));
    if (!ls_json_text(head->target, "label") && head->task != LS_CUSTOM &&
        head->task != LS_RETRIEVAL) {
        ls_column *unused = NULL;
        if (head->schema && head->schema->table.from_idx)
            return ls_table_require(&head->schema->table, "label", "the label", LS_INVALID_ARGUMENT,
                                    &unused, err);
        return ls_refuse(err, "name the column to predict with --label COLUMN");
    }
    LS_TRY(choose_task(head, err));
    LS_TRY(check_ranking(head, job, err));
    if (head->label && (head->task == LS_REGRESSION || head->task == LS_POISSON))
        LS_TRY(ls_field_moments(head->schema, head->label, &head->moments, err));
    LS_TRY(check_regression_options(head, err));
    if (head->label && has_robust_loss(head))
        LS_TRY(ls_make_moments_robust(head->schema, head->label, &head->moments, err));
    LS_TRY(list_quantiles(head, err));
    return check_options(head, err);
}

ls_status ls_heads_fit_weights(const ls_chunks *chunks, const ls_data_options *options,
                               json_t *description, ls_error *err)
{
    const bool given = options->weight_unit > 0;
    if (!ls_weights_are_relative(options)) return LS_OK;
    for (size_t i = 0; i < json_array_size(description); i++) {
        json_t *head = json_array_get(description, i);
        const char *column = ls_json_text(head, "weight");
        if (!column) continue;
        ls_weight_summary weights = {.mean = given ? options->weight_unit : 1};
        if (chunks && !given) LS_TRY(ls_summarize_weights(chunks, column, &weights, err));
        (void)json_object_del(head, "weights_by_batch");
        if (json_object_set_new(head, "weight_unit", json_real(weights.mean)) != 0 ||
            (!chunks && !given && json_object_set_new(head, "weights_by_batch", json_true()) != 0))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_status ls_heads_fit(const ls_schema *schema, const ls_job *job, json_t **out, ls_error *err)
{
    const json_t *targets = schema ? schema->targets : job->data.targets;
    ls_status status = LS_OK;
    *out = json_array();
    for (size_t i = 0; status == LS_OK && i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        fitting head = {.target = target,
                        .schema = schema,
                        .label =
                            schema ? ls_schema_field(schema, ls_json_text(target, "label")) : NULL,
                        .task = ls_task_named(ls_json_text(target, "task")),
                        .ranking = ls_ranking_loss_named(ls_json_text(target, "loss"))};
        status = decide(&head, job, err);
        if (status == LS_OK) *out = ls_json_push(*out, describe(&head, job));
        if (status != LS_OK && json_array_size(targets) > 1)
            ls_error_prefix(err, "--heads, head {item:%zu}", i + 1);
        json_decref(head.classes);
        json_decref(head.quantiles);
    }
    LS_TRY(status);
    if (!*out) return ls_fail_memory(err);
    return ls_heads_fit_weights(schema ? &schema->chunks : NULL, &job->data, *out, err);
}
