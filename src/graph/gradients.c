/* The order in which tensors are made fixes the order in which their gradients add up. C leaves
 * the order of a call's arguments open, so no call here has two arguments that both build. */
#include "graph/gradients.h"

#include "graph/ops.h"

typedef struct backward {
    ls_graph *graph;
    bool *learns;          /* by tensor: it depends on a trainable variable */
    ls_tensor **gradients; /* by tensor: the sum so far */
} backward;

static ls_tensor *add_product(ls_graph *graph, ls_op op, const ls_tensor *like, ls_tensor *a,
                              ls_tensor *b)
{
    ls_tensor *operands[] = {a, b};
    return ls_graph_add_tensor(graph, (ls_tensor){.op = op,
                                                  .rows = like->rows,
                                                  .columns = like->columns,
                                                  .operands = operands,
                                                  .operand_count = 2});
}

/* Sums over whatever was repeated to stretch `operand`. */
static ls_tensor *unstretch(ls_graph *graph, ls_tensor *gradient, const ls_tensor *operand)
{
    if (operand->columns == 1) gradient = ls_graph_sum_columns(graph, gradient);
    return operand->rows == 1 ? ls_graph_sum_rows(graph, gradient) : gradient;
}

static ls_tensor *unary_gradient(ls_graph *graph, ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *x = y->operands[0];
    switch (y->op) {
    case LS_OP_NEGATE: return ls_graph_negate(graph, dy);
    case LS_OP_SQRT: return ls_graph_divide(graph, dy, ls_graph_add(graph, y, y));
    case LS_OP_EXP: return ls_graph_multiply(graph, dy, y);
    case LS_OP_LOG: return ls_graph_divide(graph, dy, x);
    case LS_OP_RELU: return ls_graph_binary(graph, LS_OP_RELU_GRAD, dy, y);
    case LS_OP_GELU: return ls_graph_binary(graph, LS_OP_GELU_GRAD, dy, x);
    case LS_OP_TANH: return ls_graph_binary(graph, LS_OP_TANH_GRAD, dy, y);
    case LS_OP_SIGMOID: return ls_graph_binary(graph, LS_OP_SIGMOID_GRAD, dy, y);
    default: return unstretch(graph, dy, x);
    }
}

static ls_tensor *binary_gradient(ls_graph *graph, ls_tensor *y, size_t which, ls_tensor *dy)
{
    ls_tensor *a = y->operands[0], *b = y->operands[1], *operand = y->operands[which];
    switch (y->op) {
    case LS_OP_ADD: return unstretch(graph, dy, operand);
    case LS_OP_SUBTRACT:
        return which == 0 ? unstretch(graph, dy, a)
                          : ls_graph_negate(graph, unstretch(graph, dy, b));
    case LS_OP_MULTIPLY:
        return unstretch(graph, ls_graph_multiply(graph, dy, which == 0 ? b : a), operand);
    case LS_OP_DIVIDE:
        if (which == 0) return unstretch(graph, ls_graph_divide(graph, dy, b), a);
        dy = unstretch(graph, ls_graph_multiply(graph, dy, y), b);
        return ls_graph_negate(graph, ls_graph_divide(graph, dy, b));
    case LS_OP_SIGMOID_LOSS: {
        ls_tensor *slope = which == 0 ? ls_graph_subtract(graph, ls_graph_sigmoid(graph, a), b)
                                      : ls_graph_negate(graph, a);
        return unstretch(graph, ls_graph_multiply(graph, dy, slope), operand);
    }
    default: return ls_graph_refuse(graph, "a gradient has no gradient of its own");
    }
}

static ls_tensor *slice_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    const size_t before = y->index, after = y->operands[0]->columns - before - y->columns;
    ls_tensor *zero = ls_graph_constant(graph, 0), *parts[3];
    size_t count = 0;
    if (before > 0) parts[count++] = ls_graph_broadcast(graph, zero, LS_BATCH, before);
    parts[count++] = dy;
    if (after > 0) parts[count++] = ls_graph_broadcast(graph, zero, LS_BATCH, after);
    return ls_graph_concat(graph, parts, count);
}

