/* A graph's ops, as ONNX operators. */
#ifndef LS_EXPORT_ONNX_OPS_H
#define LS_EXPORT_ONNX_OPS_H

#include "backend/weights.h"
#include "export/onnx/builder.h"

typedef struct ls_onnx_translation {
    ls_onnx *onnx;
    const ls_weights *weights;
    const ls_features *features;
    const char **values;   /* by tensor; the caller fills in those of the feeds */
    const char *any_input; /* to take the batch's size from */
} ls_onnx_translation;

/* Fills in the value of a tensor whose operands have theirs. */
ls_status ls_onnx_translate(const ls_onnx_translation *self, const ls_tensor *tensor,
                            ls_error *err);

#endif
