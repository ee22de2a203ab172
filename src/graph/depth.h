/* What an op of a graph that scores costs, beyond a pass over its result. */
#ifndef LS_GRAPH_DEPTH_H
#define LS_GRAPH_DEPTH_H

#include "graph/graph.h"

/* The most terms in one value of a product or a pooling, and 0 for any other op. */
static inline size_t ls_depth_of(const ls_tensor *tensor)
{
    const ls_op op = tensor->op;
    if (op == LS_OP_MATMUL || op == LS_OP_PRODUCT) return tensor->operands[0]->columns;
    if (op == LS_OP_CONVOLVE) return tensor->operands[1]->rows;
    if (op == LS_OP_SUM_POOL || op == LS_OP_MAX_POOL || op == LS_OP_SUM_POOL_BACK)
        return ls_min(ls_window_area(tensor->window), ls_positions(tensor->operands[0]));
    return 0;
}

#endif
