#include "base/os/atomic_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "lockstep/output.h"

#define SUFFIX ".lockstep" LS_TEMPORARY_SUFFIX

/* Of the final name, so that the temporary one fits too. */
enum { LONGEST_STEM = 200 };

typedef struct temporary {
    int directory;
    char name[NAME_MAX + 1];
} temporary;

/* The open atomic files, where a signal handler can read them without a lock or freed memory. */
enum { FREE, TAKEN, LISTED };
static struct slot {
    atomic_int state;
    pid_t owner; /* a forked child must leave its parent's alone */
    temporary file;
} slots[64];

struct ls_atomic_file {
    temporary file; /* its name is empty unless there is a file to remove */
    int descriptor;
    struct slot *slot;   /* NULL if all were in use */
    ls_courier *deliver; /* or NULL */
    char name[NAME_MAX + 1];
    char path[]; /* for messages */
};

void ls_remove_unfinished_files(void)
{
    const int cause = errno;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        if (atomic_load(&slots[i].state) == LISTED && slots[i].owner == getpid())
            (void)unlinkat(slots[i].file.directory, slots[i].file.name, 0);
    errno = cause;
}

static struct slot *list_for_signals(const temporary *file)
{
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        if (!atomic_compare_exchange_strong(&slots[i].state, &(int){FREE}, TAKEN)) continue;
        slots[i].file = *file;
        slots[i].owner = getpid();
        atomic_store(&slots[i].state, LISTED);
        return &slots[i];
    }
    return NULL;
}

static void forget_temporary(ls_atomic_file *atomic_file)
{
    if (atomic_file->slot) atomic_store(&atomic_file->slot->state, FREE);
    atomic_file->slot = NULL;
    *atomic_file->file.name = '\0';
}

/* A writer holds a lock on its temporary file for as long as it lives. */
void ls_remove_stale_temporaries(int directory, const char *prefix)
{
    DIR *listing = ls_list_directory(directory);
    if (!listing) return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!ls_ends_with(name, SUFFIX) ||
            strncmp(name, prefix, strnlen(prefix, LONGEST_STEM)) != 0)
            continue;
        const int file = openat(directory, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0) continue;
        if (flock(file, LOCK_EX | LOCK_NB) == 0) (void)unlinkat(directory, name, 0);
        (void)close(file);
    }
    (void)closedir(listing);
}

/* False if another writer took it for stale before it was locked. */
static bool lock(int descriptor)
{
    struct stat facts;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
    return fstat(descriptor, &facts) != 0 || facts.st_nlink > 0;
}

static bool create_temporary(ls_atomic_file *atomic_file, ls_access access)
{
    temporary *file = &atomic_file->file;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t token = 0;
        if (getentropy(&token, sizeof token) != 0) return false;
        (void)snprintf(file->name, sizeof file->name, "%.*s.%016" PRIx64 SUFFIX, LONGEST_STEM,
                       atomic_file->name, token);
        atomic_file->slot = list_for_signals(file);
        atomic_file->descriptor = ls_create_file_at(file->directory, file->name, O_WRONLY, access);
        if (atomic_file->descriptor >= 0 && lock(atomic_file->descriptor)) return true;
        forget_temporary(atomic_file);
        if (atomic_file->descriptor < 0) return false;
        (void)close(atomic_file->descriptor);
        atomic_file->descriptor = -1;
    }
    errno = EBUSY;
    return false;
}

