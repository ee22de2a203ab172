/* Other programs' models: finds the files of TensorFlow's, and refuses any that is given in place
 * of a lockstep model. */
#ifndef LS_STORE_FOREIGN_MODEL_H
#define LS_STORE_FOREIGN_MODEL_H

#include "base/error.h"
#include "store/model_dir.h"

typedef struct ls_tf_files {
    ls_path directory, prefix;
    ls_path graph; /* "" if there is none */
    bool saved_model;
} ls_tf_files;

/* `path` is a model directory, which means its latest checkpoint; one checkpoint, by its prefix or
 * its index; a SavedModel; or a directory of exports, which means the latest of them. */
ls_status ls_tf_find_files(const char *path, ls_tf_files *out, ls_error *err);

/* Fails with what it is and what to do, if `path` is TensorFlow's or ONNX. */
ls_status ls_refuse_foreign_model(const char *path, ls_error *err);

#endif
