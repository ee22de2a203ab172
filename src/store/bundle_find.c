/* Which checkpoint of a TensorFlow model directory is the latest. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "store/bundle.h"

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
                   "%s holds no TensorFlow checkpoint, such as model.ckpt-100.index", directory);
}

ls_status ls_bundle_find(const char *path, ls_path *prefix, ls_error *err)
{
    LS_TRY(ls_require_local(path, err));
    if (!ls_is_directory(path)) {
        const char *dot = strrchr(path, '.');
        const size_t length =
            dot && strcmp(dot, ".index") == 0 ? (size_t)(dot - path) : strlen(path);
        (void)snprintf(prefix->text, sizeof prefix->text, "%.*s", (int)length, path);
        if (has_index(prefix)) return LS_OK;
        return ls_fail(err, LS_NOT_FOUND, "%s is neither a directory nor a TensorFlow checkpoint",
                       path);
    }
    if (!find_listed(path, prefix)) return find_highest(path, prefix, err);
    if (has_index(prefix)) return LS_OK;
    return ls_fail(
        err, LS_NOT_FOUND,
        "%s.index is missing, though it is listed as the latest; name another checkpoint",
        prefix->text);
}
