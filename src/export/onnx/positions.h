/* The ops of rows with a shape. A tensor has the same axes in ONNX as in the graph. */
#ifndef LS_EXPORT_ONNX_POSITIONS_H
#define LS_EXPORT_ONNX_POSITIONS_H

#include "export/onnx/builder.h"
#include "graph/graph.h"

/* Repeats `x` to the shape of a tensor of the batch, with the rows of the input `rows_of`. */
const char *ls_onnx_expand(ls_onnx *onnx, const char *x, const ls_tensor *like,
                           const char *rows_of);

/* Each takes the values of the op's operands. `mask` may be NULL. */
const char *ls_onnx_reshape(ls_onnx *onnx, const ls_tensor *op, const char *x);
const char *ls_onnx_transpose(ls_onnx *onnx, const ls_tensor *op, const char *x);
const char *ls_onnx_triangle(ls_onnx *onnx, const ls_tensor *op, const char *x);
const char *ls_onnx_repeat(ls_onnx *onnx, const ls_tensor *op, const char *x);
const char *ls_onnx_windows(ls_onnx *onnx, const ls_tensor *op, const char *x, const char *kernel);
const char *ls_onnx_softmax(ls_onnx *onnx, const ls_tensor *op, const char *x, const char *mask);

/* The ids at the ls_sequence_places of each list. Absent ones are -1, in both. */
const char *ls_onnx_sequence_ids(ls_onnx *onnx, const char *ids, size_t length);

#endif
