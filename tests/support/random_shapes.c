#include "support/random_shapes.h"

static size_t any_channels(rig *on)
{
    static const size_t widths[] = {1, 2, 3, 6, 8, 16, 18, 32};
    return widths[roll(&on->dice, LS_COUNT(widths))];
}

static ls_tensor *dense_into(rig *on, ls_tensor *x, const size_t *shape, size_t rank)
{
    size_t size = 1;
    for (size_t axis = 0; axis < rank; axis++)
        size *= shape[axis];
    x = ls_graph_tanh(
        on->graph,
        ls_graph_matmul(on->graph, x, rig_variable(on, LS_VARIABLE_MATRIX, x->columns, 3)));
    x = ls_graph_matmul(on->graph, x, rig_variable(on, LS_VARIABLE_MATRIX, 3, size));
    return ls_graph_reshape(on->graph, x, shape, rank);
}

/* A convolution if `filters` is not 0. */
static ls_tensor *any_windows(rig *on, ls_tensor *x, size_t filters)
{
    const ls_padding padding = (ls_padding)roll(&on->dice, 2);
    const bool pads = padding == LS_PADDING_SAME;
    const size_t height = 1 + roll(&on->dice, pads ? 4 : ls_min(3, ls_height(x))),
                 width = 1 + roll(&on->dice, pads ? 4 : ls_min(3, x->width)),
                 stride = 1 + roll(&on->dice, 5) / 2;
    const ls_pooling pooling = (ls_pooling)(roll(&on->dice, 4) % 3);
    if (x->height == 0)
        return filters ? ls_graph_conv_1d(on->graph, x, filters, width, stride, padding)
                       : ls_graph_pool_1d(on->graph, x, pooling, width, stride, padding);
    return filters ? ls_graph_conv_2d(on->graph, x, filters, height, width, stride, padding)
                   : ls_graph_pool_2d(on->graph, x, pooling, height, width, stride, padding);
}

static ls_tensor *any_rearranging(rig *on, ls_tensor *x)
{
    const size_t axis = roll(&on->dice, ls_tensor_rank(x)), size = ls_tensor_size(x, axis),
                 first = roll(&on->dice, size);
    ls_tensor *part = ls_graph_slice_along(on->graph, x, axis, first, 1);
    if (roll(&on->dice, 2)) x = ls_graph_multiply(on->graph, x, part);
    x = ls_graph_concat_along(on->graph, (ls_tensor *[]){x, part}, 2, axis);
    return ls_graph_transpose(on->graph, x, axis, roll(&on->dice, ls_tensor_rank(x)));
}

static ls_tensor *any_step(rig *on, ls_tensor *x)
{
    ls_graph *graph = on->graph;
    switch (roll(&on->dice, 10)) {
    case 0: return any_rearranging(on, x);
    case 1: return ls_graph_batch_norm(graph, x, 0);
    case 2: return ls_graph_dropout(graph, ls_graph_position_embedding(graph, x), 0.25F);
    case 3: return ls_graph_relu(graph, ls_graph_dense(graph, x, any_channels(on)));
    case 4: return ls_graph_layer_norm(graph, ls_graph_dense(graph, x, 7 + any_channels(on)));
    case 5:
    case 6: return any_windows(on, x, 0);
    default: return ls_graph_relu(graph, any_windows(on, x, any_channels(on)));
    }
}

static ls_tensor *any_images(rig *on, ls_tensor *x)
{
    const size_t shape[] = {1 + roll(&on->dice, 5), 1 + roll(&on->dice, 6), any_channels(on)},
                 rank = 2 + (roll(&on->dice, 3) > 0);
    x = dense_into(on, x, shape + 3 - rank, rank);
    for (size_t step = 0; step < 3; step++) {
        ls_graph_enter(on->graph, "step%zu", step);
        x = any_step(on, x);
        ls_graph_leave(on->graph);
        OK(ls_graph_check(on->graph, &err));
    }
    return ls_positions(x) * x->columns < 200 ? ls_graph_flatten(on->graph, x)
                                              : ls_graph_pool(on->graph, x, LS_POOL_MEAN, NULL);
}

static ls_tensor *any_history(rig *on, ls_tensor *x, ls_tensor *table)
{
    ls_graph *graph = on->graph;
    if (!table) table = rig_variable(on, LS_VARIABLE_TABLE, 9, any_channels(on));
    const size_t length = 1 + roll(&on->dice, 19), heads = 1 + roll(&on->dice, 3);
    ls_tensor *ids = rig_ids(on, 1 + roll(&on->dice, 24), table->rows + 2, false);
    ls_tensor *mask = ls_graph_sequence_mask(graph, table, ids, length);
    ls_tensor *items = ls_graph_sequence(graph, table, ids, length);
    items = ls_graph_dense(graph, items, heads * (1 + roll(&on->dice, 9)));
    const bool lone = roll(&on->dice, 3) == 0, causal = roll(&on->dice, 2);
    ls_tensor *asking = lone ? dense_into(on, x, &items->columns, 1) : items;
    x = ls_graph_attention(graph, asking, items, roll(&on->dice, 4) ? mask : NULL, heads, causal);
    return lone ? x : ls_graph_pool(graph, x, (ls_pooling)roll(&on->dice, 3), mask);
}

static ls_tensor *any_pairs(rig *on, ls_tensor *x)
{
    const size_t shape[] = {2 + roll(&on->dice, 18), any_channels(on)};
    x = dense_into(on, x, shape, 2);
    x = ls_graph_product(on->graph, x, ls_graph_transpose(on->graph, x, 0, 1));
    return ls_graph_tanh(on->graph, ls_graph_lower_triangle(on->graph, x));
}

/* An in-batch softmax that leaves out the rows with a row's own id. */
static ls_tensor *any_negatives(rig *on, ls_tensor *x)
{
    ls_graph *graph = on->graph;
    const size_t size = 3 * on->rows + roll(&on->dice, 3), width = any_channels(on);
    ls_tensor *a = dense_into(on, x, &width, 1);
    ls_tensor *scores = ls_graph_batch_products(graph, a, ls_graph_dense(graph, a, width), size);
    ls_tensor *own = ls_graph_id_values(graph, rig_ids(on, 1, 5, false), 5, 1);
    ls_tensor *same = ls_graph_equal(graph, own, ls_graph_batch_values(graph, own, size));
    return ls_graph_log_sum_exp(graph,
                                ls_graph_select(graph, same, ls_graph_constant(graph, -3), scores));
}

ls_tensor *add_random_shapes(rig *on, ls_tensor *x, ls_tensor *table)
{
    const dice before = on->dice; /* the rest of the model does not depend on these layers */
    ls_graph_enter(on->graph, "shapes");
    const size_t kind = roll(&on->dice, on->rows > 131 ? 7 : 8);
    ls_tensor *more = kind < 4    ? any_images(on, x)
                      : kind < 6  ? any_history(on, x, table)
                      : kind == 6 ? any_pairs(on, x)
                                  : any_negatives(on, x);
    ls_graph_leave(on->graph);
    OK(ls_graph_check(on->graph, &err));
    on->dice = before;
    return ls_graph_concat(on->graph, (ls_tensor *[]){x, more}, 2);
}
