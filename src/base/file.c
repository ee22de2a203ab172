#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"

ls_status ls_system_error(ls_error *err, const char *action, const char *path)
{
    const int cause = errno;
    const ls_status status = cause == ENOENT   ? LS_NOT_FOUND
                             : cause == ENOMEM ? LS_OUT_OF_MEMORY
                                               : LS_IO_ERROR;
    return ls_fail(err, status, "cannot %s %s: %s", action, path, strerror(cause));
}

ls_status ls_require_local(const char *path, ls_error *err)
{
    const char *after_scheme = path + strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789");
    if (after_scheme == path || strncmp(after_scheme, "://", 3) != 0) return LS_OK;
    return ls_fail(
        err, LS_INVALID_ARGUMENT,
        "cannot use %s: lockstep works on local files; mount the bucket (with gcsfuse or "
        "mount-s3) and give the path",
        path);
}

bool ls_is_directory(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

ls_status ls_make_directories(const char *path, ls_error *err)
{
    char *prefix = strdup(path);
    if (!prefix) return ls_fail_memory(err);
    ls_status status = LS_OK;
    const size_t length = strlen(path);
    for (size_t end = 1; end <= length && status == LS_OK; end++) {
        if (end < length && path[end] != '/') continue;
        prefix[end] = '\0';
        if (mkdir(prefix, 0777) != 0) {
            const int cause = errno == EEXIST ? ENOTDIR : errno;
            const bool exists = ls_is_directory(prefix);
            errno = cause;
            if (!exists) status = ls_system_error(err, "make the directory", prefix);
        }
        prefix[end] = path[end];
    }
    free(prefix);
    return status;
}

ls_status ls_file_read(int descriptor, const char *path, void *bytes, size_t size, size_t *got,
                       ls_error *err)
{
    for (*got = 0; *got < size;) {
        const ssize_t count = read(descriptor, (char *)bytes + *got, size - *got);
        if (count == 0) break;
        if (count > 0) *got += (size_t)count;
        if (count < 0 && errno != EINTR) return ls_system_error(err, "read", path);
    }
    return LS_OK;
}

ls_status ls_file_read_at(int descriptor, const char *path, uint64_t offset, void *bytes,
                          size_t size, ls_error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return ls_fail(err, LS_IO_ERROR, "cannot read %s: it shrank while it was open", path);
        if (count > 0) done += (size_t)count;
        if (count < 0 && errno != EINTR) return ls_system_error(err, "read", path);
    }
    return LS_OK;
}

ls_status ls_file_write_at(int descriptor, const char *path, uint64_t offset, const void *bytes,
                           size_t size, ls_error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return ls_system_error(err, "write", path);
    }
    return LS_OK;
}

struct ls_draft {
    int descriptor;
    bool committed;
    char *path, *draft_path, *directory;
    ls_arena arena;
};

ls_status ls_draft_create(const char *path, ls_draft **out, ls_error *err)
{
    *out = NULL;
    ls_draft *draft = calloc(1, sizeof *draft);
    if (!draft) return ls_fail_memory(err);
    draft->descriptor = -1;
    draft->path = ls_arena_format(&draft->arena, "%s", path);
    draft->directory = ls_arena_format(&draft->arena, "%s", path);
    draft->draft_path = ls_arena_format(&draft->arena, "%s" LS_DRAFT_SUFFIX, path);
    ls_status status = ls_arena_check(&draft->arena, err);
    if (status == LS_OK) {
        draft->directory = dirname(draft->directory);
        draft->descriptor = open(draft->draft_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (draft->descriptor < 0) status = ls_system_error(err, "write", path);
    }
    if (status == LS_OK)
        *out = draft;
    else
        ls_draft_destroy(draft);
    return status;
}

ls_status ls_draft_write_at(ls_draft *draft, uint64_t offset, const void *bytes, size_t size,
                            ls_error *err)
{
    return ls_file_write_at(draft->descriptor, draft->path, offset, bytes, size, err);
}

static ls_status sync_directory(const char *path, ls_error *err)
{
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return ls_system_error(err, "sync", path);
    /* Some network file systems cannot sync a directory. */
    const bool synced = fsync(descriptor) == 0 || errno == EINVAL;
    const ls_status status = synced ? LS_OK : ls_system_error(err, "sync", path);
    (void)close(descriptor);
    return status;
}

ls_status ls_draft_commit(ls_draft *draft, ls_error *err)
{
    if (fsync(draft->descriptor) != 0 || rename(draft->draft_path, draft->path) != 0)
        return ls_system_error(err, "write", draft->path);
    draft->committed = true;
    return sync_directory(draft->directory, err);
}

void ls_draft_destroy(ls_draft *draft)
{
    if (!draft) return;
    if (draft->descriptor >= 0) {
        (void)close(draft->descriptor);
        if (!draft->committed) (void)unlink(draft->draft_path);
    }
    ls_arena_release(&draft->arena);
    free(draft);
}
