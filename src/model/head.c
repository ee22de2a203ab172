#include "model/head.h"

#include "data/encode/queries.h"
#include "data/schema/classes.h"
#include "graph/ops.h"
#include "model/class_weights.h"
#include "model/matches.h"
#include "model/quantiles.h"
#include "model/robust_loss.h"

const char *const ls_task_names[LS_TASK_COUNT] = {"binary",     "multiclass", "multilabel",
                                                  "regression", "poisson",    "logistic",
                                                  "custom",     "retrieval"};

ls_task_kind ls_task_named(const char *name)
{
    size_t task = 0;
    while (task < LS_TASK_COUNT && !(name && strcmp(name, ls_task_names[task]) == 0))
        task++;
    return (ls_task_kind)task;
}

static bool are_probabilities(const json_t *list)
{
    bool valid = !list || json_is_array(list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        valid &=
            json_is_number(item) && json_number_value(item) >= 0 && json_number_value(item) <= 1;
    }
    return valid;
}

static bool suits_task(const ls_head *head, json_int_t dimension)
{
    const size_t count = ls_dictionary_size(&head->classes);
    if (head->task == LS_RETRIEVAL) return !head->label && count == 0 && dimension == 1;
    if (head->task == LS_TASK_COUNT || (!head->label && head->task != LS_CUSTOM)) return false;
    if (!ls_task_has_classes(head->task))
        return count == 0 && head->numeric_label && dimension >= 1 && dimension <= 1 << 24;
    if (count < 2 || dimension != 1) return false;
    return head->task == LS_MULTILABEL ? !head->numeric_label
                                       : (count == 2) == (head->task == LS_BINARY);
}

static bool parse_loss(const json_t *description, ls_head *head)
{
    if (!json_object_get(description, "loss")) return true;
    head->ranking = ls_ranking_loss_named(ls_json_text(description, "loss"));
    if (head->ranking != LS_NO_RANKING) return head->task != LS_CUSTOM && head->logits.count == 1;
    head->loss = ls_json_text_is(description, "loss", "huber") ? LS_HUBER_LOSS : LS_ABSOLUTE_LOSS;
    head->huber_delta = json_number_value(json_object_get(description, "huber_delta"));
    return head->task == LS_REGRESSION &&
           (head->loss == LS_HUBER_LOSS ? head->huber_delta > 0
                                        : ls_json_text_is(description, "loss", "absolute"));
}

static ls_status parse_head(json_t *description, ls_head *head, ls_error *err)
{
    const char *task = "";
    json_t *classes = NULL;
    int numeric = 0, optional = 0;
    json_int_t dimension = 1;
    double share = 1, logit_scale = 1;
    *head = (ls_head){.relative_weights = json_object_get(description, "weight_unit") != NULL,
                      .weight_unit = 1,
                      .deviation = 1,
                      .thresholds = json_object_get(description, "thresholds"),
                      .class_weights = json_object_get(description, "class_weights"),
                      .quantile_levels = json_object_get(description, "quantiles"),
                      .quantile_shifts = json_object_get(description, "quantile_shifts")};
    const bool unpacked =
        json_unpack(description, "{s?s ss s?s s?s s?s sb s?o s?I s?F s?F s?F s?b s?F s?F}", "name",
                    &head->name, "task", &task, "label", &head->label, "weight", &head->weight,
                    "separator", &head->separator, "numeric_label", &numeric, "classes", &classes,
                    "label_dimension", &dimension, "mean", &head->mean, "deviation",
                    &head->deviation, "head_weight", &share, "optional", &optional, "weight_unit",
                    &head->weight_unit, "logit_scale", &logit_scale) == 0;
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const char *name = json_string_value(json_array_get(classes, i));
        if (name && ls_dictionary_add(&head->classes, ls_text_of(name)) < 0)
            return ls_fail_memory(err);
    }
    if (!ls_spellings_index(&head->classes, LS_FOLD_PUNCTUATION, &head->spellings))
        return ls_fail_memory(err);
    const size_t count = ls_dictionary_size(&head->classes);
    head->optional = optional;
    head->weights_by_batch = json_is_true(json_object_get(description, "weights_by_batch"));
    head->task = ls_task_named(task);
    head->numeric_label = numeric;
    head->share = (float)share;
    head->logit_scale = (float)logit_scale;
    head->label_width = head->task == LS_MULTILABEL ? count : (size_t)dimension;
    head->logits.count = head->task == LS_MULTICLASS ? count : head->label_width;
    head->values.count = count > 0 ? count : head->label_width;
    head->quantiles.count = json_array_size(head->quantile_levels);
    if (unpacked && ls_class_weights_are_valid(head) && parse_loss(description, head) &&
        ls_quantiles_are_valid(head) && suits_task(head, dimension) &&
        count == json_array_size(classes) && head->deviation > 0 && head->weight_unit > 0 &&
        logit_scale > 0 && logit_scale <= 1 && share >= 0 && are_probabilities(head->thresholds) &&
        (!head->separator || *head->separator))
        return LS_OK;
    return ls_fail(err, LS_DAMAGED, "the description of the label is not valid");
}

