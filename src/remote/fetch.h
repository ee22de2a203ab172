/* Reads a range of an object, from one version of it however many requests that takes. */
#ifndef LS_REMOTE_FETCH_H
#define LS_REMOTE_FETCH_H

#include "remote/http/request.h"

#define LS_UNKNOWN_SIZE UINT64_MAX

/* What the first reply said, which every later one must repeat. Starts as {0}. */
typedef struct ls_object_facts {
    bool known, serves_ranges;
    uint64_t size;
    ls_http_header version; /* its ETag, or else its date; a web server may give neither */
} ls_object_facts;

/* Takes bytes in order, with the offset of the first. */
typedef struct ls_object_sink {
    ls_status (*take)(void *context, uint64_t offset, ls_text bytes, ls_error *err);
    void *context;
} ls_object_sink;

/* The range may reach past the end. An object that no longer fits the facts gives LS_CONFLICT. */
ls_status ls_object_fetch(const char *url, ls_byte_range range, ls_object_sink sink, ls_haste haste,
                          ls_object_facts *facts, ls_error *err);

/* Appends its first bytes, `most` at most, to `start`. */
ls_status ls_object_peek(const char *url, size_t most, ls_haste haste, ls_buffer *start,
                         ls_object_facts *facts, ls_error *err);

/* By a GET of one byte, since a signed URL allows no other method. */
ls_status ls_object_look_up(const char *url, ls_object_facts *facts, ls_error *err);

/* Whether a bucket's URL can only mean the objects below it. Some tools mark a directory with an
 * empty object, so one of those counts too. */
ls_status ls_object_is_prefix(const char *url, bool *out, ls_error *err);

#endif
