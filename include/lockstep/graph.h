/* A graph of tensors: what to compute, with no say in where it runs.
 *
 * Every tensor is a matrix of floats, or of ids. It has a row for each row of the batch ("rows"
 * below), or a fixed count of rows. A row of the batch may also have a shape of two or three axes,
 * such as [words, width] or [height, width, channels]. Its last axis is then the tensor's columns,
 * and the others are its *positions*. An op that speaks of columns works at each position alone.
 * The graph owns its tensors.
 *
 * The graph keeps its first mistake. After it, every call returns NULL and accepts NULL, so a model
 * needs no checks: whichever call takes the graph reports the mistake. */
#ifndef LOCKSTEP_GRAPH_H
#define LOCKSTEP_GRAPH_H

#include <stdbool.h>
#include <stddef.h>

#include "lockstep/status.h"

typedef struct ls_graph ls_graph;
typedef struct ls_tensor ls_tensor;

LS_API ls_status ls_graph_check(const ls_graph *graph, ls_error *err);

/* 0 for NULL. */
LS_API size_t ls_tensor_columns(const ls_tensor *tensor);

/* Its fixed count of rows, or 0 if it has the batch's or is NULL. */
LS_API size_t ls_tensor_rows(const ls_tensor *tensor);

/* The count of a row's axes, and the size of one. Both are 0 where there is no such thing. */
enum { LS_MOST_AXES = 3 };
LS_API size_t ls_tensor_rank(const ls_tensor *tensor);
LS_API size_t ls_tensor_size(const ls_tensor *tensor, size_t axis);

/* Scopes nest, and prefix the names of variables: "tower/hidden_0/kernel". The name is a printf
 * format, so pass text from elsewhere through "%s". */
LS_API void ls_graph_enter(ls_graph *graph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
LS_API void ls_graph_leave(ls_graph *graph);

/* Enters a scope in which a variable that exists is used again, so that a layer can be applied to
 * several inputs. A batch norm's averages follow its first use. */
LS_API void ls_graph_enter_shared(ls_graph *graph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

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

/* Element by element. An operand with one row, or an axis of size 1, is repeated to fit the other.
 * As in NumPy, the shapes of two rows line up at their last axes. */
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

/* 1 where the comparison holds, and 0 elsewhere. */
LS_API ls_tensor *ls_graph_greater(ls_graph *graph, ls_tensor *a, ls_tensor *b);
LS_API ls_tensor *ls_graph_equal(ls_graph *graph, ls_tensor *a, ls_tensor *b);

/* `a` where the condition is not 0, and `b` where it is. What is not chosen may be NaN. */
LS_API ls_tensor *ls_graph_select(ls_graph *graph, ls_tensor *condition, ls_tensor *a,
                                  ls_tensor *b);

/* The same values, through which no gradient flows back. A variable behind it is frozen. */
LS_API ls_tensor *ls_graph_stop_gradient(ls_graph *graph, ls_tensor *x);

/* Rows of k columns times a fixed k × n matrix. */
LS_API ls_tensor *ls_graph_matmul(ls_graph *graph, ls_tensor *x, ls_tensor *matrix);

/* Join and cut rows by columns. */
LS_API ls_tensor *ls_graph_concat(ls_graph *graph, ls_tensor *const *parts, size_t count);
LS_API ls_tensor *ls_graph_slice(ls_graph *graph, ls_tensor *x, size_t first, size_t columns);

/* One column that holds each row's sum, and one row that holds each column's. Sums and means over
 * rows cover all positions and the global batch, on any count of replicas. */
LS_API ls_tensor *ls_graph_sum_columns(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_sum_rows(ls_graph *graph, ls_tensor *x);
LS_API ls_tensor *ls_graph_batch_mean(ls_graph *graph, ls_tensor *x);

/* Gives each row's values, in their order, a shape of `rank` axes. A tensor of one fixed row is
 * first repeated for every row of the batch. */
LS_API ls_tensor *ls_graph_reshape(ls_graph *graph, ls_tensor *x, const size_t *shape, size_t rank);
LS_API ls_tensor *ls_graph_flatten(ls_graph *graph, ls_tensor *x);

/* Axes are those of a row, and count from 0. */
LS_API ls_tensor *ls_graph_transpose(ls_graph *graph, ls_tensor *x, size_t axis, size_t other_axis);
LS_API ls_tensor *ls_graph_concat_along(ls_graph *graph, ls_tensor *const *parts, size_t count,
                                        size_t axis);
LS_API ls_tensor *ls_graph_slice_along(ls_graph *graph, ls_tensor *x, size_t axis, size_t first,
                                       size_t count);

/* A matrix product within each row: [m, k] by [k, n], or [h, m, k] by [h, k, n]. */
LS_API ls_tensor *ls_graph_product(ls_graph *graph, ls_tensor *a, ls_tensor *b);

/* The n (n - 1) / 2 values of [n, n] that lie below its diagonal, line by line. */
LS_API ls_tensor *ls_graph_lower_triangle(ls_graph *graph, ls_tensor *x);

/* These see across the global batch, as in-batch negatives do, so they are for training alone.
 * Column j stands for row j of the batch, which has at most `batch_size` rows. The columns beyond
 * a short batch hold 0. In order: each row of `a` times every row of `b`; one row with every row's
 * value of a single column; and 1 in each row's own column. */
LS_API ls_tensor *ls_graph_batch_products(ls_graph *graph, ls_tensor *a, ls_tensor *b,
                                          size_t batch_size);
LS_API ls_tensor *ls_graph_batch_values(ls_graph *graph, ls_tensor *column, size_t batch_size);
LS_API ls_tensor *ls_graph_batch_identity(ls_graph *graph, size_t batch_size);

typedef enum ls_pooling { LS_POOL_MAX = 0, LS_POOL_MEAN = 1, LS_POOL_SUM = 2 } ls_pooling;

/* As in TensorFlow: windows lie inside the input, or it is padded so that there is one for every
 * `stride` positions. Padding holds zeros for a convolution, and pooling does not count it. */
typedef enum ls_padding { LS_PADDING_VALID = 0, LS_PADDING_SAME = 1 } ls_padding;

/* Of [length, channels], and of [height, width, channels]. */
LS_API ls_tensor *ls_graph_pool_1d(ls_graph *graph, ls_tensor *x, ls_pooling pooling, size_t size,
                                   size_t stride, ls_padding padding);
LS_API ls_tensor *ls_graph_pool_2d(ls_graph *graph, ls_tensor *x, ls_pooling pooling, size_t height,
                                   size_t width, size_t stride, ls_padding padding);

/* Pools all the positions into one vector. A mask, here and below, has a column for each position,
 * which is 0 to leave it out; NULL leaves out none. With none left, the result is zeros. */
LS_API ls_tensor *ls_graph_pool(ls_graph *graph, ls_tensor *x, ls_pooling pooling, ls_tensor *mask);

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

/* The table's row for each place of a list, as [length, the table's columns], and its mask. A
 * longer list keeps its last `length` places. Absent ids, and the places after a shorter list, give
 * zeros in both. */
LS_API ls_tensor *ls_graph_sequence(ls_graph *graph, ls_tensor *table, ls_tensor *ids,
                                    size_t length);
LS_API ls_tensor *ls_graph_sequence_mask(ls_graph *graph, ls_tensor *table, ls_tensor *ids,
                                         size_t length);

/* The ids at those places as numbers, to compare them, or -1 for any that is not below `size`.
 * Those above 2^24 are rounded. */
LS_API ls_tensor *ls_graph_id_values(ls_graph *graph, ls_tensor *ids, size_t size, size_t length);

LS_API ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits);

/* Leaves out the columns whose mask is 0, and if it is causal those beyond a position's own number
 * along the axis before. They get 0. The mask is NULL, or is repeated to fit the logits. */
LS_API ls_tensor *ls_graph_masked_softmax(ls_graph *graph, ls_tensor *logits, ls_tensor *mask,
                                          bool causal);

/* One column, with the logarithm of the sum of e^x over the columns. It does not overflow. */
LS_API ls_tensor *ls_graph_log_sum_exp(ls_graph *graph, ls_tensor *x);

/* Scaled dot-product attention of queries [m, k] over keys [n, k] and values [n, v], which gives
 * [m, v]. Each head takes an equal share of the columns. A lone query may be a vector. */
LS_API ls_tensor *ls_graph_attend(ls_graph *graph, ls_tensor *queries, ls_tensor *keys,
                                  ls_tensor *values, ls_tensor *mask, size_t heads, bool causal);

/* Cross-entropy: for each row, given its class id (NaN for a class that does not exist), and for
 * each element, given a label from 0 to 1. */
LS_API ls_tensor *ls_graph_softmax_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *classes);
LS_API ls_tensor *ls_graph_sigmoid_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *labels);

