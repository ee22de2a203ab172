/* Reads TFRecords of tf.train.Example. A record is a row, and each feature that any record has is a
 * column. The columns are kept in order of name.
 *
 * Example {1 Features {1* entry {1 name, 2 Feature {1 bytes, 2 floats or 3 integers {1* value}}}}}
 *
 * As in any protocol buffer, unknown fields are skipped, numbers may be packed or not, and a
 * message that comes twice is the two joined. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/proto/protobuf.h"
#include "data/formats/typed_cells.h"
#include "data/io/record_frame.h"
#include "data/table/table.h"

typedef struct tf_feature {
    ls_text name;
    size_t count; /* of values */

    /* What is left to read at each level. */
    uint64_t kind;
    ls_proto entry, feature, list, packed;
} tf_feature;

enum { BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };

/* Moves `inner` to the next message that is field `number` of `outer`, unless it has failed. */
static bool enter(ls_proto *outer, uint64_t number, ls_proto *inner)
{
    ls_proto_field field;
    while (!inner->failed && ls_proto_next(outer, &field)) {
        if (field.number != number) continue;
        *inner = field.bytes;
        return true;
    }
    return false;
}

/* Moves to the feature's next list. It can be of one kind only. */
static bool enter_list(tf_feature *own)
{
    do {
        ls_proto_field field;
        while (!own->list.failed && ls_proto_next(&own->feature, &field)) {
            if (field.number > INT64_LIST) continue;
            own->list = field.bytes;
            own->list.failed |= own->kind != 0 && own->kind != field.number;
            own->kind = field.number;
            return true;
        }
    } while (!own->list.failed && enter(&own->entry, 2, &own->feature));
    return false;
}

/* Gives the bits of a number, or bytes. False at the end, and at a fault. */
static bool next_field(tf_feature *own, ls_proto_field *value)
{
    while (own->packed.left == 0 && !own->packed.failed) {
        if (!ls_proto_next(&own->list, value)) {
            if (!enter_list(own)) return false;
            continue;
        }
        if (value->number != 1) continue;
        const ls_proto_type single = own->kind == BYTES_LIST   ? LS_PROTO_BYTES
                                     : own->kind == FLOAT_LIST ? LS_PROTO_FIXED32
                                                               : LS_PROTO_VARINT;
        if (value->type == single) return true;
        own->packed = value->bytes;
    }
    value->value =
        own->kind == FLOAT_LIST ? ls_proto_fixed(&own->packed, 4) : ls_proto_varint(&own->packed);
    return !own->packed.failed;
}

/* Gives the next of its `count` values. */
static ls_typed_value next_value(tf_feature *feature, ls_spelling *room)
{
    ls_proto_field value = {0};
    if (!next_field(feature, &value)) return ls_no_value();
    if (feature->kind == BYTES_LIST) return (ls_typed_value){ls_proto_as_text(value.bytes)};
    if (feature->kind == INT64_LIST) return ls_signed_value((int64_t)value.value, room);
    const uint32_t bits = (uint32_t)value.value;
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return (ls_typed_value){.number = ls_widen_float(number)};
}

static bool parse_entry(ls_proto entry, tf_feature *out)
{
    *out = (tf_feature){.entry = entry};
    tf_feature trial = *out;
    for (ls_proto_field value; next_field(&trial, &value);)
        out->count++;
    ls_proto name = {0};
    while (enter(&entry, 1, &name))
        continue;
    out->name = ls_proto_as_text(name);
    return !(entry.failed || name.failed || trial.feature.failed || trial.list.failed ||
             trial.packed.failed);
}

/* Fills `features`, having checked all of them. Fails with LS_BAD_DATA and no place. */
static ls_status parse_example(ls_text bytes, ls_buffer *features, ls_error *err)
{
    ls_proto example = {.next = (const unsigned char *)bytes.bytes, .left = bytes.length},
             map = {0}, entry = {0};
    features->size = 0;
    while (!entry.failed && enter(&example, 1, &map)) {
        while (enter(&map, 1, &entry)) {
            tf_feature feature;
            entry.failed |= !parse_entry(entry, &feature);
            if (features->size == LS_MOST_COLUMNS * sizeof feature)
                return ls_fail(err, LS_BAD_DATA, "it has more than %d features", LS_MOST_COLUMNS);
            if (!ls_buffer_append(features, &feature, sizeof feature)) return ls_fail_memory(err);
        }
    }
    if (example.failed || map.failed || entry.failed)
        return ls_fail(err, LS_BAD_DATA, "it is not a tf.train.Example");
    /* Field 2 of a SequenceExample holds most of its data, which must not be passed over. */
    example = (ls_proto){.next = (const unsigned char *)bytes.bytes, .left = bytes.length};
    if (!enter(&example, 2, &map) || map.failed) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "it is a tf.train.SequenceExample, and only Example is read");
}

