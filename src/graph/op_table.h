/* The table of ops, with a section for each class. No switch over ops has a default, so once an op
 * has its row, the compiler lists every place that lacks it.
 *
 * A gradient is an expression for graph/gradients.c, in which `y` is the op's result, `dy` the
 * gradient of that, and `a` and `b` the operands. The order in which tensors are made fixes the
 * order in which gradients add up, and C leaves the order of a call's arguments open. So no call
 * may have two arguments that both build. */
#ifndef LS_GRAPH_OP_TABLE_H
#define LS_GRAPH_OP_TABLE_H

#include <stdbool.h>

// clang-format off

/* Element-wise ops. Their formulas are in backend/elementwise.h. A row also defines the op's
 * builder, which lockstep/graph.h or graph/ops.h declares.
 *
 * X(op, name, builder, gradient) */
#define LS_UNARY_OPS(X)                                                                            \
    X(LS_OP_NEGATE, "negate", ls_graph_negate, ls_graph_negate(graph, dy))                         \
    X(LS_OP_SQRT, "sqrt", ls_graph_sqrt, ls_graph_divide(graph, dy, ls_graph_add(graph, y, y)))    \
    X(LS_OP_EXP, "exp", ls_graph_exp, ls_graph_multiply(graph, dy, y))                             \
    X(LS_OP_LOG, "log", ls_graph_log, ls_graph_divide(graph, dy, a))                               \
    X(LS_OP_RELU, "relu", ls_graph_relu, ls_graph_relu_grad(graph, dy, y))                         \
    X(LS_OP_GELU, "gelu", ls_graph_gelu, ls_graph_gelu_grad(graph, dy, a))                         \
    X(LS_OP_TANH, "tanh", ls_graph_tanh, ls_graph_tanh_grad(graph, dy, y))                         \
    X(LS_OP_SIGMOID, "sigmoid", ls_graph_sigmoid, ls_graph_sigmoid_grad(graph, dy, y))

/* An operand with one row or one column is repeated to fit, and its gradient is summed to match. A
 * row may `unstretch` sooner, to save work.
 *
 * X(op, name, builder, gradient of a, gradient of b) */
#define LS_BINARY_OPS(X)                                                                           \
    X(LS_OP_ADD, "add", ls_graph_add, dy, dy)                                                      \
    X(LS_OP_SUBTRACT, "subtract", ls_graph_subtract,                                               \
      dy, ls_graph_negate(graph, unstretch(graph, dy, b)))                                         \
    X(LS_OP_MULTIPLY, "multiply", ls_graph_multiply,                                               \
      ls_graph_multiply(graph, dy, b), ls_graph_multiply(graph, dy, a))                            \
    X(LS_OP_DIVIDE, "divide", ls_graph_divide,                                                     \
      ls_graph_divide(graph, dy, b), divisor_gradient(graph, y, dy))                               \
    X(LS_OP_SIGMOID_LOSS, "sigmoid loss", ls_graph_sigmoid_loss,                                   \
      ls_graph_multiply(graph, dy, ls_graph_subtract(graph, ls_graph_sigmoid(graph, a), b)),       \
      ls_graph_multiply(graph, dy, ls_graph_negate(graph, a)))                                     \
    X(LS_OP_GREATER, "greater", ls_graph_greater, NO_GRADIENT, NO_GRADIENT)                        \
    X(LS_OP_EQUAL, "equal", ls_graph_equal, NO_GRADIENT, NO_GRADIENT)                              \
    /* `a` where `b` is not 0, and `a` where it is. The rest is +0. */                             \
    X(LS_OP_KEEP, "keep", ls_graph_keep, ls_graph_keep(graph, dy, b), NO_GRADIENT)                 \
    X(LS_OP_CLEAR, "clear", ls_graph_clear, ls_graph_clear(graph, dy, b), NO_GRADIENT)             \
    X(LS_OP_RELU_GRAD, "relu gradient", ls_graph_relu_grad, NO_GRADIENT, NO_GRADIENT)              \
    X(LS_OP_GELU_GRAD, "gelu gradient", ls_graph_gelu_grad, NO_GRADIENT, NO_GRADIENT)              \
    X(LS_OP_TANH_GRAD, "tanh gradient", ls_graph_tanh_grad, NO_GRADIENT, NO_GRADIENT)              \
    X(LS_OP_SIGMOID_GRAD, "sigmoid gradient", ls_graph_sigmoid_grad, NO_GRADIENT, NO_GRADIENT)

