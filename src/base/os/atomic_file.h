/* The one way to write a file: under a temporary name of its own, and then by a rename. Readers
 * see the old file or the whole new one, however many write at once. */
#ifndef LS_BASE_OS_ATOMIC_FILE_H
#define LS_BASE_OS_ATOMIC_FILE_H

#include <stddef.h>
#include <stdint.h>

#include "base/os/access.h"

typedef struct ls_atomic_file ls_atomic_file;

/* For a path that the user chose. A link there stays, and its target is replaced. `access` is for
 * a new file: one that is replaced keeps its permissions, and one that is read-only is refused. */
ls_status ls_atomic_file_open(const char *path, ls_access access, ls_atomic_file **out,
                              ls_error *err);

/* For the last name of `path` in a directory that is already open, wherever that moves. A link
 * there is replaced, and its target left alone. */
ls_status ls_atomic_file_open_in(int directory, const char *path, ls_access access,
                                 ls_atomic_file **out, ls_error *err);

/* A file with no name, in memory, which lasts while any copy of its descriptor does. `path` is only
 * for messages. */
ls_status ls_atomic_file_open_in_memory(const char *path, ls_atomic_file **out, ls_error *err);

/* Takes over a file with no name, whose commit is to call `deliver`. */
typedef ls_status ls_courier(const char *path, int descriptor, ls_error *err);
ls_status ls_atomic_file_adopt(int descriptor, const char *path, ls_courier *deliver,
                               ls_atomic_file **out, ls_error *err);

ls_status ls_atomic_file_write_at(ls_atomic_file *atomic_file, uint64_t offset, const void *bytes,
                                  size_t size, ls_error *err);

/* Borrowed, for those who write in some other way. */
int ls_atomic_file_descriptor(const ls_atomic_file *atomic_file);

/* Syncs the file, renames it and syncs its directory. */
ls_status ls_atomic_file_commit(ls_atomic_file *atomic_file, ls_error *err);

/* The same for a file in a directory, but one that has the name by now stays in its place. */
ls_status ls_atomic_file_commit_if_absent(ls_atomic_file *atomic_file, ls_error *err);

/* Removes the file unless it was committed. */
void ls_atomic_file_destroy(ls_atomic_file *atomic_file);

/* Removes the temporary files that killed processes left, of files whose names start with `prefix`.
 */
void ls_remove_stale_temporaries(int directory, const char *prefix);

#endif
