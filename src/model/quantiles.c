#include "model/quantiles.h"

#include <float.h>

#include "graph/ops.h"

/* Puts the value among so many that are sorted. */
static void insert(double *sorted, size_t count, double value)
{
    for (; count > 0 && sorted[count - 1] > value; count--)
        sorted[count] = sorted[count - 1];
    sorted[count] = value;
}

ls_status ls_quantiles_sort(const json_t *given, json_t **out, ls_error *err)
{
    const size_t count = json_array_size(given);
    double levels[LS_MOST_QUANTILES];
    if (count == 0 || count > LS_MOST_QUANTILES)
        return ls_refuse(err, "--quantiles lists %zu; give from 1 to %d, such as 0.05,0.95", count,
                         LS_MOST_QUANTILES);
    for (size_t i = 0; i < count; i++) {
        const double level = json_number_value(json_array_get(given, i));
        if (!(level > 0 && level < 1))
            return ls_refuse(
                err,
                "--quantiles must each lie between 0 and 1, as 0.05 and 0.95 do, and %g does not",
                level);
        insert(levels, i, level);
    }
    for (size_t i = 1; i < count; i++)
        if (levels[i] == levels[i - 1])
            return ls_refuse(err, "--quantiles lists %g twice; give each once", levels[i]);
    *out = json_array();
    for (size_t i = 0; i < count; i++)
        *out = ls_json_push(*out, json_real(levels[i]));
    return *out ? LS_OK : ls_fail_memory(err);
}

bool ls_quantiles_are_valid(const ls_head *head)
{
    const size_t count = head->quantiles.count;
    if (!head->quantile_levels) return !head->quantile_shifts;
    bool valid = count > 0 && count <= LS_MOST_QUANTILES && head->task == LS_REGRESSION &&
                 head->label_width == 1;
    for (size_t i = 0; valid && i < count; i++)
        valid =
            ls_quantile_level(head, i) > (i > 0 ? ls_quantile_level(head, i - 1) : 0) &&
            ls_quantile_level(head, i) < 1 &&
            (!head->quantile_shifts || json_is_number(json_array_get(head->quantile_shifts, i)));
    return valid;
}

ls_status ls_set_quantile_shifts(ls_heads *heads, size_t number, json_t *shifts, ls_error *err)
{
    if (json_object_set_new(json_array_get(heads->description, number), "quantile_shifts",
                            shifts) != 0)
        return ls_fail_memory(err);
    heads->list[number].quantile_shifts = shifts;
    return LS_OK;
}

ls_tensor *ls_quantile_losses(const ls_head *head, ls_graph *graph, ls_tensor *logits,
                              ls_tensor *labels)
{
    const size_t count = head->quantiles.count;
    /* The quantiles follow the prediction, and must not pull at it. */
    ls_tensor *prediction =
        ls_graph_stop_gradient(graph, ls_graph_slice(graph, logits, head->logits.first, 1));
    ls_tensor *residual = ls_graph_subtract(graph, labels, prediction), *sum = NULL;
    for (size_t i = 0; i < count; i++) {
        ls_tensor *over = ls_graph_subtract(
            graph, ls_graph_slice(graph, logits, head->quantiles.first + i, 1), residual);
        ls_tensor *slope = ls_graph_multiply(
            graph, over, ls_graph_constant(graph, (float)ls_quantile_level(head, i)));
        ls_tensor *loss = ls_graph_subtract(graph, ls_graph_relu(graph, over), slope);
        sum = sum ? ls_graph_add(graph, sum, loss) : loss;
    }
    /* Half their mean shapes the hidden layers enough, and leaves the prediction as good. */
    return ls_graph_mean_of(graph, sum, 2 * count);
}

void ls_quantiles_of(const ls_head *head, const float *logits, double *out)
{
    for (size_t i = 0; i < head->quantiles.count; i++) {
        const double value = ((double)logits[0] + (double)logits[1 + i]) * head->deviation +
                             head->mean + ls_quantile_shift(head, i);
        /* As fine as the prediction is. */
        insert(out, i,
               ls_head_needs_doubles(head) || fabs(value) > (double)FLT_MAX ? value
                                                                            : (double)(float)value);
    }
}
