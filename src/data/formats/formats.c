#include "data/formats/formats.h"

#include "data/formats/foreign.h"
#include "data/formats/partitions.h"
#include "data/io/archive.h"

/* The first whose `sniff` accepts a file reads it. CSV accepts any text, so it stays last. */
// clang-format off
#define FORMATS(row) \
    row(idx) \
    row(tfrecord) \
    row(parquet) \
    row(xlsx) \
    row(json_objects) \
    row(json_arrays) \
    row(csv)
// clang-format on

#define DECLARE(name) extern const ls_format ls_##name##_format;
#define ADDRESS(name) &ls_##name##_format,
FORMATS(DECLARE)
static const ls_format *const formats[] = {FORMATS(ADDRESS) NULL};

static const ls_format *find_format(ls_sniffed kind, ls_text start)
{
    const ls_format *const *each = formats;
    while (*each && ((*each)->sniffs != kind || ((*each)->sniff && !(*each)->sniff(start))))
        each++;
    return *each;
}

static ls_status refuse_labels(const char *file, ls_error *err)
{
    ls_error_set(err, LS_INVALID_ARGUMENT, "{file:%s} is not", file);
    for (size_t i = 0, listed = 0; formats[i]; i++)
        if (formats[i]->takes_labels)
            ls_error_append(err, "%s %s", listed++ ? " or" : "", formats[i]->name);
    ls_error_append(err, ", so it takes no file of labels; name its label column with --label");
    return LS_INVALID_ARGUMENT;
}

ls_status ls_reader_pool(const ls_table *table, size_t threads, ls_pool **own, ls_pool **out,
                         ls_error *err)
{
    *own = *out = NULL;
    if (threads <= 1) return LS_OK;
    ls_shared_pool *shared = table->sink ? table->sink->threads : NULL;
    LS_TRY(shared ? ls_shared_pool_start(shared, SIZE_MAX, err)
                  : ls_pool_create(threads, own, err));
    *out = shared ? shared->pool : *own;
    return LS_OK;
}

typedef struct loading {
    ls_read_request request; /* what all the files share, and the labels of the current one */
    ls_partitions partitions;
    const ls_format *format;
    const char *first, *empty; /* the first files with and without content */
    bool has_several;          /* files */
} loading;

static ls_status read_as(loading *in, const ls_format *own, ls_read_request request, ls_error *err)
{
    const char *file = request.stream->name;
    if (!in->first) {
        in->first = file;
        in->format = own;
    }
    if (own != in->format)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s} and {file:%s} are in different formats, %s and %s", in->first,
                       file, in->format->name, own->name);
    if (request.labels && !own->takes_labels) return refuse_labels(file, err);
    /* Files of text have the same columns, unless their directories add some. */
    request.table->may_change |= own->adds_columns || (in->has_several && own != &ls_csv_format);
    LS_TRY(ls_partitions_note(&in->partitions, file, request.table, err));
    return own->read(&request, err);
}

static ls_status read_text(loading *in, ls_read_request request, ls_error *err)
{
    ls_decoder *text = request.text;
    LS_TRY(ls_decoder_open(text, request.stream, request.options->encoding, err));
    LS_TRY(ls_decoder_fill(text, LS_STREAM_CHUNK, err));
    const ls_text start = {text->window.bytes, ls_min(text->window.length, LS_STREAM_CHUNK)};
    const ls_format *own = find_format(LS_SNIFF_TEXT, start);
    /* A table can look like a foreign format, and --delimiter says that it is a table. */
    if (own->is_lenient && !request.options->delimiter)
        LS_TRY(ls_refuse_foreign_text(request.stream->name, start, err));
    return read_as(in, own, request, err);
}

static ls_status read_stream(void *context, ls_stream *stream, ls_error *err);

static ls_status read_archive(loading *in, ls_read_request request, ls_error *err)
{
    ls_archive *archive = request.archive;
    LS_TRY(ls_archive_open(archive, request.stream, &request.options->budget, err));
    if (archive->is_zip) LS_TRY(ls_archive_first(archive, err));
    while (archive->member) {
        const ls_format *own = find_format(LS_SNIFF_ZIP_MEMBER, ls_text_of(archive->member));
        if (own) return read_as(in, own, request, err);
        LS_TRY(ls_refuse_foreign_zip(request.stream->name, archive->member, err));
        LS_TRY(ls_archive_next(archive, err));
    }
    request.table->may_change = true;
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
    const ls_format *own = find_format(LS_SNIFF_BYTES, start);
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
        ls_status status = ls_stream_open(&stream, paths[i], &table->arena, err);
        if (status == LS_OK) status = read_stream(in, &stream, err);
        ls_stream_close(&stream);
        LS_TRY(status);
    }
    if (!in->format || (in->empty && !in->format->has_empty_shards))
        return ls_fail(err, LS_BAD_DATA, "{file:%s} is empty", in->empty);
    if (table->first_row + table->rows > 0) return ls_partitions_add(&in->partitions, table, err);
    if (table->skipped_rows > 0)
        return ls_fail(err, LS_BAD_DATA, "every row is bad, such as %s", table->first_skipped);
    return ls_fail(err, LS_BAD_DATA, "{file:%s} has %s", in->first,
                   in->format->has_header ? "a header but no rows" : "no rows");
}

ls_status ls_read_files(const char *const *paths, const char *const *labels, size_t count,
                        const ls_data_options *options, ls_text_filter filter, ls_table *table,
                        ls_error *err)
{
    loading in = {.request = {.options = options, .filter = filter, .table = table},
                  .has_several = count > 1};
    for (size_t i = 1; i < count; i++)
        table->may_change |= strchr(paths[i], '=') != NULL;
    const ls_status status = read_each(&in, paths, labels, count, err);
    ls_partitions_release(&in.partitions, table);
    return status;
}
