/* A model as one file that scores raw rows. docs/reference/export.md gives the formats. */
#ifndef LS_EXPORT_EXPORT_H
#define LS_EXPORT_EXPORT_H

#include "backend/weights.h"
#include "base/os/atomic_file.h"
#include "lockstep/model.h"
#include "model/spec.h"

/* Writes a safetensors file and commits the atomic file. The weights
 * may be those of a training run, once they are up to date here (ls_exec_context_fetch_all). */
ls_status ls_export_safetensors(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                                ls_atomic_file *atomic_file, ls_error *err);

/* The same for a loaded model. */
ls_status ls_export_loaded(const ls_model *model, ls_atomic_file *atomic_file, ls_error *err);

/* Refuses a path that holds anything which an export of this format cannot stand in for. */
ls_status ls_export_check_replaceable(const char *path, bool onnx, ls_error *err);

/* This directory is built only where protobuf-c and onnx.proto are installed. */

/* Writes the file and commits the atomic file. Adds `inputs` and `outputs` to the report, and a
 * text to its `warnings` for each input that takes ids. */
ls_status ls_export_onnx(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                         ls_atomic_file *atomic_file, json_t *report, ls_error *err);

#endif
