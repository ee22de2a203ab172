#include "store/foreign_model.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/os/file.h"
#include "store/tensorflow_files.h"

/* ONNX has no magic number. Its writers start with field 1, a small version, and then field 2, the
 * producer's name, or else field 7, the graph. */
static bool is_onnx(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    unsigned char start[3];
    const bool read = fread(start, 1, sizeof start, file) == sizeof start;
    (void)fclose(file);
    return read && start[0] == 0x08 && start[1] < 0x20 &&
           (start[2] == 0x12 || start[2] == 0x3a || fnmatch("*.onnx", path, FNM_CASEFOLD) == 0);
}

/* NULL if it is neither. */
static const char *tensorflow_kind(const char *path)
{
    if (ls_is_plain_file(path) && fnmatch("*.data-[0-9]*-of-[0-9]*", path, 0) == 0)
        return "checkpoint";
    ls_tf_files files;
    if (ls_tf_find_files(path, &files, NULL) != LS_OK) return NULL;
    return files.saved_model ? "SavedModel" : "checkpoint";
}

ls_status ls_refuse_foreign_model(const char *path, ls_error *err)
{
    if (ls_is_tensor_file(path) || ls_has_checkpoint(path)) return LS_OK;
    if (ls_is_plain_file(path) && is_onnx(path))
        return ls_fail(err, LS_UNSUPPORTED,
                       "{file:%s} is an ONNX file, which lockstep writes but does not read; name a "
                       "model directory or a .safetensors file",
                       path);
    const char *kind = tensorflow_kind(path);
    if (!kind) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED,
                   "{file:%s} is a TensorFlow %s; convert it first with 'lockstep import'", path,
                   kind);
}
