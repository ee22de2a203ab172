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
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "lockstep/output.h"

#define SUFFIX ".lockstep" LS_DRAFT_SUFFIX

/* Of the final name, so that the temporary one fits too. */
enum { LONGEST_STEM = 200 };

typedef struct temporary {
    int directory;
    char name[NAME_MAX + 1];
} temporary;

/* The open drafts, where a signal handler can read them without a lock or freed memory. */
enum { FREE, TAKEN, LISTED };
static struct slot {
    atomic_int state;
    temporary file;
} slots[64];

struct ls_draft {
    temporary file; /* its name is empty unless there is a file to remove */
    int descriptor;
    struct slot *slot; /* NULL if all were in use */
    char name[NAME_MAX + 1];
    char path[]; /* for messages */
};

void ls_remove_unfinished_files(void)
{
    const int cause = errno;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        if (atomic_load(&slots[i].state) == LISTED)
            (void)unlinkat(slots[i].file.directory, slots[i].file.name, 0);
    errno = cause;
}

static struct slot *list_for_signals(const temporary *file)
{
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
        if (!atomic_compare_exchange_strong(&slots[i].state, &(int){FREE}, TAKEN)) continue;
        slots[i].file = *file;
        atomic_store(&slots[i].state, LISTED);
        return &slots[i];
    }
    return NULL;
}

static void forget_temporary(ls_draft *draft)
{
    if (draft->slot) atomic_store(&draft->slot->state, FREE);
    draft->slot = NULL;
    *draft->file.name = '\0';
}

/* A writer holds a lock on its draft for as long as it lives. */
void ls_remove_stale_drafts(int directory, const char *prefix)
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

static bool create_temporary(ls_draft *draft, ls_access access)
{
    temporary *file = &draft->file;
    for (int attempt = 0; attempt < 8; attempt++) {
        uint64_t token = 0;
        if (getentropy(&token, sizeof token) != 0) return false;
        (void)snprintf(file->name, sizeof file->name, "%.*s.%016" PRIx64 SUFFIX, LONGEST_STEM,
                       draft->name, token);
        draft->slot = list_for_signals(file);
        draft->descriptor = ls_create_file_at(file->directory, file->name, O_WRONLY, access);
        if (draft->descriptor >= 0 && lock(draft->descriptor)) return true;
        forget_temporary(draft);
        if (draft->descriptor < 0) return false;
        (void)close(draft->descriptor);
        draft->descriptor = -1;
    }
    errno = EBUSY;
    return false;
}

/* Sets errno if it fails. */
static bool begin(ls_draft *draft, int directory, const char *target, ls_access access)
{
    const char *slash = strrchr(target, '/');
    errno = ENAMETOOLONG;
    if (snprintf(draft->name, sizeof draft->name, "%s", slash ? slash + 1 : target) > NAME_MAX)
        return false;
    draft->file.directory = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    struct stat old;
    const bool replaces =
        fstatat(directory, draft->name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode);
    if (draft->file.directory < 0 || !create_temporary(draft, replaces ? LS_OWNER_ONLY : access))
        return false;
    if (replaces) ls_copy_permissions(target, draft->descriptor);
    return true;
}

static ls_status open_draft(int directory, const char *target, const char *path, ls_access access,
                            ls_draft **out, ls_error *err)
{
    const size_t size = strlen(path) + 1;
    ls_draft *draft = malloc(sizeof *draft + size);
    if (!draft) return ls_fail_memory(err);
    *draft = (ls_draft){.file.directory = -1, .descriptor = -1};
    memcpy(draft->path, path, size);
    if (begin(draft, directory, target, access)) {
        *out = draft;
        return LS_OK;
    }
    const ls_status status = ls_system_error(err, "write", path);
    ls_draft_destroy(draft);
    return status;
}

ls_status ls_draft_open_in(int directory, const char *path, ls_access access, ls_draft **out,
                           ls_error *err)
{
    *out = NULL;
    return open_draft(directory, path, path, access, out, err);
}

ls_status ls_draft_open(const char *path, ls_access access, ls_draft **out, ls_error *err)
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
    ls_remove_stale_drafts(directory, slash + 1);
    const ls_status status = open_draft(directory, target, path, access, out, err);
    (void)close(directory);
    return status;
}

ls_status ls_draft_write_at(ls_draft *draft, uint64_t offset, const void *bytes, size_t size,
                            ls_error *err)
{
    return ls_file_write_at(draft->descriptor, draft->path, offset, bytes, size, err);
}

int ls_draft_descriptor(const ls_draft *draft)
{
    return draft->descriptor;
}

ls_status ls_draft_commit(ls_draft *draft, ls_error *err)
{
    const int directory = draft->file.directory;
    if (fsync(draft->descriptor) != 0 ||
        renameat(directory, draft->file.name, directory, draft->name) != 0)
        return ls_system_error(err, "write", draft->path);
    forget_temporary(draft);
    /* Some network file systems cannot sync a directory. */
    if (fsync(directory) == 0 || errno == EINVAL) return LS_OK;
    return ls_system_error(err, "sync the directory of", draft->path);
}

void ls_draft_destroy(ls_draft *draft)
{
    if (!draft) return;
    if (*draft->file.name) (void)unlinkat(draft->file.directory, draft->file.name, 0);
    forget_temporary(draft);
    if (draft->descriptor >= 0) (void)close(draft->descriptor);
    if (draft->file.directory >= 0) (void)close(draft->file.directory);
    free(draft);
}
