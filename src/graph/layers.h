/* Layers, composed from ops. Each makes its variables in the current scope, under TensorFlow's
 * names and with its initial distributions. */
#ifndef LS_GRAPH_LAYERS_H
#define LS_GRAPH_LAYERS_H

#include "graph/graph.h"

/* x × kernel + bias. */
ls_tensor *ls_graph_dense(ls_graph *graph, ls_tensor *x, size_t units);

/* How the rows of a list of ids become one: their sum, over 1, n or √n. */
typedef enum ls_combiner { LS_COMBINE_SUM, LS_COMBINE_MEAN, LS_COMBINE_SQRTN } ls_combiner;

ls_tensor *ls_graph_embedding(ls_graph *graph, ls_tensor *ids, size_t size, size_t dimension,
                              ls_combiner combiner);

/* Normalises by the batch's statistics and moves the stored ones towards them by `rate`, a single
 * number. Where `rate` is NULL, as in prediction, it normalises by the stored ones. */
ls_tensor *ls_graph_batch_norm(ls_graph *graph, ls_tensor *x, ls_tensor *rate);

/* The mean of each column over the batch's real rows. */
ls_tensor *ls_graph_batch_mean(ls_graph *graph, ls_tensor *x);

#endif
