#include "base/os/access.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"

static const char acl_attribute[] = "system.posix_acl_access";

/* `needed` is the bit for the group and the bit for others. */
static void restrict_by_mode(ls_access *access, const char *path, const struct stat *facts,
                             mode_t needed)
{
    if ((facts->st_mode & needed) == needed || access->level == LS_ACCESS_OWNER) return;
    /* Under an ACL, the group's bits are a mask and say nothing of the group. */
    const bool group_may =
        (facts->st_mode & needed & S_IRWXG) && getxattr(path, acl_attribute, NULL, 0) < 0;
    if (group_may && (access->level == LS_ACCESS_EVERYONE || access->group == facts->st_gid))
        *access = (ls_access){.level = LS_ACCESS_GROUP, .group = facts->st_gid};
    else
        *access = LS_OWNER_ONLY;
}

void ls_access_restrict_by_file(ls_access *access, const char *source)
{
    struct stat facts;
    if (stat(source, &facts) == 0 && S_ISREG(facts.st_mode))
        restrict_by_mode(access, source, &facts, S_IRGRP | S_IROTH);
}

static bool lies_in(const char *path, const char *directory)
{
    const size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

void ls_access_restrict_by_parents(ls_access *access, const char *real_source,
                                   const char *destination)
{
    char parent[PATH_MAX], place[PATH_MAX];
    if (!ls_resolve_path(destination, place)) *place = '\0';
    (void)snprintf(parent, sizeof parent, "%s", real_source);
    for (char *slash = NULL; (slash = strrchr(parent, '/')) && slash > parent;) {
        *slash = '\0';
        if (lies_in(place, parent)) return;
        struct stat facts;
        if (stat(parent, &facts) == 0) restrict_by_mode(access, parent, &facts, S_IXGRP | S_IXOTH);
    }
}

void ls_access_restrict(ls_access *access, const char *source, const char *destination)
{
    char real[PATH_MAX];
    ls_access_restrict_by_file(access, source);
    if (access->level != LS_ACCESS_OWNER && realpath(source, real))
        ls_access_restrict_by_parents(access, real, destination);
}

/* umask() can only read the mask by changing it, which other threads would see. */
static mode_t read_umask(void)
{
    static const char key[] = "Umask:";
    mode_t mask = S_IRWXG | S_IRWXO;
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) return mask;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            mask = (mode_t)strtoul(line + strlen(key), NULL, 8);
    (void)fclose(status);
    return mask;
}

/* Only after creation, as until then it has another group. If that fails, it stays private. */
static void admit_group(int descriptor, gid_t group, mode_t bits)
{
    struct stat facts;
    if (fchown(descriptor, (uid_t)-1, group) == 0 && fstat(descriptor, &facts) == 0)
        (void)fchmod(descriptor, (facts.st_mode & ALLPERMS) | (bits & ~read_umask()));
}

int ls_create_file_at(int directory, const char *name, int flags, ls_access access)
{
    const int descriptor = openat(directory, name, flags | O_CREAT | O_EXCL | O_CLOEXEC,
                                  access.level == LS_ACCESS_EVERYONE ? 0666 : 0600);
    if (descriptor >= 0 && access.level == LS_ACCESS_GROUP)
        admit_group(descriptor, access.group, S_IRGRP);
    return descriptor;
}

int ls_create_directory_at(int directory, const char *name, ls_access access)
{
    if (mkdirat(directory, name, access.level == LS_ACCESS_EVERYONE ? 0777 : 0700) != 0) return -1;
    if (access.level != LS_ACCESS_GROUP) return 0;
    const int made = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (made < 0) return -1;
    admit_group(made, access.group, S_IRGRP | S_IXGRP);
    return close(made);
}

ls_status ls_create_directories(const char *path, ls_access access, ls_error *err)
{
    char *prefix = strdup(path);
    if (!prefix) return ls_fail_memory(err);
    ls_status status = LS_OK;
    const size_t length = strlen(path);
    for (size_t end = 1; end <= length && status == LS_OK; end++) {
        if (end < length && path[end] != '/') continue;
        prefix[end] = '\0';
        if (ls_create_directory_at(AT_FDCWD, prefix, access) != 0) {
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

/* The new file may have inherited an ACL from its directory that the old one lacks. */
static bool copy_acl(const char *path, int descriptor)
{
    char acl[4096];
    const ssize_t size = getxattr(path, acl_attribute, acl, sizeof acl);
    if (size >= 0) return fsetxattr(descriptor, acl_attribute, acl, (size_t)size, 0) == 0;
    if (errno == ERANGE) return false;
    (void)fremovexattr(descriptor, acl_attribute);
    return true;
}

void ls_copy_permissions(const char *path, int descriptor)
{
    struct stat old;
    if (stat(path, &old) != 0) return;
    /* Only root can give a file away. */
    const bool same_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                            fchown(descriptor, (uid_t)-1, old.st_gid) == 0;
    mode_t mode = old.st_mode & ACCESSPERMS;
    /* Any other group gets no more than everyone had. */
    if (!same_group || !copy_acl(path, descriptor))
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    (void)fchmod(descriptor, mode);
}
