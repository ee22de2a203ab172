/* Who may read a file that holds what was learned from other files: nobody who cannot read those.
 */
#ifndef LS_BASE_OS_ACCESS_H
#define LS_BASE_OS_ACCESS_H

#include <stdbool.h>
#include <sys/types.h>

#include "lockstep/status.h"

/* Starts as {0}, which leaves it to the umask. */
typedef struct ls_access {
    enum { LS_ACCESS_EVERYONE, LS_ACCESS_GROUP, LS_ACCESS_OWNER } level;
    gid_t group;
} ls_access;

#define LS_OWNER_ONLY ((ls_access){.level = LS_ACCESS_OWNER})

/* Shuts out those who cannot read the file, or cannot enter a directory above it. A directory that
 * is above `destination` too protects both alike, and does not count. A pipe says nothing. */
void ls_access_restrict(ls_access *access, const char *source, const char *destination);

/* As above in two calls, for a source that may be gone by the time its destination is known.
 * `real_source` is absolute and has no links. */
void ls_access_restrict_by_file(ls_access *access, const char *source);
void ls_access_restrict_by_parents(ls_access *access, const char *real_source,
                                   const char *destination);

/* As openat with O_CREAT and O_EXCL. */
int ls_create_file_at(int directory, const char *name, int flags, ls_access access);

/* As mkdirat. */
int ls_create_directory_at(int directory, const char *name, ls_access access);

/* Makes the directory and any missing parents. */
ls_status ls_create_directories(const char *path, ls_access access, ls_error *err);

/* Gives an open file the owner, group, mode and ACL of the one at `path`, as far as that lets
 * nobody new in. */
void ls_copy_permissions(const char *path, int descriptor);

#endif
