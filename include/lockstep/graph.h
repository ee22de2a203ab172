/* A graph of tensors: what to compute, with no say in where it runs.
 *
 * Every tensor is a matrix of floats, or of ids. It has a row for each row of the batch ("rows"
 * below), or a fixed count of rows. The graph owns its tensors.
 *
 * The graph keeps its first mistake. After it, every call returns NULL and accepts NULL, so a model
 * needs no checks: whichever call takes the graph reports the mistake. */
#ifndef LOCKSTEP_GRAPH_H
#define LOCKSTEP_GRAPH_H

#include <stddef.h>

#include "lockstep/status.h"

typedef struct ls_graph ls_graph;
typedef struct ls_tensor ls_tensor;

LS_API ls_status ls_graph_check(const ls_graph *graph, ls_error *err);

/* 0 for NULL. */
LS_API size_t ls_tensor_columns(const ls_tensor *tensor);

/* Scopes nest, and prefix the names of variables: "tower/hidden_0/kernel". The name is a printf
 * format, so pass text from elsewhere through "%s". */
LS_API void ls_graph_enter(ls_graph *graph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
LS_API void ls_graph_leave(ls_graph *graph);

/* Inputs, for a function of a custom loop, in the order in which it takes its arrays. A row of ids
 * is a list, padded with -1. A model_fn gets its inputs from its network instead. */
LS_API ls_tensor *ls_graph_input(ls_graph *graph, size_t columns);
LS_API ls_tensor *ls_graph_ids(ls_graph *graph, size_t longest_list);

/* One number. */
LS_API ls_tensor *ls_graph_constant(ls_graph *graph, float value);

typedef enum ls_variable_kind {
    LS_VARIABLE_MATRIX = 0,
    LS_VARIABLE_VECTOR = 1,    /* one row, stored with rank 1 */
    LS_VARIABLE_STATISTIC = 2, /* a vector that is never trained */
    LS_VARIABLE_TABLE = 3      /* read only by lookups, and updated row by row */
} ls_variable_kind;

typedef enum ls_initializer {
    LS_INITIAL_FILLED = 0,          /* every value is `scale` */
    LS_INITIAL_UNIFORM = 1,         /* within ±scale */
    LS_INITIAL_TRUNCATED_NORMAL = 2 /* deviation `scale`, drawn again beyond twice that */
} ls_initializer;

/* Its initial values follow from its full name and the seed, not from what was built before. */
LS_API ls_tensor *ls_graph_variable(ls_graph *graph, const char *name, ls_variable_kind kind,
                                    size_t rows, size_t columns, ls_initializer initializer,
                                    float scale);

/* Element by element. An operand with one row or one column is repeated to fit the other. */
LS_API ls_tensor *ls_graph_add(ls_graph *graph, ls_tensor *a, ls_tensor *b);
LS_API ls_tensor *ls_graph_subtract(ls_graph *graph, ls_tensor *a, ls_tensor *b);
LS_API ls_tensor *ls_graph_multiply(ls_graph *graph, ls_tensor *a, ls_tensor *b);
LS_API ls_tensor *ls_graph_divide(ls_graph *graph, ls_tensor *a, ls_tensor *b);
LS_API ls_tensor *ls_graph_negate(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_sqrt(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_exp(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_log(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_relu(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_gelu(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_tanh(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_sigmoid(ls_graph *graph, ls_tensor *x);

/* The same values, through which no gradient flows back. A variable behind it is frozen. */
LS_API ls_tensor *ls_graph_stop_gradient(ls_graph *graph, ls_tensor *x);

/* Rows of k columns times a fixed k × n matrix. */
LS_API ls_tensor *ls_graph_matmul(ls_graph *graph, ls_tensor *x, ls_tensor *matrix);

/* Join and cut rows by columns. */
LS_API ls_tensor *ls_graph_concat(ls_graph *graph, ls_tensor *const *parts, size_t count);
LS_API ls_tensor *ls_graph_slice(ls_graph *graph, ls_tensor *x, size_t first, size_t columns);

/* One column that holds each row's sum, and one row that holds each column's. Sums and means over
 * rows cover the global batch, on any count of replicas. */
LS_API ls_tensor *ls_graph_sum_columns(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_sum_rows(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_batch_mean(ls_graph *graph, ls_tensor *x);

/* How the rows of a list become one: their weighted sum, over 1, Σw or √Σw². */
typedef enum ls_combiner {
    LS_COMBINE_SUM = 0,
    LS_COMBINE_MEAN = 1,
    LS_COMBINE_SQRTN = 2
} ls_combiner;

/* Combines the table's rows that each list names, with a weight for each id, or NULL for ones. An
 * id out of range counts as absent, and unless they are summed, so do ids that weigh 0 or less.
 * Each row is first scaled down to the length `max_norm`, if that is not 0. An empty list gives
 * zeros. The weights, here and below, get no gradient: if they depend on a variable, pass them
 * through ls_graph_stop_gradient. */
LS_API ls_tensor *ls_graph_combine(ls_graph *graph, ls_tensor *table, ls_tensor *ids,
                                   ls_tensor *weights, ls_combiner combiner, float max_norm);

/* The sum of the weights of each id below `size`. With NULL for the weights, its count. */
LS_API ls_tensor *ls_graph_indicator(ls_graph *graph, ls_tensor *ids, ls_tensor *weights,
                                     size_t size);

LS_API ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits);

/* Cross-entropy: for each row, given its class id (NaN for a class that does not exist), and for
 * each element, given a label from 0 to 1. */
LS_API ls_tensor *ls_graph_softmax_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *classes);
LS_API ls_tensor *ls_graph_sigmoid_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *labels);

/* In a graph for training, zeroes each value with probability `rate`, rounded to a multiple of
 * 2^-16, and divides the others by 1 - rate. In any other graph it is `x` itself. */
LS_API ls_tensor *ls_graph_dropout(ls_graph *graph, ls_tensor *x, float rate);

/* The layers below make their variables in the current scope, under TensorFlow's names and with its
 * initial distributions, so give each a scope of its own. */

/* x × kernel + bias. */
LS_API ls_tensor *ls_graph_dense(ls_graph *graph, ls_tensor *x, size_t units);

LS_API ls_tensor *ls_graph_embedding(ls_graph *graph, ls_tensor *ids, size_t size, size_t dimension,
                                     ls_combiner combiner);

/* Training uses the batch's statistics, and any other graph their moving averages. Those move by
 * `rate` at each step; 0 chooses a falling rate that forgets their initial values at once. */
LS_API ls_tensor *ls_graph_batch_norm(ls_graph *graph, ls_tensor *x, float rate);

#endif