/* All other rows are
 *
 * X(op, name, gradient of operand `which`, shape rule, fewest operands, most, their kinds...)
 *
 * The rules and the kinds are in graph/shape_rules.c. Where MANY are allowed, the kinds repeat. */
#define LS_BROADCAST_OPS(X)                                                                        \
    X(LS_OP_BROADCAST, "broadcast", unstretch(graph, dy, a), broadcast_shape, 1, 1, NUMBERS)

#define LS_SOURCE_OPS(X)                                                                           \
    /* From feed `index`. A negative id is absent. */                                              \
    X(LS_OP_INPUT, "input", NO_GRADIENT, feed_shape, 0, 0, ANYTHING)                               \
    X(LS_OP_IDS, "ids", NO_GRADIENT, feed_shape, 0, 0, ANYTHING)                                   \
    X(LS_OP_VARIABLE, "variable", NO_GRADIENT, ls_graph_add_tensor, 0, 0, ANYTHING)                \
    X(LS_OP_CONSTANT, "constant", NO_GRADIENT, scalar_shape, 0, 0, ANYTHING)                       \
    X(LS_OP_ROW_COUNT, "row count", NO_GRADIENT, scalar_shape, 0, 0, ANYTHING)                     \
    /* Each row's place in a global batch of at most `index`, and one row of 0, 1, 2... */         \
    X(LS_OP_ROW_NUMBER, "row number", NO_GRADIENT, number_shape, 0, 0, ANYTHING)                   \
    X(LS_OP_COLUMN_NUMBER, "column number", NO_GRADIENT, number_shape, 0, 0, ANYTHING)             \
    /* The weight of this step in a moving average, at least `value`. */                           \
    X(LS_OP_AVERAGE_RATE, "average rate", NO_GRADIENT, scalar_shape, 0, 0, ANYTHING)