enum { LONGEST_RECORD = 64 << 20, BYTES_BETWEEN_CHECKS = 64 << 10 };

typedef struct reader {
    ls_stream *stream;
    ls_cell_maker maker;
    bool skips;
    size_t record;   /* from 0 */
    uint64_t offset; /* of that record, in the unpacked bytes */
    ls_buffer features;
} reader;

static bool is_tfrecord(ls_text start)
{
    if (ls_starts_record(start)) return true;
    /* A first length that fails its checksum is still short, and followed by an Example's tags. */
    static const char zeros[4] = {0};
    return start.length > LS_RECORD_HEADER_SIZE &&
           memcmp(start.bytes + 4, zeros, sizeof zeros) == 0 &&
           start.bytes[LS_RECORD_HEADER_SIZE] == '\n';
}

static ls_status place(const reader *in, ls_status status, ls_error *err)
{
    if (status == LS_BAD_DATA)
        ls_error_prefix(err, "{file:%s}, record {row:%zu} at byte %" PRIu64 "%s", in->stream->name,
                        in->record + 1, in->offset,
                        in->stream->layers > 0 ? " of the unpacked data" : "");
    return status;
}

/* Brings the whole record into the window, unless the file ends first. These faults hide where the
 * next record starts, so neither can be skipped. */
static ls_status load_record(const reader *in, ls_text *out, ls_error *err)
{
    ls_stream *stream = in->stream;
    uint64_t length = 0;
    if (stream->available >= LS_RECORD_HEADER_SIZE) {
        if (!ls_starts_record((ls_text){stream->next, stream->available}))
            return place(
                in,
                ls_fail(err, LS_BAD_DATA,
                        "its length fails its checksum, so the file is damaged from here on"),
                err);
        length = ls_record_length(stream->next);
    }
    if (length > LONGEST_RECORD)
        return place(in,
                     ls_fail(err, LS_BAD_DATA, "it has %" PRIu64 " bytes, and %d MiB is the most",
                             length, LONGEST_RECORD >> 20),
                     err);
    const size_t size = LS_RECORD_HEADER_SIZE + length + LS_RECORD_FOOTER_SIZE;
    LS_TRY(ls_stream_fill(stream, size, err));
    if (stream->available >= size) *out = (ls_text){stream->next + LS_RECORD_HEADER_SIZE, length};
    return LS_OK;
}

static ls_status check_record(reader *in, ls_text record, ls_error *err)
{
    if (!record.bytes)
        return ls_fail(
            err, LS_BAD_DATA,
            in->skips ? "the file ends inside it"
                      : "the file ends inside it; --on-bad-row skip takes the records before it");
    if (!ls_checksum_follows(record.bytes, record.length))
        return ls_fail(err, LS_BAD_DATA, "it fails its checksum");
    LS_TRY(parse_example(record, &in->features, err));
    tf_feature *features = in->features.data;
    for (size_t i = 0; i < in->features.size / sizeof *features; i++) {
        features[i].name = ls_text_trim(features[i].name);
        if (features[i].name.length == 0 || !ls_is_clean_text(features[i].name))
            return ls_fail(err, LS_BAD_DATA, "the name of a feature is empty or not UTF-8");
    }
    return LS_OK;
}

static ls_status find_column(const reader *in, ls_text name, ls_column **out, ls_error *err)
{
    ls_table *table = in->maker.table;
    const int32_t index = ls_dictionary_find(&table->names, name);
    if (index < 0 && ls_table_column_count(table) == LS_MOST_COLUMNS)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}, record {row:%zu}: more than %d columns",
                       in->stream->name, in->record + 1, LS_MOST_COLUMNS);
    *out = index >= 0 ? ls_table_column_at(table, (size_t)index)
                      : ls_table_add_column(table, name, LS_CELL_WORD, 1);
    return *out ? LS_OK : ls_fail_memory(err);
}

