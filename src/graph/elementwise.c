/* The public names of the element-wise ops. */
#include "graph/ops.h"

ls_tensor *ls_graph_negate(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_NEGATE, x);
}

ls_tensor *ls_graph_sqrt(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_SQRT, x);
}

ls_tensor *ls_graph_exp(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_EXP, x);
}

ls_tensor *ls_graph_log(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_LOG, x);
}

ls_tensor *ls_graph_relu(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_RELU, x);
}

ls_tensor *ls_graph_gelu(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_GELU, x);
}

ls_tensor *ls_graph_tanh(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_TANH, x);
}

ls_tensor *ls_graph_sigmoid(ls_graph *graph, ls_tensor *x)
{
    return ls_graph_unary(graph, LS_OP_SIGMOID, x);
}

ls_tensor *ls_graph_add(ls_graph *graph, ls_tensor *a, ls_tensor *b)
{
    return ls_graph_binary(graph, LS_OP_ADD, a, b);
}

ls_tensor *ls_graph_subtract(ls_graph *graph, ls_tensor *a, ls_tensor *b)
{
    return ls_graph_binary(graph, LS_OP_SUBTRACT, a, b);
}

ls_tensor *ls_graph_multiply(ls_graph *graph, ls_tensor *a, ls_tensor *b)
{
    return ls_graph_binary(graph, LS_OP_MULTIPLY, a, b);
}

ls_tensor *ls_graph_divide(ls_graph *graph, ls_tensor *a, ls_tensor *b)
{
    return ls_graph_binary(graph, LS_OP_DIVIDE, a, b);
}

ls_tensor *ls_graph_sigmoid_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *labels)
{
    return ls_graph_binary(graph, LS_OP_SIGMOID_LOSS, logits, labels);
}

ls_tensor *ls_graph_stop_gradient(ls_graph *graph, ls_tensor *x)
{
    ls_tensor *copy = ls_graph_unary(graph, LS_OP_BROADCAST, x);
    if (copy) copy->stops_gradient = true;
    return copy;
}
