/* This directory is built only where protobuf-c and onnx.proto are installed. */
#ifndef LS_EXPORT_ONNX_ONNX_H
#define LS_EXPORT_ONNX_ONNX_H

#include "backend/weights.h"
#include "base/os/atomic_file.h"
#include "model/spec.h"

/* Writes the file and commits the atomic file. Adds `inputs` and `outputs` to the report, and a
 * text to its `warnings` for each input that takes ids. */
ls_status ls_export_onnx(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                         ls_atomic_file *atomic_file, json_t *report, ls_error *err);

#endif
