#include "estimator/head.h"

const char *const ls_task_names[] = {"binary", "multiclass", "regression", "custom"};

ls_status ls_head_parse(json_t *description, ls_head *head, ls_error *err)
{
    *head = (ls_head){.deviation = 1, .description = json_incref(description)};
    const char *task = "";
    json_t *classes = NULL;
    int numeric = 0;
    const bool unpacked =
        json_unpack(description, "{ss s?s s?s sb s?o s?F s?F}", "task", &task, "label",
                    &head->label, "weight", &head->weight, "numeric_label", &numeric, "classes",
                    &classes, "mean", &head->mean, "deviation", &head->deviation) == 0;
    head->numeric_label = numeric;
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const char *name = json_string_value(json_array_get(classes, i));
        if (name && ls_dictionary_add(&head->classes, ls_text_of(name)) < 0)
            return ls_fail_memory(err);
    }
    const size_t count = ls_dictionary_size(&head->classes);
    head->task = count == 0 ? LS_REGRESSION : count == 2 ? LS_BINARY : LS_MULTICLASS;
    if (count == 0 && strcmp(task, ls_task_names[LS_CUSTOM]) == 0) head->task = LS_CUSTOM;
    const bool labelled = head->label || head->task == LS_CUSTOM;
    if (unpacked && labelled && count != 1 && strcmp(task, ls_task_names[head->task]) == 0)
        return LS_OK;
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

ls_tensor *ls_head_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                          ls_tensor *labels)
{
    if (head->task == LS_CUSTOM)
        return ls_graph_refuse(graph, "the task custom needs ls_network_set_losses");
    if (head->task == LS_MULTICLASS) return ls_graph_softmax_loss(graph, logits, labels);
    if (head->task == LS_BINARY) return ls_graph_sigmoid_loss(graph, logits, labels);
    ls_tensor *error = ls_graph_subtract(graph, logits, labels);
    return ls_graph_multiply(graph, error, error);
}

ls_tensor *ls_head_values(const ls_head *head, ls_graph *graph, ls_tensor *logits)
{
    if (head->task == LS_CUSTOM) return logits;
    if (head->task == LS_MULTICLASS) return ls_graph_softmax(graph, logits);
    if (head->task == LS_BINARY) {
        ls_tensor *both[2] = {ls_graph_negate(graph, logits), logits};
        return ls_graph_sigmoid(graph, ls_graph_concat(graph, both, 2));
    }
    ls_tensor *scaled =
        ls_graph_multiply(graph, logits, ls_graph_constant(graph, (float)head->deviation));
    return ls_graph_add(graph, scaled, ls_graph_constant(graph, (float)head->mean));
}
