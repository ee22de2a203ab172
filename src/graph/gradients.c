/* Reverse-mode gradients, as more ops of the same graph. As in graph/op_table.h, which has each
 * op's gradient or names it, no call here has two arguments that both build. */
#include "graph/ops.h"

typedef struct backward {
    ls_graph *graph;
    bool *learns;          /* by tensor: it depends on a trainable variable */
    ls_tensor **gradients; /* by tensor: the sum so far */
} backward;

/* Sums over whatever was repeated to stretch `operand`. */
static ls_tensor *unstretch(ls_graph *graph, ls_tensor *gradient, const ls_tensor *operand)
{
    if (operand->columns == 1) gradient = ls_graph_sum_columns(graph, gradient);
    return operand->rows == 1 ? ls_graph_sum_rows(graph, gradient) : gradient;
}

static ls_tensor *divisor_gradient(ls_graph *graph, ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *sum = unstretch(graph, ls_graph_multiply(graph, dy, y), y->operands[1]);
    return ls_graph_negate(graph, ls_graph_divide(graph, sum, y->operands[1]));
}

static ls_tensor *matmul_gradient(ls_graph *graph, const ls_tensor *y, size_t which, ls_tensor *dy)
{
    return which == 0 ? LS_ADD_OP(graph, .op = LS_OP_MATMUL_BACK, LS_OPERANDS(dy, y->operands[1]))
                      : LS_ADD_OP(graph, .op = LS_OP_OUTER_SUM, LS_OPERANDS(y->operands[0], dy));
}

static ls_tensor *outer_sum_gradient(ls_graph *graph, const ls_tensor *y, size_t which,
                                     ls_tensor *dy)
{
    return LS_ADD_OP(graph, .op = which == 0 ? LS_OP_MATMUL_BACK : LS_OP_MATMUL,
                     LS_OPERANDS(y->operands[1 - which], dy));
}

/* An op on `dy` that has the attributes of `y`, and the shape of its operand. */
static ls_tensor *like(ls_graph *graph, ls_op op, const ls_tensor *y, ls_tensor *dy)
{
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(dy), LS_SHAPE_OF(y->operands[0]),
                     .index = y->index, .window = y->window);
}

static ls_tensor *product_gradient(ls_graph *graph, const ls_tensor *y, size_t which, ls_tensor *dy)
{
    ls_tensor *other = ls_graph_transpose_last(graph, y->operands[1 - which]);
    return which == 0 ? ls_graph_product(graph, dy, other) : ls_graph_product(graph, other, dy);
}

static ls_tensor *convolution_gradient(ls_graph *graph, const ls_tensor *y, size_t which,
                                       ls_tensor *dy)
{
    ls_tensor *x = y->operands[0];
    if (which == 1)
        return LS_ADD_OP(graph, .op = LS_OP_CONVOLVE_SUM, LS_OPERANDS(x, dy), .window = y->window);
    return LS_ADD_OP(graph, .op = LS_OP_CONVOLVE_BACK, LS_OPERANDS(dy, y->operands[1]),
                     LS_SHAPE_OF(x), .window = y->window);
}

static ls_tensor *max_pool_gradient(ls_graph *graph, ls_tensor *y, ls_tensor *dy)
{
    return LS_ADD_OP(graph, .op = LS_OP_MAX_POOL_BACK, LS_OPERANDS(dy, y, y->operands[0]),
                     LS_SHAPE_OF(y->operands[0]), .window = y->window);
}

static ls_tensor *zeros(ls_graph *graph, ls_tensor *zero, const ls_tensor *positions,
                        size_t columns)
{
    ls_tensor shape = *positions;
    shape.columns = columns;
    return ls_graph_broadcast_like(graph, zero, &shape);
}

static ls_tensor *slice_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    const size_t before = y->index, after = y->operands[0]->columns - before - y->columns;
    ls_tensor *zero = ls_graph_constant(graph, 0), *parts[3];
    size_t count = 0;
    if (before > 0) parts[count++] = zeros(graph, zero, y, before);
    parts[count++] = dy;
    if (after > 0) parts[count++] = zeros(graph, zero, y, after);
    return ls_graph_concat(graph, parts, count);
}

static ls_tensor *dropout_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    return LS_ADD_OP(graph, .op = y->op, LS_OPERANDS(dy), .index = y->index, .value = y->value);
}

static ls_tensor *table_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *terms)
{
    return LS_ADD_OP(graph, .op = LS_OP_SCATTER_SUM, LS_OPERANDS(y->operands[1], terms),
                     .rows = y->operands[0]->rows, .columns = y->operands[0]->columns);
}

static ls_tensor *combine_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *terms =
        LS_ADD_OP(graph, .op = LS_OP_COMBINE_GRAD, .index = y->index, .value = y->value,
                  LS_OPERANDS(y->operands[0], y->operands[1], y->operands[2], dy));
    return table_gradient(graph, y, terms);
}

static ls_tensor *sequence_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *terms = LS_ADD_OP(graph, .op = LS_OP_SEQUENCE_GRAD,
                                 LS_OPERANDS(y->operands[0], y->operands[1], dy));
    return table_gradient(graph, y, terms);
}

static ls_tensor *refuse_weights(ls_graph *graph, const ls_tensor *y)
{
    return ls_graph_refuse(graph,
                           "%s: the weights depend on a variable, and have no gradient; pass them "
                           "through ls_graph_stop_gradient",
                           ls_op_name(y->op));
}

