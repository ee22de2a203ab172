#include "data/formats.h"

#include "data/paths.h"

typedef enum format { UNKNOWN, TFRECORD, IDX, PARQUET, TEXT } format;
static const char *const format_names[] = {"unknown", "TFRecord", "IDX", "Parquet", "text"};

typedef struct loading {
    const ls_settings *settings;
    ls_text_filter filter;
    ls_table *table;
    format format;
    const char *first, *empty; /* the first files with and without content */
} loading;

/* A TFRecord's first bytes can look like any of the others, and only it has a checksum to go by. */
static format format_of(const ls_stream *stream)
{
    if (ls_is_tfrecord(stream)) return TFRECORD;
    if (ls_is_idx(stream)) return IDX;
    return ls_is_parquet(stream) ? PARQUET : TEXT;
}

/* Formats that people try, by their first bytes. */
static ls_status refuse_foreign(const ls_stream *stream, ls_error *err)
{
    static const char *const formats[][2] = {{"PK\x03\x04", "a zip archive or a spreadsheet"},
                                             {"\x93NUMPY", "a NumPy array"},
                                             {"PARE\x15", "encrypted Parquet"},
                                             {"\xfd\x37zXZ", "xz data"},
                                             {"BZh91AY&SY", "bzip2 data"}};
    const char *found =
        ls_stream_starts_with(stream, "ARROW1\0", 7) ? "an Arrow or Feather file" : NULL;
    for (size_t i = 0; i < LS_COUNT(formats); i++)
        if (ls_stream_starts_with(stream, formats[i][0], strlen(formats[i][0])))
            found = formats[i][1];
    if (!found) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s is %s; save it as CSV, Parquet or TFRecord, plain or with gzip or zstd",
                   stream->name, found);
}

static ls_status read_stream(loading *in, ls_stream *stream, const char *labels, ls_error *err)
{
    ls_table *table = in->table;
    const format own = format_of(stream);
    if (own == TEXT) LS_TRY(refuse_foreign(stream, err));
    if (!in->first) {
        in->first = stream->name;
        in->format = own;
    }
    if (own != in->format)
        return ls_fail(err, LS_BAD_DATA, "%s and %s are in different formats, %s and %s", in->first,
                       stream->name, format_names[in->format], format_names[own]);
    if (own == IDX && !labels) labels = ls_sibling_labels(stream->name, &table->arena);
    LS_TRY(ls_arena_check(&table->arena, err));
    if (own == IDX) return ls_read_idx(stream, labels, table, err);
    if (labels)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "%s is not IDX, so it takes no file of labels; name its label column with "
                       "--label",
                       stream->name);
    if (own == TFRECORD) return ls_read_tfrecord(stream, in->settings, in->filter, table, err);
    if (own == PARQUET) return ls_read_parquet(stream, in->settings, in->filter, table, err);
    return ls_read_csv(stream, in->settings, in->filter, table, err);
}

ls_status ls_read_files(const char *const *paths, const char *const *labels, size_t count,
                        const ls_settings *settings, ls_text_filter filter, ls_table *table,
                        ls_error *err)
{
    loading in = {settings, filter, table};
    for (size_t i = 0; i < count; i++) {
        ls_stream stream;
        ls_status status = ls_stream_open(&stream, paths[i], err);
        if (status == LS_OK && stream.available > 0)
            status = read_stream(&in, &stream, labels ? labels[i] : NULL, err);
        else if (!in.empty)
            in.empty = stream.name;
        ls_stream_close(&stream);
        if (status != LS_OK) return status;
    }
    /* Only of TFRecords is an empty file a sound one: a shard that was dealt no rows. */
    if (in.empty && in.format != TFRECORD)
        return ls_fail(err, LS_BAD_DATA, "%s is empty", in.empty);
    if (table->first_row + table->rows > 0) return LS_OK;
    if (table->skipped_rows > 0)
        return ls_fail(err, LS_BAD_DATA, "every row is bad, such as %s", table->first_skipped);
    return ls_fail(err, LS_BAD_DATA, "%s has %s", in.first,
                   in.format == TEXT ? "a header but no rows" : "no rows");
}
