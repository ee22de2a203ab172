/* Reverse-mode gradients, as more ops of the same graph. */
#ifndef LS_GRAPH_GRADIENTS_H
#define LS_GRAPH_GRADIENTS_H

#include "graph/graph.h"

/* The gradient of `loss`, a single number, for each variable in the graph's order. It is NULL for
 * a statistic and for a variable that the loss does not use. The graph owns the array. */
ls_tensor **ls_graph_gradients(ls_graph *graph, ls_tensor *loss);

#endif
