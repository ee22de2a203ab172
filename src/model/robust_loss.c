#include "model/robust_loss.h"

#include <stdlib.h>

#include "graph/ops.h"

static int compare_numbers(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

ls_status ls_make_moments_robust(const ls_schema *schema, const ls_field *label,
                                 ls_moments *moments, ls_error *err)
{
    const size_t width = label->values->width;
    double *values = calloc(schema->training.count + 1, width * sizeof *values);
    if (!values) return ls_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < schema->training.count * width; i++) {
        values[count] = ls_number_at(label->values,
                                     ls_rows_at(schema->training, i / width) * width + i % width) +
                        0.0;
        if (!isnan(values[count])) count++;
    }
    if (count > 0) {
        qsort(values, count, sizeof *values, compare_numbers);
        /* For a normal distribution, this is the deviation. */
        const double spread = (values[count - 1 - count / 10] - values[count / 10]) / 2.563;
        moments->mean = values[count / 2];
        /* The floor keeps the farthest label's loss within a float. */
        if (spread > 0) moments->deviation = fmax(spread, 1e-9 * moments->deviation);
    }
    free(values);
    return LS_OK;
}

ls_tensor *ls_robust_losses(const ls_head *head, ls_graph *graph, ls_tensor *errors)
{
    ls_tensor *over = ls_graph_relu(graph, errors);
    ls_tensor *size =
        ls_graph_add(graph, over, ls_graph_relu(graph, ls_graph_negate(graph, errors)));
    if (head->loss == LS_ABSOLUTE_LOSS) return size;
    ls_tensor *delta =
        ls_graph_constant(graph, (float)fmin(head->huber_delta / head->deviation, 1e30));
    ls_tensor *beyond = ls_graph_relu(graph, ls_graph_subtract(graph, size, delta));
    ls_tensor *within = ls_graph_subtract(graph, size, beyond);
    ls_tensor *curved = ls_graph_mean_of(graph, ls_graph_multiply(graph, within, within), 2);
    return ls_graph_add(graph, curved, ls_graph_multiply(graph, beyond, delta));
}

double ls_robust_loss(const ls_head *head, double error)
{
    const double size = fabs(error), within = fmin(size, head->huber_delta);
    return head->loss == LS_ABSOLUTE_LOSS ? size : within * (size - within / 2);
}

double ls_robust_slope(const ls_head *head, double error)
{
    if (head->loss == LS_ABSOLUTE_LOSS) return (error > 0) - (error < 0);
    return copysign(fmin(fabs(error), head->huber_delta), error);
}
