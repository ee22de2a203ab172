/* Layers, composed from ops. */

#include <math.h>

#include "graph/ops.h"

static ls_tensor *filled(ls_graph *graph, const char *name, ls_variable_kind kind, size_t columns,
                         float value)
{
    return ls_graph_variable(graph, name, kind, 1, columns, LS_INITIAL_FILLED, value);
}

ls_layer_weights ls_graph_layer_weights(ls_graph *graph, size_t area, size_t inputs, size_t units)
{
    const float glorot = sqrtf(6 / (float)(area * (inputs + units)));
    ls_tensor *kernel = ls_graph_variable(graph, "kernel", LS_VARIABLE_MATRIX, area * inputs, units,
                                          LS_INITIAL_UNIFORM, glorot);
    return (ls_layer_weights){kernel, filled(graph, "bias", LS_VARIABLE_VECTOR, units, 0)};
}

ls_tensor *ls_graph_dense(ls_graph *graph, ls_tensor *x, size_t units)
{
    if (!x) return ls_graph_refuse(graph, "dense: the input is NULL");
    const ls_layer_weights weights = ls_graph_layer_weights(graph, 1, x->columns, units);
    return ls_graph_add(graph, ls_graph_matmul(graph, x, weights.kernel), weights.bias);
}

ls_tensor *ls_graph_embedding_table(ls_graph *graph, const char *name, size_t size,
                                    size_t dimension, float scale)
{
    return ls_graph_variable(graph, name, LS_VARIABLE_TABLE, size, dimension,
                             LS_INITIAL_TRUNCATED_NORMAL, scale / sqrtf((float)dimension));
}

ls_tensor *ls_graph_embedding(ls_graph *graph, ls_tensor *ids, size_t size, size_t dimension,
                              ls_combiner combiner)
{
    ls_tensor *table = ls_graph_embedding_table(graph, "embedding_weights", size, dimension, 1);
    return ls_graph_combine(graph, table, ids, NULL, combiner, 0);
}

ls_tensor *ls_graph_combine(ls_graph *graph, ls_tensor *table, ls_tensor *ids, ls_tensor *weights,
                            ls_combiner combiner, float max_norm)
{
    if ((unsigned)combiner > LS_COMBINE_SQRTN)
        return ls_graph_refuse(graph, "embedding: unknown combiner");
    if (weights || max_norm != 0) {
        if (ids && !weights)
            weights =
                ls_graph_broadcast(graph, ls_graph_constant(graph, 1), LS_BATCH, ids->columns);
        return LS_ADD_OP(graph, .op = LS_OP_COMBINE, LS_OPERANDS(table, ids, weights),
                         .index = combiner, .value = max_norm);
    }
    ls_tensor *sum = ls_graph_lookup(graph, table, ids);
    if (!sum || combiner == LS_COMBINE_SUM || ids->columns == 1) return sum;
    ls_tensor *divisor =
        LS_ADD_OP(graph, .op = LS_OP_LIST_SIZE, LS_OPERANDS(ids), .index = table->rows);
    if (combiner == LS_COMBINE_SQRTN) divisor = ls_graph_sqrt(graph, divisor);
    return ls_graph_divide(graph, sum, divisor);
}

ls_tensor *ls_graph_batch_mean(ls_graph *graph, ls_tensor *x)
{
    if (x && x->rows != LS_BATCH)
        return ls_graph_refuse(graph, "batch mean: the operand does not have the batch's rows");
    ls_tensor *sum = ls_graph_sum_rows(graph, x);
    ls_tensor *mean = ls_graph_divide(graph, sum, LS_ADD_OP(graph, .op = LS_OP_ROW_COUNT));
    return x ? ls_graph_mean_of(graph, mean, ls_positions(x)) : NULL;
}

static void move_towards(ls_graph *graph, ls_tensor *average, ls_tensor *value, ls_tensor *rate)
{
    if (average && average->variable->writer) return; /* the layer is shared */
    ls_tensor *change = ls_graph_multiply(graph, ls_graph_subtract(graph, value, average), rate);
    (void)ls_graph_assign(graph, average, ls_graph_add(graph, average, change));
}

ls_tensor *ls_graph_batch_norm(ls_graph *graph, ls_tensor *x, float rate)
{
    const float epsilon = 0.001F, least_rate = 0.01F;
    if (!graph || !x || !(rate >= 0 && rate <= 1))
        return ls_graph_refuse(graph, "batch norm: it needs an input, and a rate from 0 to 1");
    ls_tensor *gamma = filled(graph, "gamma", LS_VARIABLE_VECTOR, x->columns, 1);
    ls_tensor *beta = filled(graph, "beta", LS_VARIABLE_VECTOR, x->columns, 0);
    ls_tensor *moving_mean = filled(graph, "moving_mean", LS_VARIABLE_STATISTIC, x->columns, 0);
    ls_tensor *moving_variance =
        filled(graph, "moving_variance", LS_VARIABLE_STATISTIC, x->columns, 1);

    ls_tensor *mean = graph->training ? ls_graph_batch_mean(graph, x) : moving_mean;
    ls_tensor *centred = ls_graph_subtract(graph, x, mean);
    ls_tensor *variance = moving_variance;
    if (graph->training) {
        ls_tensor *moving = rate > 0
                                ? ls_graph_constant(graph, rate)
                                : LS_ADD_OP(graph, .op = LS_OP_AVERAGE_RATE, .value = least_rate);
        variance = ls_graph_batch_mean(graph, ls_graph_multiply(graph, centred, centred));
        move_towards(graph, moving_mean, mean, moving);
        move_towards(graph, moving_variance, variance, moving);
    }
    ls_tensor *padded = ls_graph_add(graph, variance, ls_graph_constant(graph, epsilon));
    ls_tensor *scale = ls_graph_divide(graph, gamma, ls_graph_sqrt(graph, padded));
    return ls_graph_add(graph, ls_graph_multiply(graph, centred, scale), beta);
}

ls_tensor *ls_graph_layer_norm(ls_graph *graph, ls_tensor *x)
{
    const float epsilon = 1e-5F;
    if (!ls_graph_accepts_rows(graph, "layer norm", x)) return NULL;
    ls_tensor *gamma = filled(graph, "gamma", LS_VARIABLE_VECTOR, x->columns, 1);
    ls_tensor *beta = filled(graph, "beta", LS_VARIABLE_VECTOR, x->columns, 0);
    ls_tensor *normal = LS_ADD_OP(graph, .op = LS_OP_NORMALIZE, LS_OPERANDS(x), .value = epsilon);
    return ls_graph_add(graph, ls_graph_multiply(graph, normal, gamma), beta);
}

ls_tensor *ls_graph_position_embedding(ls_graph *graph, ls_tensor *x)
{
    if (!ls_graph_accepts_rows(graph, "position embedding", x)) return NULL;
    ls_tensor *vectors =
        ls_graph_variable(graph, "position_embeddings", LS_VARIABLE_VECTOR, 1,
                          ls_positions(x) * x->columns, LS_INITIAL_TRUNCATED_NORMAL, 0.02F);
    return ls_graph_add(graph, x,
                        ls_graph_reshape_to(graph, vectors, x->height, x->width, x->columns));
}
