/* Turns the DATA arguments, which may be directories, globs or URLs, into lists of files. */
#ifndef LS_DATA_IO_PATHS_H
#define LS_DATA_IO_PATHS_H

#include "base/arena.h"
#include "base/buffer.h"

/* Adds to `paths` the files that a DATA argument names, at any depth and in bytewise order, as
 * strings in `arena`. */
ls_status ls_expand_path(const char *path, ls_arena *arena, ls_buffer *paths, ls_error *err);

/* Whether the search of a directory would leave out the file at this path below it. */
bool ls_is_hidden_path(const char *path);

/* Fails if this path, below a directory or in an archive, is in the log of a table with versions.
 */
ls_status ls_refuse_versioned(const char *container, const char *path, ls_error *err);

/* The labels that go with an IDX file by MNIST's way of naming, or NULL if there are none. */
const char *ls_sibling_labels(const char *path, ls_arena *arena);

/* Whether `file` is one of `paths`, or the labels that go with one, under any name. */
bool ls_paths_reach(const ls_buffer *paths, const char *file);

#endif
