/* The ops that the library builds with, beyond those of lockstep/graph.h. */
#ifndef LS_GRAPH_OPS_H
#define LS_GRAPH_OPS_H

#include "graph/graph.h"

/* Checks the operands and gives the tensor its shape, by the op's row of the table. An op that
 * would change nothing gives its operand. */
ls_tensor *ls_graph_add_op(ls_graph *graph, ls_tensor tensor);

/* The same, from the tensor's fields, among which LS_OPERANDS gives the operands. */
#define LS_ADD_OP(graph, ...) ls_graph_add_op(graph, (ls_tensor){__VA_ARGS__})
#define LS_OPERANDS(...)                      \
    .operands = (ls_tensor *[]){__VA_ARGS__}, \
    .operand_count = sizeof(ls_tensor *[]){__VA_ARGS__} / sizeof(ls_tensor *)

/* Any element-wise op. LS_OP_BROADCAST of one tensor is a copy. */
ls_tensor *ls_graph_unary(ls_graph *graph, ls_op op, ls_tensor *x);
ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns);

/* What `a`, the gradient of y = f(x), gives to x. `b` is y, but for GELU it is x. */
ls_tensor *ls_graph_relu_grad(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_gelu_grad(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_tanh_grad(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_sigmoid_grad(ls_graph *graph, ls_tensor *a, ls_tensor *b);

/* The sum of the table's rows that each list names. */
ls_tensor *ls_graph_lookup(ls_graph *graph, ls_tensor *table, ls_tensor *ids);

static inline ls_tensor *ls_graph_mean_of(ls_graph *graph, ls_tensor *sum, size_t count)
{
    return count == 1 ? sum : ls_graph_divide(graph, sum, ls_graph_constant(graph, (float)count));
}

/* With TensorFlow's initial distribution. */
ls_tensor *ls_graph_embedding_table(ls_graph *graph, const char *name, size_t size,
                                    size_t dimension, float scale);

/* Gives a variable a new value at the end of each step. A variable has one writer. */
ls_tensor *ls_graph_assign(ls_graph *graph, ls_tensor *variable, ls_tensor *value);

/* Adds a write of either kind; for ls_graph_assign and the optimizers. */
ls_tensor *ls_graph_write(ls_graph *graph, ls_op op, ls_tensor *variable, ls_tensor *source,
                          ls_tensor *squared_norm);

/* The gradient of `loss`, a single number, for each variable in the graph's order. It is NULL for
 * a statistic and for a variable that the loss does not use. The graph owns the array. */
ls_tensor **ls_graph_gradients(ls_graph *graph, ls_tensor *loss);

#endif
