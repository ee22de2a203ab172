#include "data/io/cache_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"
#include "base/text/text.h"

#define UNFINISHED_SUFFIX LS_CACHE_SUFFIX LS_TEMPORARY_SUFFIX

enum { UNUSED_SECONDS = 14 * 24 * 3600 };

ls_status ls_cache_path(const ls_budget *budget, const char *name, char path[PATH_MAX],
                        ls_error *err)
{
    const char *root = budget ? budget->cache_dir : NULL, *below = "";
    if (!root) {
        const char *shared = getenv("XDG_CACHE_HOME");
        const bool is_set = shared && *shared;
        root = is_set ? shared : getenv("HOME");
        below = is_set ? "/lockstep/rows" : "/.cache/lockstep/rows";
    }
    if (!root || !*root)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "the rows do not fit in --memory, and HOME is not set; give --cache-dir");
    LS_TRY(ls_require_local(root, err));
    if (snprintf(path, PATH_MAX, "%s%s%s%s", root, below, *name ? "/" : "", name) < PATH_MAX)
        return LS_OK;
    return ls_fail(err, LS_INVALID_ARGUMENT, "the path of --cache-dir is too long");
}

static bool is_litter(int directory, const char *name)
{
    struct stat facts;
    if (ls_ends_with(name, LS_CACHE_SUFFIX))
        return fstatat(directory, name, &facts, 0) == 0 &&
               time(NULL) - facts.st_mtime > UNUSED_SECONDS;
    if (!ls_ends_with(name, UNFINISHED_SUFFIX)) return false;
    const int file = openat(directory, name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    const bool abandoned = file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0;
    if (file >= 0) (void)close(file);
    return abandoned;
}

/* A run that has a file open loses nothing if its name goes. */
static void sweep(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory) return;
    for (const struct dirent *entry = NULL; (entry = readdir(directory));)
        if (is_litter(dirfd(directory), entry->d_name))
            (void)unlinkat(dirfd(directory), entry->d_name, 0);
    (void)closedir(directory);
}

ls_status ls_cache_create_file(const ls_budget *budget, char path[PATH_MAX], int *descriptor,
                               ls_error *err)
{
    char directory[PATH_MAX];
    LS_TRY(ls_cache_path(budget, "", directory, err));
    LS_TRY(ls_cache_path(budget, "XXXXXX" UNFINISHED_SUFFIX, path, err));
    ls_status status = ls_create_directories(directory, LS_OWNER_ONLY, err);
    if (status == LS_OK) {
        sweep(directory);
        *descriptor = mkostemps(path, sizeof UNFINISHED_SUFFIX - 1, O_CLOEXEC);
        if (*descriptor < 0) status = ls_system_error(err, "write in", directory);
    }
    if (status == LS_OK)
        (void)flock(*descriptor, LOCK_EX | LOCK_NB);
    else
        ls_error_append(err, "; give another --cache-dir");
    return status;
}
