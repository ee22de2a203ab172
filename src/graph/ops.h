/* The ops that a model is built from, each with its shape checks. "Rows" in a comment means a
 * tensor whose rows are the batch's. */
#ifndef LS_GRAPH_OPS_H
#define LS_GRAPH_OPS_H

#include "graph/graph.h"

/* Each takes the next feed of the batch. A row of ids is a list, padded with -1. */
ls_tensor *ls_graph_input(ls_graph *graph, size_t columns);
ls_tensor *ls_graph_ids(ls_graph *graph, size_t longest_list);

/* One number each. */
ls_tensor *ls_graph_constant(ls_graph *graph, float value);
ls_tensor *ls_graph_row_count(ls_graph *graph);
ls_tensor *ls_graph_average_rate(ls_graph *graph, float least);

/* Any element-wise op, from LS_OP_NEGATE on. */
ls_tensor *ls_graph_unary(ls_graph *graph, ls_op op, ls_tensor *x);
ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b);

ls_tensor *ls_graph_add(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_subtract(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_multiply(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_divide(ls_graph *graph, ls_tensor *a, ls_tensor *b);
ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns);

/* Rows of k columns times a fixed k × n matrix. */
ls_tensor *ls_graph_matmul(ls_graph *graph, ls_tensor *x, ls_tensor *matrix);

/* Join and cut rows by columns. */
ls_tensor *ls_graph_concat(ls_graph *graph, ls_tensor *const *parts, size_t count);
ls_tensor *ls_graph_slice(ls_graph *graph, ls_tensor *x, size_t first, size_t columns);

/* Zeroes each value with probability `rate`, rounded to a multiple of 2^-16, and divides the others
 * by 1 - rate. */
ls_tensor *ls_graph_dropout(ls_graph *graph, ls_tensor *x, float rate);

/* Ids outside the table, or beyond `size`, count as absent. */
ls_tensor *ls_graph_lookup(ls_graph *graph, ls_tensor *table, ls_tensor *ids);
ls_tensor *ls_graph_list_size(ls_graph *graph, ls_tensor *ids);
ls_tensor *ls_graph_indicator(ls_graph *graph, ls_tensor *ids, size_t size);

ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits);

/* -ln softmax(logits)[class] for each row, or NaN for a class that does not exist. */
ls_tensor *ls_graph_softmax_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *classes);

/* One column that holds each row's sum, and one row that holds each column's. */
ls_tensor *ls_graph_sum_columns(ls_graph *graph, ls_tensor *x);
ls_tensor *ls_graph_sum_rows(ls_graph *graph, ls_tensor *x);

/* Gives a variable a new value at the end of each step. A variable has one writer. */
ls_tensor *ls_graph_assign(ls_graph *graph, ls_tensor *variable, ls_tensor *value);

/* Adds a write of either kind; for ls_graph_assign and the optimizers. */
ls_tensor *ls_graph_write(ls_graph *graph, ls_op op, ls_tensor *variable, ls_tensor *source);

#endif
