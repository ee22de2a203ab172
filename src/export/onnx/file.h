/* A finished ONNX graph, as a file and as a report. */
#ifndef LS_EXPORT_ONNX_FILE_H
#define LS_EXPORT_ONNX_FILE_H

#include "base/os/atomic_file.h"
#include "export/onnx/builder.h"

/* Refuses a size beyond protobuf's limit. */
ls_status ls_onnx_check_size(size_t bytes, ls_error *err);

/* Writes it and commits the atomic file. `metadata` is an object of texts. */
ls_status ls_onnx_write(ls_onnx *onnx, const char *doc, json_t *metadata,
                        ls_atomic_file *atomic_file, ls_error *err);

/* A list with the `name`, `type`, `shape` and `doc` of each of the inputs or of the outputs. NULL
 * when out of memory. */
json_t *ls_onnx_describe_io(const ls_buffer *ios);

#endif