/* In a graph for training, zeroes each value with probability `rate`, rounded to a multiple of
 * 2^-16, and divides the others by 1 - rate. In any other graph it is `x` itself. */
LS_API ls_tensor *ls_graph_dropout(ls_graph *graph, ls_tensor *x, float rate);

/* The layers below make their variables in the current scope, under TensorFlow's names and with its
 * initial distributions, so give each a scope of its own. */

/* x × kernel + bias, with the same weights at every position. */
LS_API ls_tensor *ls_graph_dense(ls_graph *graph, ls_tensor *x, size_t units);

LS_API ls_tensor *ls_graph_embedding(ls_graph *graph, ls_tensor *ids, size_t size, size_t dimension,
                                     ls_combiner combiner);

/* The kernel is a matrix with a row for each place in the window and each channel, the channel
 * changing fastest, as in Keras. A bias follows. */
LS_API ls_tensor *ls_graph_conv_1d(ls_graph *graph, ls_tensor *x, size_t filters, size_t size,
                                   size_t stride, ls_padding padding);
LS_API ls_tensor *ls_graph_conv_2d(ls_graph *graph, ls_tensor *x, size_t filters, size_t height,
                                   size_t width, size_t stride, ls_padding padding);

/* Multi-head attention of `x` over `context`, which may be `x`. It has the dense layers "query",
 * "key", "value" and "output", each as wide as `x`. */
LS_API ls_tensor *ls_graph_attention(ls_graph *graph, ls_tensor *x, ls_tensor *context,
                                     ls_tensor *mask, size_t heads, bool causal);

/* Adds a learned vector to each position. */
LS_API ls_tensor *ls_graph_position_embedding(ls_graph *graph, ls_tensor *x);

/* Over the columns, with an epsilon of 1e-5. */
LS_API ls_tensor *ls_graph_layer_norm(ls_graph *graph, ls_tensor *x);

/* Training uses the batch's statistics, and any other graph their moving averages. Those move by
 * `rate` at each step; 0 chooses a falling rate that forgets their initial values at once. */
LS_API ls_tensor *ls_graph_batch_norm(ls_graph *graph, ls_tensor *x, float rate);

#endif
