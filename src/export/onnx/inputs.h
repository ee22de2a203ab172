/* The inputs of an ONNX file: one for each column of the data, and one for each transform whose ids
 * only TensorFlow's hash can give. */
#ifndef LS_EXPORT_ONNX_INPUTS_H
#define LS_EXPORT_ONNX_INPUTS_H

#include "export/onnx/builder.h"
#include "model/spec.h"

typedef struct ls_onnx_feed {
    const ls_transform *transform; /* NULL if no output needs it */
    const char *input;
    ls_onnx_type type; /* of the input */
    bool takes_ids;
} ls_onnx_feed;

/* Whether the transform's rows are lists of any length. */
bool ls_transform_is_ragged(const ls_transform *transform);

/* Completes a feed for each of the spec's transforms. Adds a text to `warnings` for each that takes
 * ids. */
void ls_onnx_add_inputs(ls_onnx *onnx, const ls_spec *spec, ls_onnx_feed *feeds, json_t *warnings);

/* Gives the feed's floats, or its int64 ids with -1 for none. `missing` is the user's own spelling
 * of a missing value, or NULL. Weights need the `ids` that they go with. */
const char *ls_onnx_apply_transform(ls_onnx *onnx, const ls_onnx_feed *feed, const char *missing,
                                    const char *ids);

#endif
