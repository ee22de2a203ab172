/* What data/encode/bound_transform.c does to a row's cells, as ONNX operators. */
#ifndef LS_EXPORT_ONNX_TRANSFORMS_H
#define LS_EXPORT_ONNX_TRANSFORMS_H

#include "export/onnx/inputs.h"

/* Gives the feed's floats, or its int64 ids with -1 for none. `missing` is the user's own spelling
 * of a missing value, or NULL. Weights need the `ids` that they go with. */
const char *ls_onnx_apply_transform(ls_onnx *onnx, const ls_onnx_feed *feed, const char *missing,
                                    const char *ids);

#endif
