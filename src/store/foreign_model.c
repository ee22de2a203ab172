#include "store/foreign_model.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/text/text.h"

static bool has_index(const ls_path *prefix)
{
    char index[sizeof prefix->text + sizeof ".index"];
    (void)snprintf(index, sizeof index, "%s.index", prefix->text);
    return access(index, F_OK) == 0;
}

static ls_path joined(const char *directory, const char *name, size_t length)
{
    ls_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/%.*s", directory, (int)length, name);
    return path;
}

/* The file `checkpoint` may give a path on the machine that trained, so only its last part counts.
 */
static bool find_listed(const char *directory, ls_path *prefix)
{
    static const char key[] = "model_checkpoint_path: \"";
    FILE *file = fopen(joined(directory, "checkpoint", strlen("checkpoint")).text, "re");
    if (!file) return false;
    char line[4 * PATH_MAX];
    const bool read = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    if (!read || strncmp(line, key, strlen(key)) != 0) return false;
    const char *slash = strrchr(line, '/'), *name = slash ? slash + 1 : line + strlen(key);
    *prefix = joined(directory, name, strcspn(name, "\"\n"));
    return true;
}

static ls_status find_highest(const char *directory, ls_path *prefix, ls_error *err)
{
    DIR *listing = opendir(directory);
    if (!listing) return ls_system_error(err, "list", directory);
    long long highest = -1;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        const char *dash = strrchr(entry->d_name, '-');
        if (!dash) continue;
        char *end = NULL;
        const long long step = strtoll(dash + 1, &end, 10);
        if (step <= highest || strcmp(end, ".index") != 0) continue;
        highest = step;
        *prefix = joined(directory, entry->d_name, (size_t)(end - entry->d_name));
    }
    (void)closedir(listing);
    if (highest >= 0) return LS_OK;
    return ls_fail(err, LS_NOT_FOUND,
                   "{file:%s} holds no TensorFlow checkpoint, such as model.ckpt-100.index, and no "
                   "saved_model.pb",
                   directory);
}

static ls_status find_checkpoint(const char *path, ls_path *prefix, ls_error *err)
{
    if (!ls_is_directory(path)) {
        const char *dot = strrchr(path, '.');
        const size_t length =
            dot && strcmp(dot, ".index") == 0 ? (size_t)(dot - path) : strlen(path);
        (void)snprintf(prefix->text, sizeof prefix->text, "%.*s", (int)length, path);
        if (has_index(prefix)) return LS_OK;
        return ls_fail(err, LS_NOT_FOUND,
                       "{file:%s} is neither a directory nor a TensorFlow checkpoint", path);
    }
    if (!find_listed(path, prefix)) return find_highest(path, prefix, err);
    if (has_index(prefix)) return LS_OK;
    return ls_fail(
        err, LS_NOT_FOUND,
        "{file:%s.index} is missing, though it is listed as the latest; name another checkpoint",
        prefix->text);
}

static ls_path directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    ls_path directory = {"."};
    if (slash)
        (void)snprintf(directory.text, sizeof directory.text, "%.*s",
                       (int)(slash - path) + (slash == path), path);
    return directory;
}

static bool take_graph(ls_path graph, ls_tf_files *out)
{
    const bool exists = access(graph.text, F_OK) == 0;
    if (exists) out->graph = graph;
    return exists;
}

static bool take_saved_model(const char *directory, ls_tf_files *out)
{
    if (!take_graph(ls_path_in(directory, "saved_model.pb"), out) &&
        !take_graph(ls_path_in(directory, "saved_model.pbtxt"), out))
        return false;
    out->directory = directory_of(out->graph.text);
    out->prefix = ls_path_in(directory, "variables/variables");
    return out->saved_model = true;
}

/* An estimator names each export after its time, in seconds. */
static bool take_latest_export(const char *directory, ls_tf_files *out)
{
    DIR *listing = opendir(directory);
    if (!listing) return false;
    size_t latest = 0, time = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        if (ls_parse_count(ls_text_of(entry->d_name), SIZE_MAX / 16, &time) && time >= latest &&
            take_saved_model(ls_path_in(directory, entry->d_name).text, out))
            latest = time;
    (void)closedir(listing);
    return out->saved_model;
}

ls_status ls_tf_find_files(const char *path, ls_tf_files *out, ls_error *err)
{
    *out = (ls_tf_files){0};
    LS_TRY(ls_require_local(path, err));
    const bool names_graph =
        ls_ends_with(path, "saved_model.pb") || ls_ends_with(path, "saved_model.pbtxt");
    if (take_saved_model(names_graph ? directory_of(path).text : path, out)) return LS_OK;
    if (find_checkpoint(path, &out->prefix, NULL) != LS_OK) {
        if (!*out->prefix.text && take_latest_export(path, out)) return LS_OK;
        return find_checkpoint(path, &out->prefix, err);
    }
    out->directory = directory_of(out->prefix.text);
    if (ls_ends_with(out->prefix.text, "variables/variables") &&
        take_saved_model(directory_of(out->directory.text).text, out))
        return LS_OK;
    /* Each checkpoint has its own graph beside it, and graph.pbtxt is that of the latest run. */
    ls_path meta;
    (void)snprintf(meta.text, sizeof meta.text, "%.*s.meta",
                   (int)(sizeof meta.text - sizeof ".meta"), out->prefix.text);
    if (!take_graph(meta, out))
        (void)take_graph(ls_path_in(out->directory.text, "graph.pbtxt"), out);
    return LS_OK;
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
