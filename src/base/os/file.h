/* Files, with errors that name them. */
#ifndef LS_BASE_OS_FILE_H
#define LS_BASE_OS_FILE_H

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/os/atomic_file.h"
#include "lockstep/status.h"

/* "cannot ACTION PATH: reason", from errno. Never LS_OK. */
ls_status ls_system_error(ls_error *err, const char *action, const char *path);

/* Refuses an address such as gs://bucket/name, which the system would take for a local path. */
ls_status ls_require_local(const char *path, ls_error *err);

bool ls_is_directory(const char *path);
bool ls_is_plain_file(const char *path);

/* Whether a file written there would replace nothing, or an empty file such as mktemp makes. */
bool ls_is_vacant(const char *path);

/* As realpath, but what the path or its links lead to need not exist yet. False sets errno. */
bool ls_resolve_path(const char *path, char out[PATH_MAX]);

/* As opendir, for a directory that is open and stays so. */
DIR *ls_list_directory(int directory);

/* Makes the directory and any missing parents. */
ls_status ls_make_directories(const char *path, ls_error *err);

typedef struct ls_first_line {
    char text[256];
} ls_first_line;

/* For the files of /proc and /sys. It is empty if the file cannot be read. */
ls_first_line ls_read_first_line(const char *directory, const char *name);

/* Reads until `size` bytes have come or the file ends. `path` is for messages. */
ls_status ls_file_read(int descriptor, const char *path, void *bytes, size_t size, size_t *got,
                       ls_error *err);

/* Both move exactly `size` bytes at `offset`. Threads may share the descriptor. */
ls_status ls_file_read_at(int descriptor, const char *path, uint64_t offset, void *bytes,
                          size_t size, ls_error *err);
ls_status ls_file_write_at(int descriptor, const char *path, uint64_t offset, const void *bytes,
                           size_t size, ls_error *err);

/* Ends the name of any file that is not whole yet. */
#define LS_TEMPORARY_SUFFIX ".partial"

#endif
