/* The inputs of an ONNX file: one for each column of the data, and one for each source whose ids
 * only TensorFlow's hash can give. */
#ifndef LS_EXPORT_ONNX_INPUTS_H
#define LS_EXPORT_ONNX_INPUTS_H

#include "export/onnx/builder.h"
#include "model/spec.h"

typedef struct ls_onnx_feed {
    const ls_source *source; /* NULL if no output needs it */
    const char *input;
    ls_onnx_type type; /* of the input */
    bool takes_ids;
} ls_onnx_feed;

/* Whether the source's rows are lists of any length. */
bool ls_source_is_ragged(const ls_source *source);

/* Completes a feed for each of the spec's sources. Adds a text to `warnings` for each that takes
 * ids. */
void ls_onnx_add_inputs(ls_onnx *onnx, const ls_spec *spec, ls_onnx_feed *feeds, json_t *warnings);

#endif
