/* Recognises a TensorFlow or ONNX model that was given in place of a lockstep one. */
#ifndef LS_STORE_FOREIGN_MODEL_H
#define LS_STORE_FOREIGN_MODEL_H

#include "base/error.h"

/* Fails with what it is and what to do, if `path` is TensorFlow's or ONNX. */
ls_status ls_refuse_foreign_model(const char *path, ls_error *err);

#endif