static ls_tensor *refuse_weights(ls_graph *graph, const char *op)
{
    return ls_graph_refuse(graph,
                           "%s: the weights depend on a variable, and have no gradient; pass them "
                           "through ls_graph_stop_gradient",
                           op);
}

static ls_tensor *softmax_loss_gradient(ls_graph *graph, const ls_tensor *y, ls_tensor *dy)
{
    ls_tensor *logits = y->operands[0];
    ls_tensor *probabilities = ls_graph_softmax(graph, logits);
    ls_tensor *true_class = ls_graph_indicator(graph, y->operands[1], NULL, logits->columns);
    return ls_graph_multiply(graph, dy, ls_graph_subtract(graph, probabilities, true_class));
}

/* What `dy`, the gradient of `y`, gives to operand `which`, whose columns come after `first`
 * columns of earlier operands. */
static ls_tensor *operand_gradient(ls_graph *graph, ls_tensor *y, size_t which, size_t first,
                                   ls_tensor *dy)
{
    if (ls_op_is_elementwise(y->op))
        return y->operand_count == 1 ? unary_gradient(graph, y, dy)
                                     : binary_gradient(graph, y, which, dy);
    ls_tensor *operand = y->operands[which];
    switch (y->op) {
    case LS_OP_MATMUL:
        return which == 0 ? add_product(graph, LS_OP_MATMUL_BACK, operand, dy, y->operands[1])
                          : add_product(graph, LS_OP_OUTER_SUM, operand, y->operands[0], dy);
    case LS_OP_CONCAT: return ls_graph_slice(graph, dy, first, operand->columns);
    case LS_OP_SLICE: return slice_gradient(graph, y, dy);
    case LS_OP_DROPOUT: {
        ls_tensor same_mask = *y;
        same_mask.operands = &dy;
        return ls_graph_add_tensor(graph, same_mask);
    }
    case LS_OP_LOOKUP: return add_product(graph, LS_OP_SCATTER_SUM, operand, y->operands[1], dy);
    case LS_OP_COMBINE:
        if (which > 0) return refuse_weights(graph, "combine");
        return add_product(graph, LS_OP_SCATTER_SUM, operand, y->operands[1],
                           ls_graph_weighted_terms(graph, y, dy));
    case LS_OP_INDICATOR: return refuse_weights(graph, "indicator");
    case LS_OP_SOFTMAX: {
        ls_tensor *mean = ls_graph_sum_columns(graph, ls_graph_multiply(graph, dy, y));
        return ls_graph_multiply(graph, y, ls_graph_subtract(graph, dy, mean));
    }
    case LS_OP_SOFTMAX_LOSS: return softmax_loss_gradient(graph, y, dy);
    case LS_OP_SUM_COLUMNS:
    case LS_OP_SUM_ROWS: return ls_graph_broadcast(graph, dy, operand->rows, operand->columns);
    default: return ls_graph_refuse(graph, "a gradient has no gradient of its own");
    }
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
    return ls_graph_add_tensor(graph, joined);
}

static void pass_back(const backward *pass, ls_tensor *y)
{
    for (size_t i = 0, first = 0; i < y->operand_count; first += y->operands[i++]->columns) {
        const ls_tensor *operand = y->operands[i];
        if (!pass->learns[operand->number]) continue;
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
        for (size_t i = 0; !tensor->stops_gradient && i < tensor->operand_count; i++)
            pass.learns[n] |= pass.learns[tensor->operands[i]->number];
    }
    if (pass.learns[loss->number]) pass.gradients[loss->number] = ls_graph_constant(graph, 1);
    for (size_t n = size; n-- > 0;)
        if (pass.gradients[n]) pass_back(&pass, ls_graph_tensor(graph, n));

    for (size_t i = 0; i < variable_count; i++)
        by_variable[i] = pass.gradients[ls_graph_variable_at(graph, i)->tensor->number];
    return ls_graph_check(graph, NULL) == LS_OK ? by_variable : NULL;
}