ls_status ls_heads_parse(json_t *description, ls_heads *heads, ls_error *err)
{
    *heads = (ls_heads){.description = json_incref(description)};
    const size_t count = json_array_size(description);
    if (count == 0) return ls_fail(err, LS_DAMAGED, "the label is not described");
    heads->list = LS_NEW(&heads->arena, ls_head, count);
    heads->feed_widths = LS_NEW(&heads->arena, size_t, 2 * count + 1);
    LS_TRY(ls_arena_check(&heads->arena, err));
    for (size_t values = 0; heads->count < count;) {
        ls_head *head = &heads->list[heads->count];
        LS_TRY(parse_head(json_array_get(description, heads->count++), head, err));
        if (count > 1 && (!head->name || head->task >= LS_CUSTOM ||
                          ls_target_with(description, "name", head->name) !=
                              json_array_get(description, heads->count - 1)))
            return ls_fail(err, LS_DAMAGED, "the description of head %zu is not valid",
                           heads->count);
        head->logits.first = heads->logit_count;
        head->values.first = values;
        head->feed = heads->feed_count;
        head->quantiles.first = head->logits.first + head->logits.count;
        heads->logit_count += head->logits.count + head->quantiles.count;
        values += head->values.count;
        heads->feed_widths[heads->feed_count++] =
            head->task == LS_RETRIEVAL ? LS_MATCH_WIDTH : head->label_width;
        if (ls_head_feeds_weights(head)) heads->feed_widths[heads->feed_count++] = 1;
    }
    for (size_t i = 0; i < count && heads->query_feed == 0; i++) {
        if (heads->list[i].ranking == LS_NO_RANKING) continue;
        heads->query_feed = heads->feed_count++;
        heads->feed_widths[heads->query_feed] = LS_QUERY_FEED_WIDTH;
    }
    return LS_OK;
}

void ls_heads_release(ls_heads *heads)
{
    for (size_t i = 0; i < heads->count; i++) {
        ls_dictionary_release(&heads->list[i].classes);
        ls_spellings_release(&heads->list[i].spellings);
    }
    json_decref(heads->description);
    ls_arena_release(&heads->arena);
    *heads = (ls_heads){0};
}

ls_status ls_replace_thresholds(ls_heads *heads, json_t *thresholds, ls_error *err)
{
    if (!thresholds) return LS_OK;
    bool any = false;
    for (size_t i = 0; i < heads->count; i++) {
        ls_head *head = &heads->list[i];
        if (head->task != LS_BINARY && head->task != LS_MULTILABEL) continue;
        if (json_object_set(json_array_get(heads->description, i), "thresholds", thresholds) != 0)
            return ls_fail_memory(err);
        head->thresholds = thresholds;
        any = true;
    }
    if (any) return LS_OK;
    return ls_refuse(err,
                     "--thresholds is for a binary or multilabel task, and this model has none");
}

