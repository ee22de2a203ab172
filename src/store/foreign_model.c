#include "store/foreign_model.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "store/bundle.h"

static bool is_plain_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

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

static bool is_tensorflow_checkpoint(const char *path)
{
    if (is_plain_file(path) && fnmatch("*.index", path, 0) != 0)
        return fnmatch("*.data-[0-9]*-of-[0-9]*", path, 0) == 0;
    ls_path prefix;
    return ls_bundle_find(path, &prefix, NULL) == LS_OK;
}

ls_status ls_refuse_foreign_model(const char *path, ls_error *err)
{
    if (ls_is_tensor_file(path) || ls_has_checkpoint(path)) return LS_OK;
    if (is_plain_file(path) && is_onnx(path))
        return ls_fail(err, LS_UNSUPPORTED,
                       "%s is an ONNX file, which lockstep writes but does not read; name a model "
                       "directory or a .safetensors file",
                       path);
    if (is_tensorflow_checkpoint(path))
        return ls_fail(err, LS_UNSUPPORTED,
                       "%s is a TensorFlow checkpoint; convert it first with 'lockstep import'",
                       path);
    if (is_plain_file(ls_path_in(path, "saved_model.pb").text))
        return ls_fail(err, LS_UNSUPPORTED,
                       "%s is a TensorFlow SavedModel; convert the estimator's model_dir with "
                       "'lockstep import'",
                       path);
    return LS_OK;
}
