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

#define LS_SHAPE_OF(x) \
    .rows = (x)->rows, .height = (x)->height, .width = (x)->width, .columns = (x)->columns

/* For builders that read an operand before they add an op. Each keeps the mistake, under the name
 * `op`, unless the tensor is of this graph and of that kind. */
bool ls_graph_accepts_numbers(ls_graph *graph, const char *op, const ls_tensor *tensor);
bool ls_graph_accepts_rows(ls_graph *graph, const char *op, const ls_tensor *tensor);
bool ls_graph_accepts_variable(ls_graph *graph, const char *op, const ls_tensor *tensor);

/* Keeps the mistake that two shapes do not fit. */
ls_tensor *ls_graph_mismatch(ls_graph *graph, const char *op, const ls_tensor *a,
                             const ls_tensor *b);

/* Any element-wise op. LS_OP_BROADCAST of one tensor is a copy. */
ls_tensor *ls_graph_unary(ls_graph *graph, ls_op op, ls_tensor *x);
ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns);
ls_tensor *ls_graph_broadcast_like(ls_graph *graph, ls_tensor *x, const ls_tensor *like);
ls_tensor *ls_graph_keep(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_clear(ls_graph *graph, ls_tensor *a, ls_tensor *b);

/* `height`, and then `width`, may be 0 for no such axis. */
ls_tensor *ls_graph_reshape_to(ls_graph *graph, ls_tensor *x, size_t height, size_t width,
                               size_t columns);

/* Transposes the last two axes. */
ls_tensor *ls_graph_transpose_last(ls_graph *graph, ls_tensor *x);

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

/* These two have TensorFlow's initial distributions. The first makes "kernel" and "bias", for
 * windows of `area` positions. */
typedef struct ls_layer_weights {
    ls_tensor *kernel, *bias;
} ls_layer_weights;
ls_layer_weights ls_graph_layer_weights(ls_graph *graph, size_t area, size_t inputs, size_t units);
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
