/* The ops that no model_fn can leave in a graph that scores. */
#ifndef LS_GRAPH_TRAINING_OPS_H
#define LS_GRAPH_TRAINING_OPS_H

#include "graph/op_table.h"

// clang-format off
#define LS_TRAINING_OPS(X)                                                                         \
    X(LS_OP_ROW_COUNT, ) X(LS_OP_ROW_NUMBER, ) X(LS_OP_COLUMN_NUMBER, ) X(LS_OP_AVERAGE_RATE, )    \
    X(LS_OP_DROPOUT, ) X(LS_OP_RELU_GRAD, ) X(LS_OP_GELU_GRAD, ) X(LS_OP_TANH_GRAD, )              \
    X(LS_OP_SIGMOID_GRAD, ) X(LS_OP_COMBINE_GRAD, ) X(LS_OP_SEQUENCE_GRAD, )                       \
    X(LS_OP_SOFTMAX_GRAD, ) X(LS_OP_NORMALIZE_GRAD, ) X(LS_OP_MATMUL_BACK, )                       \
    X(LS_OP_TRIANGLE_BACK, ) X(LS_OP_CONVOLVE_BACK, ) X(LS_OP_MAX_POOL_BACK, )                     \
    X(LS_OP_OUTER_SUM, ) X(LS_OP_CONVOLVE_SUM, ) X(LS_OP_SCATTER_SUM, ) X(LS_OP_TABLE_SQUARES, )   \
    LS_WRITE_OPS(X)
// clang-format on

static inline bool ls_op_only_trains(ls_op op)
{
    return LS_TRAINING_OPS(LS_OP_EQUALS) false;
}

#endif