static ls_tensor *fused_gradient(ls_graph *graph, ls_op op, const ls_tensor *y, ls_tensor *dy,
                                 ls_tensor *values)
{
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(dy, values), .value = y->value);
}

static ls_tensor *softmax_loss_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *logits = y->operands[0];
    ls_tensor *probabilities = ls_graph_softmax(graph, logits);
    ls_tensor *true_class = ls_graph_indicator(graph, y->operands[1], NULL, logits->columns);
    return ls_graph_multiply(graph, dy, ls_graph_subtract(graph, probabilities, true_class));
}

#define NO_GRADIENT ls_graph_refuse(graph, "a gradient has no gradient of its own")
#define GRADIENT(op, name, gradient, ...) \
    case op:                              \
        return (gradient);
#define UNARY_GRADIENT(op, name, builder, gradient) GRADIENT(op, name, gradient, builder)
#define BINARY_GRADIENT(op, name, builder, of_a, of_b) \
    GRADIENT(op, name, unstretch(graph, which == 0 ? (of_a) : (of_b), y->operands[which]), builder)

/* What `dy`, the gradient of `y`, gives to operand `which`, whose columns come after `first`
 * columns of earlier operands. */
static ls_tensor *operand_gradient(ls_graph *graph, ls_tensor *y, size_t which, size_t first,
                                   ls_tensor *dy)
{
    ls_tensor *a = y->operands[0], *b = y->operands[y->operand_count - 1];
    switch (y->op) { // NOLINTBEGIN(bugprone-branch-clone): rows may be alike
        LS_UNARY_OPS(UNARY_GRADIENT)
        LS_BINARY_OPS(BINARY_GRADIENT)
        LS_BROADCAST_OPS(GRADIENT)
        LS_NON_ELEMENTWISE_OPS(GRADIENT)
    } // NOLINTEND(bugprone-branch-clone)
    return NULL;
}

/* A table that is looked up twice still sums each id once, over the lookups in the model's order.
 */
static ls_tensor *join_scatters(ls_graph *graph, const ls_tensor *earlier, const ls_tensor *later)
{
    ls_tensor joined = *earlier;
    joined.operand_count += later->operand_count;
    ls_tensor **operands = LS_NEW(&graph->arena, ls_tensor *, joined.operand_count);
    if (!operands) return NULL;
    for (size_t i = 0; i < joined.operand_count; i++)
        operands[i] = i < earlier->operand_count ? earlier->operands[i]
                                                 : later->operands[i - earlier->operand_count];
    joined.operands = operands;
    return ls_graph_add_op(graph, joined);
}

/* A small change to a mask, or to what is compared, changes nothing. */
static bool is_constant_in(const ls_tensor *y, size_t which)
{
    const bool masks = y->op == LS_OP_KEEP || y->op == LS_OP_CLEAR || y->op == LS_OP_SOFTMAX;
    return y->stops_gradient || y->op == LS_OP_GREATER || y->op == LS_OP_EQUAL ||
           (masks && which == 1);
}

static void pass_back(const backward *pass, ls_tensor *y)
{
    for (size_t i = 0, first = 0; i < y->operand_count; first += y->operands[i++]->columns) {
        const ls_tensor *operand = y->operands[i];
        if (!pass->learns[operand->number] || is_constant_in(y, i)) continue;
        ls_tensor *share = operand_gradient(pass->graph, y, i, first, pass->gradients[y->number]);
        ls_tensor **sum = &pass->gradients[operand->number];
        if (!share || !*sum)
            *sum = share;
        else if (ls_is_table(operand))
            *sum = join_scatters(pass->graph, share, *sum);
        else
            *sum = ls_graph_add(pass->graph, *sum, share);
    }
}

ls_tensor **ls_graph_gradients(ls_graph *graph, ls_tensor *loss)
{
    if (loss && loss->graph != graph)
        (void)ls_graph_refuse(graph, "the loss belongs to another graph");
    if (!loss || loss->rows != 1 || loss->columns != 1)
        (void)ls_graph_refuse(graph, "the loss must be a single number; take its mean first");
    if (!loss || ls_graph_check(graph, NULL) != LS_OK) return NULL;
    const size_t size = ls_graph_size(graph), variable_count = ls_graph_variable_count(graph);
    const backward pass = {.graph = graph,
                           .learns = LS_NEW(&graph->arena, bool, size),
                           .gradients = LS_NEW(&graph->arena, ls_tensor *, size)};
    ls_tensor **by_variable = LS_NEW(&graph->arena, ls_tensor *, variable_count);
    if (!pass.learns || !pass.gradients || !by_variable) return NULL;

    for (size_t n = 0; n < size; n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        pass.learns[n] =
            tensor->op == LS_OP_VARIABLE && tensor->variable->kind != LS_VARIABLE_STATISTIC;
        for (size_t i = 0; i < tensor->operand_count; i++)
            pass.learns[n] |=
                pass.learns[tensor->operands[i]->number] && !is_constant_in(tensor, i);
    }
    if (pass.learns[loss->number]) pass.gradients[loss->number] = ls_graph_constant(graph, 1);
    for (size_t n = size; n-- > 0;)
        if (pass.gradients[n]) pass_back(&pass, ls_graph_tensor(graph, n));

    for (size_t i = 0; i < variable_count; i++)
        by_variable[i] = pass.gradients[ls_graph_variable_at(graph, i)->tensor->number];
    return ls_graph_check(graph, NULL) == LS_OK ? by_variable : NULL;
}