ls_status ls_choose_positive_class(ls_heads *heads, const json_t *name, ls_error *err)
{
    if (!name) return LS_OK;
    const ls_head *binary = NULL;
    bool any = false;
    for (ls_head *head = heads->list; head < heads->list + heads->count; head++) {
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
        return ls_refuse(err, "--positive-class is for a binary task, and this model has none");
    return ls_refuse(err, "--positive-class '%s' is neither of the classes, '%s' and '%s'",
                     json_string_value(name), ls_dictionary_at(&binary->classes, 0).bytes,
                     ls_dictionary_at(&binary->classes, 1).bytes);
}

size_t ls_most_likely_class(const float *logits, size_t count)
{
    size_t best = count == 1 && logits[0] > 0;
    for (size_t i = 1; i < count; i++)
        if (logits[i] > logits[best]) best = i;
    return best;
}

static ls_tensor *plus(ls_graph *graph, ls_tensor *x, double constant)
{
    return ls_graph_add(graph, x, ls_graph_constant(graph, (float)constant));
}

static ls_tensor *times(ls_graph *graph, ls_tensor *x, double constant)
{
    return ls_graph_multiply(graph, x, ls_graph_constant(graph, (float)constant));
}

/* Stirling's ln y! where y > 1, and 0 elsewhere. No gradient needs it, but the loss reports it. */
static ls_tensor *log_factorial(ls_graph *graph, ls_tensor *counts)
{
    const double half_log_two_pi = 0.9189385332046727;
    ls_tensor *excess = ls_graph_relu(graph, plus(graph, counts, -1));
    ls_tensor *y = plus(graph, excess, 1), *log = ls_graph_log(graph, y);
    ls_tensor *sum =
        ls_graph_subtract(graph, ls_graph_multiply(graph, plus(graph, y, 0.5), log), y);
    return ls_graph_binary(graph, LS_OP_RELU_GRAD, plus(graph, sum, half_log_two_pi), excess);
}

static ls_tensor *element_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                                 ls_tensor *labels)
{
    if (head->task == LS_REGRESSION) {
        ls_tensor *error = ls_graph_subtract(graph, logits, labels);
        return head->loss == LS_USUAL_LOSS ? ls_graph_multiply(graph, error, error)
                                           : ls_robust_losses(head, graph, error);
    }
    if (head->task != LS_POISSON) return ls_graph_sigmoid_loss(graph, logits, labels);
    ls_tensor *log_rate = plus(graph, logits, head->mean), *rate = ls_graph_exp(graph, log_rate);
    ls_tensor *losses = ls_graph_subtract(graph, rate, ls_graph_multiply(graph, labels, log_rate));
    return ls_graph_add(graph, losses, log_factorial(graph, labels));
}

/* Of the head's own logits. */
static ls_tensor *plain_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                               ls_tensor *labels)
{
    if (head->task == LS_MULTICLASS) return ls_graph_softmax_loss(graph, logits, labels);
    ls_tensor *sum = ls_graph_sum_columns(graph, element_losses(head, graph, logits, labels));
    return ls_graph_mean_of(graph, sum, head->label_width);
}

ls_tensor *ls_gradient_alone(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_subtract(graph, x, ls_graph_stop_gradient(graph, x));
}

ls_tensor *ls_head_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                          ls_tensor *labels, ls_class_weighing classes)
{
    if (head->task == LS_CUSTOM)
        return ls_graph_refuse(graph, "the task custom needs ls_network_set_losses");
    ls_tensor *own = ls_graph_slice(graph, logits, head->logits.first, head->logits.count);
    ls_tensor *losses = plain_losses(head, graph, own, labels);
    if (classes.weights) {
        ls_tensor *weighted = ls_graph_multiply(
            graph, plain_losses(head, graph, ls_graph_add(graph, own, classes.offsets), labels),
            classes.weights);
        losses = ls_graph_stop_gradient(graph, losses);
        return ls_graph_add(graph, losses, ls_gradient_alone(graph, weighted));
    }
    if (!graph->training || !head->quantile_levels) return losses;
    return ls_graph_add(graph, losses,
                        ls_gradient_alone(graph, ls_quantile_losses(head, graph, logits, labels)));
}

ls_tensor *ls_head_values(const ls_head *head, ls_graph *graph, ls_tensor *logits)
{
    if (head->task >= LS_CUSTOM) return logits;
    logits = ls_graph_slice(graph, logits, head->logits.first, head->logits.count);
    switch (head->task) {
    case LS_BINARY: {
        ls_tensor *both[2] = {ls_graph_negate(graph, logits), logits};
        return ls_graph_sigmoid(graph, ls_graph_concat(graph, both, 2));
    }
    case LS_MULTICLASS: return ls_graph_softmax(graph, logits);
    case LS_REGRESSION: return plus(graph, times(graph, logits, head->deviation), head->mean);
    case LS_POISSON: return ls_graph_exp(graph, plus(graph, logits, head->mean));
    default: return ls_graph_sigmoid(graph, logits);
    }
}
