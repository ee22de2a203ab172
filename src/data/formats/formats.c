#include "data/formats/formats.h"

#include <strings.h>

#include "data/formats/foreign.h"
#include "data/formats/members.h"
#include "data/formats/partitions.h"
#include "data/io/paths.h"

/* How a format is recognised. */
typedef enum signature { FIRST_BYTES, ZIP_MEMBER, FIRST_TEXT } signature;

typedef struct format {
    const char *name;
    bool (*matches)(ls_text signature);
    ls_status (*read)(const ls_read_request *request, ls_error *err);
    signature told_by;
    bool has_header;
    bool has_empty_shards; /* a file of no bytes is one that was dealt no rows */
} format;

static bool is_workbook(ls_text member)
{
    return strcasecmp(member.bytes, LS_XLSX_WORKBOOK) == 0;
}

static bool is_any_text(ls_text start)
{
    (void)start;
    return true;
}

/* The first that matches counts. A TFRecord's first bytes can look like any of the others, and only
 * it has a checksum to go by. */
static const format formats[] = {
    {"TFRecord", ls_is_tfrecord, ls_read_tfrecord, FIRST_BYTES, .has_empty_shards = true},
    {"IDX", ls_is_idx, ls_read_idx, FIRST_BYTES},
    {"Parquet", ls_is_parquet, ls_read_parquet, FIRST_BYTES},
    {"xlsx", is_workbook, ls_read_xlsx, ZIP_MEMBER, .has_header = true},
    {"JSON", ls_is_json_objects, ls_read_json_objects, FIRST_TEXT, .has_empty_shards = true},
    {"JSON arrays", ls_is_json_arrays, ls_read_json_arrays, FIRST_TEXT, .has_empty_shards = true},
    {"text", is_any_text, ls_read_csv, FIRST_TEXT, .has_header = true},
};

static const format *find_format(signature kind, ls_text text)
{
    for (const format *each = formats; each < formats + LS_COUNT(formats); each++)
        if (each->told_by == kind && each->matches(text)) return each;
    return NULL;
}

typedef struct loading {
    ls_read_request request; /* what all the files share, and the labels of the one in hand */
    ls_partitions partitions;
    const format *format;
    const char *first, *empty; /* the first files with and without content */
} loading;

static ls_status read_as(loading *in, const format *own, ls_read_request request, ls_error *err)
{
    const char *file = request.stream->name;
    ls_arena *arena = &request.table->arena;
    if (!in->first) {
        in->first = file;
        in->format = own;
    }
    if (own != in->format)
        return ls_fail(err, LS_BAD_DATA, "%s and %s are in different formats, %s and %s", in->first,
                       file, in->format->name, own->name);
    if (own->read == ls_read_idx && !request.labels)
        request.labels = ls_sibling_labels(file, arena);
    LS_TRY(ls_arena_check(arena, err));
    if (own->read != ls_read_idx && request.labels)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "%s is not IDX, so it takes no file of labels; name its label column with "
                       "--label",
                       file);
    LS_TRY(ls_partitions_note(&in->partitions, file, request.table, err));
    return own->read(&request, err);
}

static ls_status read_text(loading *in, ls_read_request request, ls_error *err)
{
    ls_decoder *text = request.text;
    LS_TRY(ls_decoder_open(text, request.stream, request.options->encoding, err));
    LS_TRY(ls_decoder_fill(text, LS_STREAM_CHUNK, err));
    const ls_text start = {text->window.bytes, ls_min(text->window.length, LS_STREAM_CHUNK)};
    /* Whoever gives a delimiter knows better than these signs, which a table could also show. */
    if (!request.options->delimiter)
        LS_TRY(ls_refuse_foreign_text(request.stream->name, start, err));
    return read_as(in, find_format(FIRST_TEXT, start), request, err);
}

static ls_status read_stream(void *context, ls_stream *stream, ls_error *err);

static ls_status read_archive(loading *in, ls_read_request request, ls_error *err)
{
    ls_archive *archive = request.archive;
    LS_TRY(ls_archive_open(archive, request.stream, &request.options->budget, err));
    if (archive->is_zip) LS_TRY(ls_archive_first(archive, err));
    while (archive->member) {
        const format *own = find_format(ZIP_MEMBER, ls_text_of(archive->member));
        if (own) return read_as(in, own, request, err);
        LS_TRY(ls_refuse_foreign_zip(request.stream->name, archive->member, err));
        LS_TRY(ls_archive_next(archive, err));
    }
    const ls_member_visitor visitor = {
        .visit = read_stream, .context = in, .names = &request.table->arena};
    return ls_visit_members(archive, &request.options->budget, visitor, err);
}

/* An archive's members come here too, to a depth that their streams limit. */
static ls_status read_stream(void *context, ls_stream *stream, ls_error *err)
{
    loading *in = context;
    const ls_text start = ls_stream_window(stream);
    if (start.length == 0) {
        if (!in->empty) in->empty = stream->name;
        return LS_OK;
    }
    ls_read_request request = in->request;
    request.stream = stream;
    const format *own = find_format(FIRST_BYTES, start);
    if (own && !ls_is_tar(start)) return read_as(in, own, request, err);
    if (ls_is_zip(start) || ls_is_tar(start)) {
        ls_archive archive;
        request.archive = &archive;
        const ls_status status = read_archive(in, request, err);
        ls_archive_close(&archive);
        return status;
    }
    LS_TRY(ls_refuse_foreign_bytes(stream->name, start, err));
    ls_decoder text;
    request.text = &text;
    const ls_status status = read_text(in, request, err);
    ls_decoder_close(&text);
    return status;
}

static ls_status read_each(loading *in, const char *const *paths, const char *const *labels,
                           size_t count, ls_error *err)
{
    ls_table *table = in->request.table;
    for (size_t i = 0; i < count; i++) {
        ls_stream stream;
        in->request.labels = labels ? labels[i] : NULL;
        ls_status status = ls_stream_open(&stream, paths[i], err);
        if (status == LS_OK) status = read_stream(in, &stream, err);
        ls_stream_close(&stream);
        LS_TRY(status);
    }
    if (!in->format || (in->empty && !in->format->has_empty_shards))
        return ls_fail(err, LS_BAD_DATA, "%s is empty", in->empty);
    if (table->first_row + table->rows > 0) return ls_partitions_add(&in->partitions, table, err);
    if (table->skipped_rows > 0)
        return ls_fail(err, LS_BAD_DATA, "every row is bad, such as %s", table->first_skipped);
    return ls_fail(err, LS_BAD_DATA, "%s has %s", in->first,
                   in->format->has_header ? "a header but no rows" : "no rows");
}

ls_status ls_read_files(const char *const *paths, const char *const *labels, size_t count,
                        const ls_data_options *options, ls_text_filter filter, ls_table *table,
                        ls_error *err)
{
    loading in = {.request = {.options = options, .filter = filter, .table = table}};
    const ls_status status = read_each(&in, paths, labels, count, err);
    ls_partitions_release(&in.partitions, table);
    return status;
}
