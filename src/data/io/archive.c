#include "data/io/archive.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/os/file.h"
#include "data/io/archive_library.h"
#include "data/io/paths.h"
#include "data/io/spill_file.h"

enum { TAR_BLOCK = 512, TAR_CHECKSUM_AT = 148, TAR_CHECKSUM_SIZE = 8 };
enum { MOST_MEMBERS = 1 << 20, LONGEST_PATH = 4096 };

bool ls_is_zip(ls_text start)
{
    return ls_starts_with(start, "PK\3\4", 4) || ls_starts_with(start, "PK\5\6", 4);
}

/* The oldest form has no magic number, but every form has a checksum of its header. */
bool ls_is_tar(ls_text start)
{
    if (start.length < TAR_BLOCK || !memchr(start.bytes, 0, TAR_CHECKSUM_AT)) return false;
    if (memcmp(start.bytes + 257, "ustar", 5) == 0) return true;
    unsigned sum = 0, stored = 0;
    for (size_t i = 0; i < TAR_BLOCK; i++) {
        const bool in_checksum = i - TAR_CHECKSUM_AT < TAR_CHECKSUM_SIZE;
        sum += in_checksum ? ' ' : (unsigned char)start.bytes[i];
        if (in_checksum && ls_is_digit(start.bytes[i]))
            stored = 8 * stored + (unsigned)(start.bytes[i] - '0');
    }
    return sum == stored;
}

static ls_status refuse(const ls_archive *archive, const char *cause, ls_error *err)
{
    if (!cause && archive->api->archive_errno(archive->reader) == ENOMEM)
        return ls_fail_memory(err);
    if (!cause) cause = archive->api->archive_error_string(archive->reader);
    if (!cause) cause = "it ends early";
    const char *member = archive->member;
    return ls_fail(err, LS_BAD_DATA,
                   "{file:%s%s%s}: the %s archive is damaged or cut short (%.*s); if another "
                   "program opens it, unpack or save it there",
                   archive->stream->name, member ? "/" : "", member ? member : "",
                   archive->is_zip ? "zip" : "tar", (int)strcspn(cause, "\n"), cause);
}

/* libarchive gives names in the encoding of the locale, and loses those that it cannot. */
static int read_header(const ls_archive *archive, struct archive_entry **entry, const char **path)
{
    const locale_t before = uselocale(archive->utf8);
    const int found = archive->api->archive_read_next_header(archive->reader, entry);
    *path = found == ARCHIVE_OK || found == ARCHIVE_WARN
                ? archive->api->archive_entry_pathname(*entry)
                : NULL;
    (void)uselocale(before);
    return found;
}

ls_status ls_archive_next(ls_archive *archive, ls_error *err)
{
    const ls_libarchive *api = archive->api;
    struct archive_entry *entry = NULL;
    const char *path = NULL;
    archive->member = NULL;
    do {
        if (read_header(archive, &entry, &path) == ARCHIVE_EOF) return LS_OK;
        if (!path) return refuse(archive, NULL, err);
    } while (api->archive_entry_filetype(entry) == AE_IFDIR);
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    if (strlen(path) > LONGEST_PATH) return refuse(archive, "a name is too long", err);
    archive->member = path;
    archive->size = archive->unread = (uint64_t)api->archive_entry_size(entry);
    archive->is_link =
        api->archive_entry_filetype(entry) == AE_IFLNK || api->archive_entry_hardlink(entry);
    if (!api->archive_entry_is_encrypted(entry)) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "{file:%s/%s} is encrypted; unpack it with its password first",
                   archive->stream->name, path);
}

ls_status ls_archive_first(ls_archive *archive, ls_error *err)
{
    const ls_libarchive *api = archive->api;
    const int descriptor = archive->stream->descriptor;
    if (archive->reader) (void)api->archive_read_free(archive->reader);
    archive->member = NULL;
    struct archive *reader = archive->reader = api->archive_read_new();
    if (!reader) return ls_fail_memory(err);
    if (lseek(descriptor, 0, SEEK_SET) != 0)
        return ls_system_error(err, "read", archive->stream->name);
    const bool supported =
        archive->is_zip
            ? api->archive_read_support_format_zip_seekable(reader) == ARCHIVE_OK
            : api->archive_read_support_format_tar(reader) == ARCHIVE_OK &&
                  api->archive_read_set_options(reader, "read_concatenated_archives") == ARCHIVE_OK;
    if (!supported) return ls_fail_memory(err);
    if (api->archive_read_open_fd(reader, descriptor, 64 << 10) == ARCHIVE_OK)
        return ls_archive_next(archive, err);
    if (api->archive_errno(reader) == ENOMEM) return ls_fail_memory(err);
    return refuse(archive,
                  archive->is_zip ? "its end has no list of members" : "its first header is wrong",
                  err);
}