/* Each row of the result comes from the same row of the batch. */
#define LS_ROW_OPS(X)                                                                              \
    /* x W, and x times the transpose of W. */                                                     \
    X(LS_OP_MATMUL, "matmul", matmul_gradient(graph, y, which, dy),                                \
      matmul_shape, 2, 2, ROWS, FIXED)                                                             \
    X(LS_OP_MATMUL_BACK, "matmul gradient", NO_GRADIENT, matmul_shape, 2, 2, ROWS, FIXED)          \
    X(LS_OP_CONCAT, "concat", ls_graph_slice(graph, dy, first, y->operands[which]->columns),       \
      concat_shape, 1, MANY, ROWS)                                                                 \
    /* From column `index`. */                                                                     \
    X(LS_OP_SLICE, "slice", slice_gradient(graph, y, dy), slice_shape, 1, 1, ROWS)                 \
    /* At rate `value`, with the mask of stream `index`. */                                        \
    X(LS_OP_DROPOUT, "dropout", dropout_gradient(graph, y, dy), dropout_shape, 1, 1, ROWS)         \
    /* The sum of the rows named. */                                                               \
    X(LS_OP_LOOKUP, "lookup", table_gradient(graph, y, dy), lookup_shape, 2, 2, TABLE, IDS)        \
    /* That with weights, by combiner `index`, and with rows cut to length `value`. */             \
    X(LS_OP_COMBINE, "combine",                                                                    \
      which == 0 ? combine_gradient(graph, y, dy) : refuse_weights(graph, y),                      \
      combine_shape, 3, 3, TABLE, IDS, FLAT)                                                       \
    /* From those operands and its gradient, a term for each place of the list. */                 \
    X(LS_OP_COMBINE_GRAD, "combine gradient", NO_GRADIENT,                                         \
      combine_shape, 4, 4, TABLE, IDS, FLAT, FLAT)                                                 \
    /* How many ids are below `index`, but at least 1. */                                          \
    X(LS_OP_LIST_SIZE, "list size", NO_GRADIENT, column_shape, 1, 1, IDS)                          \
    /* How often each id occurs, or what it weighs. */                                             \
    X(LS_OP_INDICATOR, "indicator", refuse_weights(graph, y), indicator_shape, 1, 2, IDS, FLAT)    \
    /* The row for each of the list's ls_sequence_places, and from its gradient a term for each. */\
    X(LS_OP_SEQUENCE, "sequence", sequence_gradient(graph, y, dy),                                 \
      sequence_shape, 2, 2, TABLE, IDS)                                                            \
    X(LS_OP_SEQUENCE_GRAD, "sequence gradient", NO_GRADIENT,                                       \
      sequence_shape, 3, 3, TABLE, IDS, ROWS)                                                      \
    /* The ids at those places, for a table of `index` rows; -1 for an absent one. */              \
    X(LS_OP_ID_VALUES, "id values", NO_GRADIENT, id_values_shape, 1, 1, IDS)                       \
    /* Causal if `index` is 1. A mask has its shape, or one vector for all a row's positions. */   \
    X(LS_OP_SOFTMAX, "softmax", fused_gradient(graph, LS_OP_SOFTMAX_GRAD, y, dy, y),               \
      softmax_shape, 1, 2, ROWS, ROWS)                                                             \
    X(LS_OP_SOFTMAX_GRAD, "softmax gradient", NO_GRADIENT, twin_shape, 2, 2, ROWS, ROWS)           \
    /* To a mean of 0 and a variance of 1, with `value` added to the variance. */                  \
    X(LS_OP_NORMALIZE, "normalize", fused_gradient(graph, LS_OP_NORMALIZE_GRAD, y, dy, a),         \
      same_shape, 1, 1, ROWS)                                                                      \
    X(LS_OP_NORMALIZE_GRAD, "normalize gradient", NO_GRADIENT, twin_shape, 2, 2, ROWS, ROWS)       \
    X(LS_OP_SOFTMAX_LOSS, "softmax loss", softmax_loss_gradient(graph, y, dy),                     \
      softmax_loss_shape, 2, 2, FLAT, IDS)                                                         \
    X(LS_OP_LOG_SUM_EXP, "log sum exp", ls_graph_multiply(graph, dy, ls_graph_softmax(graph, a)),  \
      column_shape, 1, 1, ROWS)                                                                    \
    X(LS_OP_SUM_COLUMNS, "sum columns", ls_graph_broadcast_like(graph, dy, a),                     \
      sum_columns_shape, 1, 1, NUMBERS)

/* Those that also move values among a row's positions. Each "back" is the transpose of the op
 * before it, and comes with the shape of that op's input. */
#define LS_POSITION_OPS(X)                                                                         \
    X(LS_OP_RESHAPE, "reshape", like(graph, LS_OP_RESHAPE, y, dy), reshape_shape, 1, 1, ROWS)      \
    /* Of the last two axes if `index` is 1, and of the first two of three if it is 0. */          \
    X(LS_OP_TRANSPOSE, "transpose", like(graph, LS_OP_TRANSPOSE, y, dy),                           \
      transpose_shape, 1, 1, ROWS)                                                                 \
    X(LS_OP_PRODUCT, "product", product_gradient(graph, y, which, dy),                             \
      product_shape, 2, 2, ROWS, ROWS)                                                             \
    X(LS_OP_TRIANGLE, "lower triangle", like(graph, LS_OP_TRIANGLE_BACK, y, dy),                   \
      triangle_shape, 1, 1, ROWS)                                                                  \
    X(LS_OP_TRIANGLE_BACK, "lower triangle gradient", NO_GRADIENT, triangle_shape, 1, 1, FLAT)     \
    /* The rest have a `window`, and come with their positions. */                                 \
    X(LS_OP_CONVOLVE, "convolution", convolution_gradient(graph, y, which, dy),                    \
      window_shape, 2, 2, ROWS, FIXED)                                                             \
    X(LS_OP_CONVOLVE_BACK, "convolution gradient", NO_GRADIENT, window_shape, 2, 2, ROWS, FIXED)   \
    X(LS_OP_SUM_POOL, "sum pool", like(graph, LS_OP_SUM_POOL_BACK, y, dy),                         \
      window_shape, 1, 1, ROWS)                                                                    \
    /* This one also repeats an axis of size 1. */                                                 \
    X(LS_OP_SUM_POOL_BACK, "repeat", like(graph, LS_OP_SUM_POOL, y, dy), window_shape, 1, 1, ROWS) \
    X(LS_OP_MAX_POOL, "max pool", max_pool_gradient(graph, y, dy), window_shape, 1, 1, ROWS)       \
    /* From the gradient, the result and the input. A window's first largest value takes all. */   \
    X(LS_OP_MAX_POOL_BACK, "max pool gradient", NO_GRADIENT, window_shape, 3, 3, ROWS, ROWS, ROWS)

