/* Files, with errors that name them. */
#ifndef LS_BASE_FILE_H
#define LS_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lockstep/status.h"

/* "cannot ACTION PATH: reason", from errno. Never LS_OK. */
ls_status ls_system_error(ls_error *err, const char *action, const char *path);

/* Refuses an address such as gs://bucket/name, which the system would take for a local path. */
ls_status ls_require_local(const char *path, ls_error *err);

bool ls_is_directory(const char *path);

/* Makes the directory and any missing parents. */
ls_status ls_make_directories(const char *path, ls_error *err);

/* Reads until `size` bytes have come or the file ends. `path` is for messages. */
ls_status ls_file_read(int descriptor, const char *path, void *bytes, size_t size, size_t *got,
                       ls_error *err);

/* Both move exactly `size` bytes at `offset`. Threads may share the descriptor. */
ls_status ls_file_read_at(int descriptor, const char *path, uint64_t offset, void *bytes,
                          size_t size, ls_error *err);
ls_status ls_file_write_at(int descriptor, const char *path, uint64_t offset, const void *bytes,
                           size_t size, ls_error *err);

/* A file that appears whole or not at all. Until it is committed it has this suffix. */
#define LS_DRAFT_SUFFIX ".partial"
typedef struct ls_draft ls_draft;

ls_status ls_draft_create(const char *path, ls_draft **out, ls_error *err);
ls_status ls_draft_write_at(ls_draft *draft, uint64_t offset, const void *bytes, size_t size,
                            ls_error *err);

/* Syncs the file, renames it and syncs its directory. */
ls_status ls_draft_commit(ls_draft *draft, ls_error *err);

/* Removes the file unless it was committed. */
void ls_draft_destroy(ls_draft *draft);

#endif
