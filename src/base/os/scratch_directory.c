#include "base/os/scratch_directory.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/file.h"

#define PREFIX "lockstep-scratch-"
#define INNER "files"

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, DEEPEST = 8 };

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    (void)remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    (void)nftw(path, remove_entry, DEEPEST, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* The inner directory is made only once the lock is held, so a new one is never taken for stale. */
static void remove_if_abandoned(const char *path)
{
    const int holder = open(path, DIRECTORY_FLAGS);
    if (holder < 0) return;
    struct stat facts;
    if (fstat(holder, &facts) == 0 && facts.st_uid == geteuid() &&
        faccessat(holder, INNER, F_OK, 0) == 0 && flock(holder, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
    (void)close(holder);
}

static void sweep(const char *root)
{
    DIR *listing = opendir(root);
    if (!listing) return;
    char path[PATH_MAX];
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        if (fnmatch(PREFIX "??????", entry->d_name, 0) == 0 &&
            snprintf(path, sizeof path, "%s/%s", root, entry->d_name) < PATH_MAX)
            remove_if_abandoned(path);
    (void)closedir(listing);
}

ls_status ls_scratch_directory_open(ls_scratch_directory *scratch, ls_error *err)
{
    *scratch = (ls_scratch_directory){.descriptor = -1, .holder = -1};
    const char *root = ls_temporary_directory();
    sweep(root);
    char outer[PATH_MAX - sizeof INNER];
    (void)snprintf(outer, sizeof outer, "%s/" PREFIX "XXXXXX", root);
    if (mkdtemp(outer)) {
        (void)snprintf(scratch->path, sizeof scratch->path, "%s/" INNER, outer);
        scratch->holder = open(outer, DIRECTORY_FLAGS);
    }
    if (scratch->holder >= 0) {
        (void)flock(scratch->holder, LOCK_EX | LOCK_NB);
        if (mkdirat(scratch->holder, INNER, S_IRWXU) == 0)
            scratch->descriptor = openat(scratch->holder, INNER, DIRECTORY_FLAGS);
    }
    if (scratch->descriptor >= 0) return LS_OK;
    const ls_status status = ls_system_error(err, "write in", root);
    ls_error_append(err, "; set TMPDIR to another directory");
    return status;
}

void ls_scratch_directory_close(ls_scratch_directory *scratch)
{
    char *slash = strrchr(scratch->path, '/');
    if (!slash) return;
    *slash = '\0';
    remove_tree(scratch->path);
    if (scratch->descriptor >= 0) (void)close(scratch->descriptor);
    if (scratch->holder >= 0) (void)close(scratch->holder);
    *scratch->path = '\0';
}
