/* Reads an archive as a directory: its data files, in bytewise order of their paths. */
#ifndef LS_DATA_FORMATS_MEMBERS_H
#define LS_DATA_FORMATS_MEMBERS_H

#include "base/arena.h"
#include "data/io/archive.h"

typedef struct ls_member_visitor {
    ls_status (*visit)(void *context, ls_stream *member, ls_error *err);
    void *context;
    ls_arena *names; /* keeps the streams' names, which are ARCHIVE/PATH */
} ls_member_visitor;

ls_status ls_visit_members(ls_archive *archive, const ls_budget *budget, ls_member_visitor visitor,
                           ls_error *err);

#endif
