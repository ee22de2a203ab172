/* The tables by which an ONNX model looks words up. Both give false when out of memory. */
#ifndef LS_EXPORT_ONNX_MAPS_H
#define LS_EXPORT_ONNX_MAPS_H

#include "data/columns/transform.h"
#include "export/onnx/builder.h"

/* From each word to its id. `missing`, the text of --missing, may be NULL. */
bool ls_onnx_map_vocabulary(ls_onnx *onnx, const ls_transform *transform, const char *missing,
                            ls_onnx_map *out);

/* From each spelling of a missing number to 1. */
bool ls_onnx_map_blanks(ls_onnx *onnx, const char *missing, ls_onnx_map *out);

#endif
