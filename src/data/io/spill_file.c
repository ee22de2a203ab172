#include "data/io/spill_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/os/file.h"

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
        return ls_refuse(err,
                         "the rows do not fit in --memory, and HOME is not set; give --cache-dir");
    LS_TRY(ls_require_local(root, err));
    if (snprintf(path, PATH_MAX, "%s%s%s%s", root, below, *name ? "/" : "", name) < PATH_MAX)
        return LS_OK;
    return ls_refuse(err, "the path of --cache-dir is too long");
}

static bool is_stale(int directory, const char *name)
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
        if (is_stale(dirfd(directory), entry->d_name))
            (void)unlinkat(dirfd(directory), entry->d_name, 0);
    (void)closedir(directory);
}

/* Makes a file that only its owner can read, which is safe from sweeping while it is open. It first
 * sweeps away those that dead runs left, and caches that have long been unused. */
static ls_status create_file(const ls_budget *budget, char path[PATH_MAX], int *descriptor,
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

ls_status ls_spill_file_write(const ls_spill_file *spill, uint64_t offset, const void *bytes,
                              size_t size, ls_error *err)
{
    const ls_status status =
        ls_file_write_at(spill->descriptor, spill->path, offset, bytes, size, err);
    if (status != LS_OK) ls_error_append(err, "; make room there, or give another --cache-dir");
    return status;
}

ls_status ls_spill_file_open(ls_spill_file *spill, ls_error *err)
{
    char path[PATH_MAX];
    LS_TRY(create_file(spill->budget, path, &spill->descriptor, err));
    spill->path = strdup(path);
    if (!spill->path || !spill->keeps_name) (void)unlink(path);
    if (spill->path) return LS_OK;
    (void)close(spill->descriptor);
    return ls_fail_memory(err);
}

ls_status ls_spill_file_add(ls_spill_file *spill, const void *bytes, size_t size, ls_error *err)
{
    LS_TRY(ls_spill_file_write(spill, spill->size, bytes, size, err));
    spill->size += size;
    return LS_OK;
}

ls_status ls_spill_file_read(const ls_spill_file *spill, uint64_t offset, size_t size,
                             ls_buffer *room, ls_error *err)
{
    room->size = 0;
    if (!ls_buffer_reserve(room, size)) return ls_fail_memory(err);
    room->size = size;
    return ls_file_read_at(spill->descriptor, spill->path, offset, room->data, size, err);
}

void ls_spill_file_release(ls_spill_file *spill)
{
    if (spill->path && spill->keeps_name) (void)unlink(spill->path);
    if (spill->path) (void)close(spill->descriptor);
    free(spill->path);

    *spill = (ls_spill_file){0};
}

enum { MOST_IN_MEMORY = 256 << 20, STEP = 1 << 20 };

static ls_status copy_to_spill_file(ls_spool *spool, ls_spill_file *spill, ls_buffer *room,
                                    ls_error *err)
{
    LS_TRY(ls_spill_file_open(spill, err));
    if (!ls_buffer_reserve(room, STEP)) return ls_fail_memory(err);
    while (spill->size < spool->size) {
        const size_t count = ls_min(STEP, spool->size - spill->size);
        LS_TRY(
            ls_file_read_at(spool->descriptor, spool->name, spill->size, room->data, count, err));
        LS_TRY(ls_spill_file_add(spill, room->data, count, err));
    }
    spool->on_disk = dup3(spill->descriptor, spool->descriptor, O_CLOEXEC) >= 0;
    return spool->on_disk ? LS_OK : ls_system_error(err, "copy", spool->name);
}

static ls_status move_to_disk(ls_spool *spool, ls_error *err)
{
    ls_spill_file spill = {.budget = spool->budget};
    ls_buffer room = {0};
    const ls_status status = copy_to_spill_file(spool, &spill, &room, err);
    ls_buffer_release(&room);
    ls_spill_file_release(&spill);
    return status;
}

ls_status ls_spool_add(ls_spool *spool, ls_text bytes, ls_error *err)
{
    if (spool->descriptor < 0) spool->descriptor = memfd_create("lockstep", MFD_CLOEXEC);
    if (spool->descriptor < 0) return ls_system_error(err, "copy", spool->name);
    const uint64_t size = spool->size + bytes.length;
    if (!spool->on_disk && (size > MOST_IN_MEMORY || !ls_fits_in_memory(spool->budget, size)))
        LS_TRY(move_to_disk(spool, err));
    const ls_status status = ls_file_write_at(spool->descriptor, "a temporary copy", spool->size,
                                              bytes.bytes, bytes.length, err);
    spool->size = size;
    if (status == LS_OK) return LS_OK;
    ls_error_prefix(err, "{file:%s}", spool->name);
    if (spool->on_disk) ls_error_append(err, "; make room, or give another --cache-dir");
    return status;
}