static ls_status add_feature(reader *in, tf_feature *feature, ls_error *err)
{
    ls_cell_maker *maker = &in->maker;
    ls_column *column = NULL;
    LS_TRY(find_column(in, feature->name, &column, err));
    if (ls_cells_made(column) > maker->table->rows) return LS_OK;
    LS_TRY(ls_put_missing(maker, column, err));
    ls_spelling room;
    if (feature->count == 1) return ls_put_value(maker, column, next_value(feature, &room), err);
    for (size_t i = 0; i < feature->count; i++)
        LS_TRY(ls_put_item(maker, next_value(feature, &room), err));
    return ls_put_list(maker, column, err);
}

static ls_status add_row(reader *in, ls_error *err)
{
    ls_table *table = in->maker.table;
    if (table->rows == LS_MOST_ROWS)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: more than %d rows", in->stream->name,
                       LS_MOST_ROWS);
    if (!ls_table_add_origin(table, (ls_row_origin){.file = in->stream->name,
                                                    .row = table->rows,
                                                    .rows_before = in->record}))
        return ls_fail_memory(err);
    /* Backwards, because the last entry for a name is the one that counts. */
    tf_feature *features = in->features.data;
    for (size_t i = in->features.size / sizeof *features; i-- > 0;)
        LS_TRY(add_feature(in, &features[i], err));
    table->rows++;
    return LS_OK;
}

static ls_status take_record(reader *in, ls_text record, ls_error *err)
{
    ls_error fault;
    const ls_status status = place(in, check_record(in, record, &fault), &fault);
    if (status == LS_OK) return add_row(in, err);
    if (status == LS_BAD_DATA && in->skips)
        return ls_table_count_skipped(in->maker.table, 1, fault.message, err);
    return ls_error_pass(err, &fault);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(ls_column *const *)a)->name, (*(ls_column *const *)b)->name);
}

/* Writers put features in any order, and in another from run to run. */
static ls_status sort_columns(ls_table *table, ls_error *err)
{
    const size_t count = ls_table_column_count(table);
    if (count < 2) return LS_OK;
    qsort(table->columns.data, count, sizeof(ls_column *), compare_names);
    ls_dictionary names = {0};
    for (size_t i = 0; i < count; i++) {
        if (ls_dictionary_add(&names, ls_text_of(ls_table_column_at(table, i)->name)) >= 0)
            continue;
        ls_dictionary_release(&names);
        return ls_fail_memory(err);
    }
    for (size_t i = 0; i < count; i++)
        ls_table_column_at(table, i)->name = ls_dictionary_at(&names, i).bytes;
    ls_dictionary_release(&table->names);
    table->names = names;
    return LS_OK;
}

static ls_status read_file(reader *in, ls_error *err)
{
    ls_table *table = in->maker.table;
    for (uint64_t checked_at = 0;; in->record++) {
        LS_TRY(ls_stream_fill(in->stream, LS_RECORD_HEADER_SIZE, err));
        if (in->stream->available == 0) break;
        if (in->offset == 0 || in->offset - checked_at >= BYTES_BETWEEN_CHECKS) {
            checked_at = in->offset;
            if (ls_table_is_full(table)) LS_TRY(ls_table_pass_on(table, err));
        }
        ls_text record = {0};
        LS_TRY(load_record(in, &record, err));
        LS_TRY(take_record(in, record, err));
        if (!record.bytes) break;
        const size_t size = LS_RECORD_HEADER_SIZE + record.length + LS_RECORD_FOOTER_SIZE;
        ls_stream_consume(in->stream, size);
        in->offset += size;
    }
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        LS_TRY(ls_put_missing(&in->maker, ls_table_column_at(table, i), err));
    return sort_columns(table, err);
}

static ls_status read_tfrecord(const ls_read_request *request, ls_error *err)
{
    reader in = {.stream = request->stream,
                 .maker = ls_cell_maker_for(request->table, request->options, request->filter),
                 .skips = request->options->skips_bad_rows};
    const ls_status status = read_file(&in, err);
    ls_cell_maker_release(&in.maker);
    ls_buffer_release(&in.features);
    return status;
}

const ls_format ls_tfrecord_format = {.name = "TFRecord",
                                      .sniff = is_tfrecord,
                                      .read = read_tfrecord,
                                      .has_empty_shards = true,
                                      .adds_columns = true};