/* Sets errno if it fails. */
static bool begin(ls_atomic_file *atomic_file, int directory, const char *target, ls_access access)
{
    const char *slash = strrchr(target, '/');
    errno = ENAMETOOLONG;
    if (snprintf(atomic_file->name, sizeof atomic_file->name, "%s", slash ? slash + 1 : target) >
        NAME_MAX)
        return false;
    atomic_file->file.directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    struct stat old;
    const bool replaces = fstatat(directory, atomic_file->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
                          S_ISREG(old.st_mode);
    if (atomic_file->file.directory < 0 ||
        !create_temporary(atomic_file, replaces ? LS_OWNER_ONLY : access))
        return false;
    if (replaces) ls_copy_permissions(target, atomic_file->descriptor);
    return true;
}

static ls_atomic_file *allocate(const char *path)
{
    const size_t size = strlen(path) + 1;
    ls_atomic_file *atomic_file = malloc(sizeof *atomic_file + size);
    if (!atomic_file) return NULL;
    *atomic_file = (ls_atomic_file){.file.directory = -1, .descriptor = -1};
    memcpy(atomic_file->path, path, size);
    return atomic_file;
}

/* With no target, it is in memory. */
static ls_status open_temporary(int directory, const char *target, const char *path,
                                ls_access access, ls_atomic_file **out, ls_error *err)
{
    ls_atomic_file *atomic_file = allocate(path);
    if (!atomic_file) return ls_fail_memory(err);
    if (!target) atomic_file->descriptor = memfd_create("lockstep", MFD_CLOEXEC);
    if (target ? begin(atomic_file, directory, target, access) : atomic_file->descriptor >= 0) {
        *out = atomic_file;
        return LS_OK;
    }
    const ls_status status = ls_system_error(err, "write", path);
    ls_atomic_file_destroy(atomic_file);
    return status;
}

ls_status ls_atomic_file_open_in(int directory, const char *path, ls_access access,
                                 ls_atomic_file **out, ls_error *err)
{
    *out = NULL;
    return open_temporary(directory, path, path, access, out, err);
}

ls_status ls_atomic_file_open_in_memory(const char *path, ls_atomic_file **out, ls_error *err)
{
    *out = NULL;
    return open_temporary(-1, NULL, path, (ls_access){0}, out, err);
}

ls_status ls_atomic_file_adopt(int descriptor, const char *path, ls_courier *deliver,
                               ls_atomic_file **out, ls_error *err)
{
    *out = allocate(path);
    if (!*out) {
        (void)close(descriptor);
        return ls_fail_memory(err);
    }
    (*out)->descriptor = descriptor;
    (*out)->deliver = deliver;
    return LS_OK;
}

ls_status ls_atomic_file_open(const char *path, ls_access access, ls_atomic_file **out,
                              ls_error *err)
{
    *out = NULL;
    LS_TRY(ls_require_local(path, err));
    char target[PATH_MAX];
    if ((faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0 && errno != ENOENT) ||
        !ls_resolve_path(path, target))
        return ls_system_error(err, "write", path);
    if (ls_ends_with(path, "/") || ls_is_directory(target)) {
        errno = EISDIR;
        return ls_system_error(err, "write", path);
    }
    char *slash = strrchr(target, '/');
    *slash = '\0';
    const int directory = open(*target ? target : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    if (directory < 0) return ls_system_error(err, "write", path);
    ls_remove_stale_temporaries(directory, slash + 1);
    const ls_status status = open_temporary(directory, target, path, access, out, err);
    (void)close(directory);
    return status;
}

ls_status ls_atomic_file_write_at(ls_atomic_file *atomic_file, uint64_t offset, const void *bytes,
                                  size_t size, ls_error *err)
{
    return ls_file_write_at(atomic_file->descriptor, atomic_file->path, offset, bytes, size, err);
}

int ls_atomic_file_descriptor(const ls_atomic_file *atomic_file)
{
    return atomic_file->descriptor;
}

ls_status ls_atomic_file_commit(ls_atomic_file *atomic_file, ls_error *err)
{
    if (atomic_file->deliver)
        return atomic_file->deliver(atomic_file->path, atomic_file->descriptor, err);
    const int directory = atomic_file->file.directory;
    if (directory < 0) return LS_OK;
    if (fsync(atomic_file->descriptor) != 0 ||
        renameat(directory, atomic_file->file.name, directory, atomic_file->name) != 0)
        return ls_system_error(err, "write", atomic_file->path);
    forget_temporary(atomic_file);
    /* Some network file systems cannot sync a directory. */
    if (fsync(directory) == 0 || errno == EINVAL) return LS_OK;
    return ls_system_error(err, "sync the directory of", atomic_file->path);
}

ls_status ls_atomic_file_commit_if_absent(ls_atomic_file *atomic_file, ls_error *err)
{
    const int directory = atomic_file->file.directory;
    const char *from = atomic_file->file.name, *to = atomic_file->name;
    /* NFS lacks the first way, and some other file systems the second. */
    const bool placed = fsync(atomic_file->descriptor) == 0 &&
                        (renameat2(directory, from, directory, to, RENAME_NOREPLACE) == 0 ||
                         linkat(directory, from, directory, to, 0) == 0 || errno == EEXIST);
    return placed ? LS_OK : ls_system_error(err, "write", atomic_file->path);
}

void ls_atomic_file_destroy(ls_atomic_file *atomic_file)
{
    if (!atomic_file) return;
    if (*atomic_file->file.name)
        (void)unlinkat(atomic_file->file.directory, atomic_file->file.name, 0);
    forget_temporary(atomic_file);
    if (atomic_file->descriptor >= 0) (void)close(atomic_file->descriptor);
    if (atomic_file->file.directory >= 0) (void)close(atomic_file->file.directory);
    free(atomic_file);
}