ls_status ls_archive_find(ls_archive *archive, const char *member, ls_error *err)
{
    LS_TRY(ls_archive_first(archive, err));
    while (archive->member && strcasecmp(archive->member, member) != 0)
        LS_TRY(ls_archive_next(archive, err));
    return LS_OK;
}

/* libarchive takes a tar file that is cut between two members for a whole one. */
static ls_status check_tar_end(const ls_archive *archive, ls_error *err)
{
    static const char zeros[TAR_BLOCK];
    const ls_stream *stream = archive->stream;
    const off_t size = lseek(stream->descriptor, 0, SEEK_END);
    if (size < 0) return ls_system_error(err, "read", stream->name);
    char block[TAR_BLOCK];
    LS_TRY(ls_file_read_at(stream->descriptor, stream->name, (uint64_t)size - TAR_BLOCK, block,
                           TAR_BLOCK, err));
    return memcmp(block, zeros, TAR_BLOCK) == 0 ? LS_OK
                                                : refuse(archive, "it has no end mark", err);
}

/* No member is read beyond its stated size, so the sizes can be judged before any is unpacked. */
static ls_status check_members(ls_archive *archive, ls_error *err)
{
    const ls_stream *stream = archive->stream;
    LS_TRY(ls_archive_first(archive, err));
    for (size_t count = 0; archive->member; count++) {
        if (count == MOST_MEMBERS)
            return ls_fail(err, LS_BAD_DATA, "{file:%s} has more than %d members; unpack it first",
                           stream->name, MOST_MEMBERS);
        LS_TRY(ls_stream_check_unpacked(stream, archive->size, err));
        stream->sizes->members += archive->size;
        LS_TRY(ls_stream_check_unpacked(stream, stream->sizes->members, err));
        LS_TRY(ls_archive_next(archive, err));
    }
    return archive->is_zip ? LS_OK : check_tar_end(archive, err);
}

ls_status ls_archive_open(ls_archive *archive, ls_stream *stream, const ls_budget *budget,
                          ls_error *err)
{
    *archive = (ls_archive){.stream = stream,
                            .is_zip = ls_is_zip(ls_stream_window(stream)),
                            .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)};
    LS_TRY(ls_libarchive_load(stream->name, &archive->api, err));
    LS_TRY(ls_stream_make_seekable(stream, budget, err));
    return check_members(archive, err);
}

void ls_archive_close(ls_archive *archive)
{
    if (archive->reader) (void)archive->api->archive_read_free(archive->reader);
    if (archive->utf8) freelocale(archive->utf8);
    *archive = (ls_archive){0};
}

static ls_status read_member(void *context, ls_buffer *to, bool *ended, ls_error *err)
{
    ls_archive *archive = context;
    if (!ls_buffer_reserve(to, LS_STREAM_CHUNK)) return ls_fail_memory(err);
    const la_ssize_t count = archive->api->archive_read_data(
        archive->reader, (char *)to->data + to->size, LS_STREAM_CHUNK);
    if (count < 0) return refuse(archive, NULL, err);
    *ended = count == 0;
    if ((uint64_t)count > archive->unread || (*ended && archive->unread > 0))
        return refuse(archive, "the member does not have its stated size", err);
    archive->unread -= (uint64_t)count;
    to->size += (size_t)count;
    return LS_OK;
}

ls_byte_source ls_archive_bytes(ls_archive *archive)
{
    return (ls_byte_source){.read = read_member, .context = archive};
}

/* An archive can only be read in its stored order. A member that comes before its turn waits in a
 * spool, so that each is unpacked once. */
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
    size_t passed;     /* those before the current one */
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
    if (!archive->member) return ls_fail(err, LS_BAD_DATA, "{file:%s} holds no data files", file);
    for (size_t place = 0; archive->member; place++) {
        const member found = {
            .name = ls_arena_format(in->visitor.names, "%s/%s", file, archive->member),
            .place = place};
        if (!found.name || !ls_buffer_append(&in->members, &found, sizeof found))
            return ls_fail_memory(err);
        if (archive->is_link)
            return ls_fail(err, LS_BAD_DATA,
                           "{file:%s} is a link; unpack the archive, or pack the file itself",
                           found.name);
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
                           "{file:%s} is in its archive twice; unpack the archive to choose one",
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
