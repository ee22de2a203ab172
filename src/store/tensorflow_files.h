/* Finds the files of the TensorFlow model that a path names. */
#ifndef LS_STORE_TENSORFLOW_FILES_H
#define LS_STORE_TENSORFLOW_FILES_H

#include "store/model_dir.h"

typedef struct ls_tf_files {
    ls_path directory, prefix;
    ls_path graph; /* "" if there is none */
    bool saved_model;
} ls_tf_files;

/* `path` is a model directory, which means its latest checkpoint; one checkpoint, by its prefix or
 * its index; a SavedModel; or a directory of exports, which means the latest of them. */
ls_status ls_tf_find_files(const char *path, ls_tf_files *out, ls_error *err);

#endif
