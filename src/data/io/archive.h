/* Walks through the members of a zip or tar archive. Their names never reach the file system. */
#ifndef LS_DATA_IO_ARCHIVE_H
#define LS_DATA_IO_ARCHIVE_H

#include <locale.h>

#include "base/arena.h"
#include "data/io/stream.h"

bool ls_is_zip(ls_text start);
bool ls_is_tar(ls_text start);

typedef struct ls_archive {
    ls_stream *stream;
    bool is_zip;

    /* The current member, until the next. */
    const char *member; /* its path; NULL after the last */
    uint64_t size, unread;
    bool is_link;

    const struct ls_libarchive *api;
    struct archive *reader;
    locale_t utf8;
} ls_archive;

/* Takes a stream of which nothing is consumed, and checks the archive's members against the limits.
 * Close it after a failure too. */
ls_status ls_archive_open(ls_archive *archive, ls_stream *stream, const ls_budget *budget,
                          ls_error *err);
void ls_archive_close(ls_archive *archive);

/* These go to the first member and the next, in the order in which they are stored. Directories are
 * passed over. */
ls_status ls_archive_first(ls_archive *archive, ls_error *err);
ls_status ls_archive_next(ls_archive *archive, ls_error *err);

/* Goes to the first member of that path, in any case, or past the last. */
ls_status ls_archive_find(ls_archive *archive, const char *member, ls_error *err);

/* The bytes of the current member. */
ls_byte_source ls_archive_bytes(ls_archive *archive);

typedef struct ls_member_visitor {
    ls_status (*visit)(void *context, ls_stream *member, ls_error *err);
    void *context;
    ls_arena *names; /* keeps the streams' names, which are ARCHIVE/PATH */
} ls_member_visitor;

/* Reads the archive as a directory: its data files, in bytewise order of their paths. */
ls_status ls_visit_members(ls_archive *archive, const ls_budget *budget, ls_member_visitor visitor,
                           ls_error *err);

#endif