/* Sums over rows and their positions, by the grain tree. */
#define LS_SUM_OPS(X)                                                                              \
    X(LS_OP_SUM_ROWS, "sum rows", ls_graph_broadcast_like(graph, dy, a),                           \
      sum_rows_shape, 1, 1, NUMBERS)                                                               \
    /* The transpose of x, times y; and that with each window of x in place of its positions. */   \
    X(LS_OP_OUTER_SUM, "outer sum", outer_sum_gradient(graph, y, which, dy),                       \
      outer_sum_shape, 2, 2, ROWS, ROWS)                                                           \
    X(LS_OP_CONVOLVE_SUM, "kernel gradient", NO_GRADIENT, convolve_sum_shape, 2, 2, ROWS, ROWS)    \
    /* The gradient of a table, from that of each lookup. */                                       \
    X(LS_OP_SCATTER_SUM, "scatter sum", NO_GRADIENT, scatter_shape, 2, MANY, IDS, FLAT)            \
    /* The sum of its squares; but this one is an exact sum of its rows'. */                       \
    X(LS_OP_TABLE_SQUARES, "norm", NO_GRADIENT, scalar_shape, 1, 1, TABLE_GRADIENT)

/* Writes to `variable`. */
#define LS_WRITE_OPS(X)                                                                            \
    X(LS_OP_ASSIGN, "assign", NO_GRADIENT, write_shape, 1, 1, FIXED)                               \
    /* A gradient by `optimizer`, with the squared norm of all if they are clipped. */             \
    X(LS_OP_APPLY, "apply", NO_GRADIENT, write_shape, 1, 2, ANYTHING, FIXED)

// clang-format on

#define LS_ELEMENTWISE_OPS(X) LS_BROADCAST_OPS(X) LS_UNARY_OPS(X) LS_BINARY_OPS(X)
#define LS_NON_ELEMENTWISE_OPS(X) \
    LS_SOURCE_OPS(X) LS_ROW_OPS(X) LS_POSITION_OPS(X) LS_SUM_OPS(X) LS_WRITE_OPS(X)
#define LS_OPS(X) LS_ELEMENTWISE_OPS(X) LS_NON_ELEMENTWISE_OPS(X)

/* The order means nothing, and no file stores the numbers. */
#define LS_OP_LIST_ITEM(op, ...) op,
typedef enum ls_op { LS_OPS(LS_OP_LIST_ITEM) } ls_op;
enum { LS_OP_COUNT = sizeof(char[]){LS_OPS(LS_OP_LIST_ITEM)} };

/* The labels of a whole class, for a switch. */
#define LS_OP_CASE(op, ...) case op:
#define LS_CASES(ops) ops(LS_OP_CASE)

#define LS_OP_EQUALS(row, ...) op == (row) ||

static inline bool ls_op_is_elementwise(ls_op op)
{
    return LS_ELEMENTWISE_OPS(LS_OP_EQUALS) false;
}

static inline bool ls_op_writes(ls_op op)
{
    return LS_WRITE_OPS(LS_OP_EQUALS) false;
}

const char *ls_op_name(ls_op op);

#endif
