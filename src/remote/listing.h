/* Lists the objects of a bucket. */
#ifndef LS_REMOTE_LISTING_H
#define LS_REMOTE_LISTING_H

#include "base/arena.h"
#include "base/buffer.h"
#include "remote/http/patience.h"

/* Appends to `urls` a string in the arena for each object whose URL starts with `prefix`, at any
 * depth. Keys that end in a slash only mark directories, and are left out. */
ls_status ls_list_objects(const char *prefix, ls_haste haste, ls_arena *arena, ls_buffer *urls,
                          ls_error *err);

/* The same, with each one's ETag in `etags`, or "" if the store gives none. */
ls_status ls_list_versions(const char *prefix, ls_arena *arena, ls_buffer *urls, ls_buffer *etags,
                           ls_error *err);

/* Whether a bucket's URL, taken as a directory, holds any object. */
ls_status ls_has_objects_below(const char *url, bool *out, ls_error *err);

#endif
