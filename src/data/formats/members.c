/* An archive can only be read in its stored order. A member that comes before its turn waits in a
 * spool, so that each is unpacked once. */
#include "data/formats/members.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "data/io/paths.h"
#include "data/io/spool.h"

typedef struct member {
    const char *name;
    size_t place;    /* among the data files, as they are stored */
    ls_range stored; /* its unread bytes in the spool */
    const ls_spool *spool;
} member;

typedef struct walk {
    ls_archive *archive;
    ls_member_visitor visitor;
    ls_buffer members; /* as they are stored */
    size_t passed;     /* those before the one in hand */
    ls_spool spool;
    ls_buffer room;
} walk;

static ls_status skip_hidden(ls_archive *archive, ls_error *err)
{
    while (archive->member && ls_is_hidden_path(archive->member)) {
        LS_TRY(ls_refuse_versioned(archive->stream->name, archive->member, err));
        LS_TRY(ls_archive_next(archive, err));
    }
    return LS_OK;
}

static ls_status go_to_first(ls_archive *archive, ls_error *err)
{
    LS_TRY(ls_archive_first(archive, err));
    return skip_hidden(archive, err);
}

static ls_status go_to_next(ls_archive *archive, ls_error *err)
{
    LS_TRY(ls_archive_next(archive, err));
    return skip_hidden(archive, err);
}

static ls_status list_members(walk *in, ls_error *err)
{
    ls_archive *archive = in->archive;
    const char *file = archive->stream->name;
    LS_TRY(go_to_first(archive, err));
    if (!archive->member) return ls_fail(err, LS_BAD_DATA, "%s holds no data files", file);
    for (size_t place = 0; archive->member; place++) {
        const member found = {
            .name = ls_arena_format(in->visitor.names, "%s/%s", file, archive->member),
            .place = place};
        if (!found.name || !ls_buffer_append(&in->members, &found, sizeof found))
            return ls_fail_memory(err);
        if (archive->is_link)
            return ls_fail(err, LS_BAD_DATA,
                           "%s is a link; unpack the archive, or pack the file itself", found.name);
        LS_TRY(go_to_next(archive, err));
    }
    return LS_OK;
}

static ls_status put_aside(walk *in, member *early, ls_error *err)
{
    const ls_byte_source source = ls_archive_bytes(in->archive);
    early->spool = &in->spool;
    early->stored.first = in->spool.size;
    for (bool ended = false; !ended;) {
        in->room.size = 0;
        LS_TRY(source.read(source.context, &in->room, &ended, err));
        LS_TRY(ls_spool_add(&in->spool, (ls_text){in->room.data, in->room.size}, err));
    }
    early->stored.count = in->spool.size - early->stored.first;
    return LS_OK;
}

static ls_status read_spooled(void *context, ls_buffer *to, bool *ended, ls_error *err)
{
    member *own = context;
    const size_t count = ls_min(own->stored.count, LS_STREAM_CHUNK);
    if (!ls_buffer_reserve(to, count)) return ls_fail_memory(err);
    LS_TRY(ls_file_read_at(own->spool->descriptor, own->name, own->stored.first,
                           (char *)to->data + to->size, count, err));
    to->size += count;
    own->stored = (ls_range){own->stored.first + count, own->stored.count - count};
    *ended = own->stored.count == 0;
    return LS_OK;
}

static ls_status visit(walk *in, member *wanted, ls_error *err)
{
    member *stored = in->members.data;
    for (; in->passed < wanted->place; in->passed++) {
        if (stored[in->passed].name) LS_TRY(put_aside(in, &stored[in->passed], err));
        LS_TRY(go_to_next(in->archive, err));
    }
    const ls_byte_source source = wanted->spool
                                      ? (ls_byte_source){.read = read_spooled, .context = wanted}
                                      : ls_archive_bytes(in->archive);
    ls_stream stream;
    ls_status status =
        ls_stream_open_member(&stream, wanted->name, in->archive->stream, source, err);
    if (status == LS_OK) status = in->visitor.visit(in->visitor.context, &stream, err);
    ls_stream_close(&stream);
    wanted->name = NULL; /* it need not be put aside */
    return status;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const member *)a)->name, ((const member *)b)->name);
}

static ls_status visit_in_order(walk *in, ls_buffer *copy, ls_error *err)
{
    LS_TRY(list_members(in, err));
    if (!ls_buffer_append(copy, in->members.data, in->members.size)) return ls_fail_memory(err);
    member *sorted = copy->data;
    const size_t count = copy->size / sizeof *sorted;
    if (count > 1) qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return ls_fail(err, LS_BAD_DATA,
                           "%s is in its archive twice; unpack the archive to choose one",
                           sorted[i].name);
    LS_TRY(go_to_first(in->archive, err));
    for (size_t i = 0; i < count; i++)
        LS_TRY(visit(in, (member *)in->members.data + sorted[i].place, err));
    return LS_OK;
}

ls_status ls_visit_members(ls_archive *archive, const ls_budget *budget, ls_member_visitor visitor,
                           ls_error *err)
{
    walk in = {.archive = archive,
               .visitor = visitor,
               .spool = ls_spool_for(archive->stream->name, budget)};
    ls_buffer sorted = {0};
    const ls_status status = visit_in_order(&in, &sorted, err);
    if (in.spool.descriptor >= 0) (void)close(in.spool.descriptor);
    ls_buffer_release(&sorted);
    ls_buffer_release(&in.members);
    ls_buffer_release(&in.room);
    return status;
}
