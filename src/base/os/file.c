#include "base/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text/url.h"

ls_status ls_system_error(ls_error *err, const char *action, const char *path)
{
    const int cause = errno;
    const ls_status status = cause == ENOENT   ? LS_NOT_FOUND
                             : cause == ENOMEM ? LS_OUT_OF_MEMORY
                                               : LS_IO_ERROR;
    return ls_fail(err, status, "cannot %s {file:%s}: %s", action, path, strerror(cause));
}

ls_status ls_require_local(const char *path, ls_error *err)
{
    if (!ls_is_url(path)) return LS_OK;
    return ls_refuse(
        err, "cannot use {file:%s}: only data, models and outputs can be URLs; give a local path",
        ls_public_name_of(path).text);
}

bool ls_is_directory(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool ls_is_plain_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

bool ls_is_vacant(const char *path)
{
    struct stat facts;
    return stat(path, &facts) != 0 || (S_ISREG(facts.st_mode) && facts.st_size == 0);
}

static bool join(char out[PATH_MAX], const char *directory, const char *name)
{
    const char *slash = strcmp(directory, "/") == 0 ? "" : "/";
    if (snprintf(out, PATH_MAX, "%s%s%s", directory, slash, name) < PATH_MAX) return true;
    errno = ENAMETOOLONG;
    return false;
}

/* Resolves the longest start of the path that exists, and keeps the rest as it is. */
static bool resolve_start(const char *path, char out[PATH_MAX])
{
    char start[PATH_MAX], real[PATH_MAX];
    if (realpath(path, out)) return true;
    for (size_t rest = strlen(path); errno == ENOENT && rest > 0;) {
        do
            rest--;
        while (rest > 0 && path[rest - 1] != '/');
        (void)snprintf(start, sizeof start, "%.*s.", (int)rest, path);
        if (realpath(start, real)) return join(out, real, path + rest);
    }
    return false;
}

bool ls_resolve_path(const char *path, char out[PATH_MAX])
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX], next[PATH_MAX];
    for (int i = 0; i < MOST_LINKS; i++) {
        if (!resolve_start(path, out)) return false;
        const ssize_t length = readlink(out, link, sizeof link - 1);
        if (length < 0) return true;
        link[length] = '\0';
        *strrchr(out, '/') = '\0';
        if (!join(next, *link == '/' ? "/" : out, link)) return false;
        path = next;
    }
    errno = ELOOP;
    return false;
}

DIR *ls_list_directory(int directory)
{
    const int own = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing && own >= 0) (void)close(own);
    return listing;
}

ls_status ls_make_directories(const char *path, ls_error *err)
{
    return ls_create_directories(path, (ls_access){0}, err);
}

ls_first_line ls_read_first_line(const char *directory, const char *name)
{
    char path[PATH_MAX];
    ls_first_line line = {""};
    FILE *file = join(path, directory, name) ? fopen(path, "re") : NULL;
    if (file && !fgets(line.text, sizeof line.text, file)) line.text[0] = '\0';
    if (file) (void)fclose(file);
    return line;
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
            return ls_fail(err, LS_IO_ERROR, "cannot read {file:%s}: it shrank while it was open",
                           path);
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
