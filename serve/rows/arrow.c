/* The messages of an Arrow IPC stream or file. The numbers here are those of Arrow's Message.fbs
 * and File.fbs. */
#include "rows/arrow_arrays.h"
#include "rows/readers.h"

#define FILE_MAGIC "ARROW1"

enum { MOST_ARRAYS = 1 << 14, MOST_DEPTH = 8, MOST_DICTIONARY_BATCHES = 1 << 10 };
enum { MESSAGE_TAG = 1, MESSAGE_HEADER = 2, MESSAGE_BODY_LENGTH = 3 };
enum { TAG_SCHEMA = 1, TAG_DICTIONARY = 2, TAG_RECORDS = 3 };
enum { SCHEMA_ENDIANNESS = 0, SCHEMA_FIELDS = 1 };
enum { FIELD_NAME = 0, FIELD_DICTIONARY = 4, FIELD_CHILDREN = 5 };
enum { RECORDS_LENGTH, RECORDS_NODES, RECORDS_BUFFERS, RECORDS_COMPRESSION, RECORDS_VIEW_COUNTS };
enum { DICTIONARY_ID, DICTIONARY_RECORDS, DICTIONARY_IS_DELTA };
enum { FOOTER_SCHEMA = 1, FOOTER_DICTIONARIES = 2, FOOTER_RECORDS = 3 };
enum { PAIR_SIZE = 16 };  /* of a node, and of a buffer's place */
enum { BLOCK_SIZE = 24 }; /* of a message's place in a file, which starts with its offset */

typedef struct stream {
    batch *to;
    buffer arrays; /* each field and then its children, as a batch lists them */
    size_t dictionary_batches;
} stream;

static arrow_array *array_at(const stream *self, size_t index)
{
    return (arrow_array *)(void *)self->arrays.bytes + index;
}

static size_t array_count(const stream *self)
{
    return self->arrays.size / sizeof(arrow_array);
}

static bool refuse_stream(const stream *self)
{
    return REFUSE(self->to->why, "the body is not a whole Arrow IPC stream or file; write one with "
                                 "pyarrow.ipc.new_stream");
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it
static bool add_field(stream *self, flat field, size_t depth)
{
    refusal *why = self->to->why;
    const size_t place = array_count(self);
    if (place == MOST_ARRAYS || depth == MOST_DEPTH)
        return REFUSE_AS(why, STATUS_TOO_LARGE, "the schema has over %d fields, or %d levels",
                         MOST_ARRAYS, MOST_DEPTH);
    const flat encoding = flat_child(field, FIELD_DICTIONARY),
               children = flat_child(field, FIELD_CHILDREN);
    arrow_array array = {.name = flat_items(flat_child(field, FIELD_NAME), 1),
                         .dictionary_id = flat_integer(encoding, 0, 8, 0)};
    arrow_array values = {0};
    if (!arrow_type_of(field, encoding.at ? &values.type : &array.type) ||
        (encoding.at && (flat_count(children) > 0 || !arrow_key_type_of(encoding, &array.type))))
        return REFUSE(why,
                      "column '%.*s' has an Arrow type that cannot be read; drop it or cast it",
                      QUOTED(array.name));
    if (!buffer_reserve(&self->arrays, sizeof array) ||
        (encoding.at && !(array.dictionary = malloc(sizeof values))))
        return REFUSE_MEMORY(why);
    if (array.dictionary) *array.dictionary = values;
    *array_at(self, place) = array;
    self->arrays.size += sizeof array;
    for (size_t i = 0; i < flat_count(children); i++)
        if (!add_field(self, flat_at(children, i), depth + 1)) return false;
    array_at(self, place)->extent = array_count(self) - place - 1;
    return true;
}

static bool read_schema(stream *self, flat schema)
{
    const flat fields = flat_child(schema, SCHEMA_FIELDS);
    if (array_count(self) > 0 || flat_integer(schema, SCHEMA_ENDIANNESS, 2, 0) != 0)
        return refuse_stream(self);
    for (size_t i = 0; i < flat_count(fields); i++)
        if (!add_field(self, flat_at(fields, i), 0)) return false;
    return true;
}

/* Its bytes are NULL if there are too few. */
static span take(span *from, uint64_t size)
{
    if (size > from->length) return (span){0};
    *from = (span){from->bytes + size, from->length - size};
    return (span){from->bytes - size, size};
}

/* Gives each array its length and its buffers. */
static bool lay_out(const stream *self, flat records, span body, arrow_array *arrays, size_t count)
{
    if (flat_child(records, RECORDS_COMPRESSION).at != 0)
        return REFUSE(self->to->why,
                      "the Arrow stream is compressed; write it without compression");
    span nodes = flat_items(flat_child(records, RECORDS_NODES), PAIR_SIZE),
         places = flat_items(flat_child(records, RECORDS_BUFFERS), PAIR_SIZE),
         view_counts = flat_items(flat_child(records, RECORDS_VIEW_COUNTS), 8);
    for (size_t i = 0; i < count; i++) {
        arrow_array *array = &arrays[i];
        const span node = take(&nodes, PAIR_SIZE),
                   more = take(&view_counts, array->type.kind == ARROW_TEXT_VIEW ? 8 : 0);
        if (!node.bytes || !more.bytes) return refuse_stream(self);
        const uint32_t extra = (uint32_t)unsigned_at(more.bytes, more.length);
        array->length = unsigned_at(node.bytes, 8);
        array->body = body;
        array->places = take(&places, (array->type.buffer_count + extra) * PAIR_SIZE);
        if (!array->places.bytes) return refuse_stream(self);
    }
    return true;
}

static bool read_dictionary(stream *self, flat header, span body)
{
    if (flat_integer(header, DICTIONARY_IS_DELTA, 1, 0) != 0 ||
        ++self->dictionary_batches > MOST_DICTIONARY_BATCHES)
        return REFUSE(self->to->why, "the Arrow stream sends its dictionaries in parts; call "
                                     "combine_chunks() on the table first");
    const int64_t id = flat_integer(header, DICTIONARY_ID, 8, 0);
    for (size_t i = 0; i < array_count(self); i++) {
        const arrow_array *array = array_at(self, i);
        if (array->dictionary && array->dictionary_id == id &&
            !lay_out(self, flat_child(header, DICTIONARY_RECORDS), body, array->dictionary, 1))
            return false;
    }
    return true;
}

static bool read_records(stream *self, flat records, span body)
{
    batch *to = self->to;
    const uint64_t rows = (uint64_t)flat_integer(records, RECORDS_LENGTH, 8, 0);
    if (rows == 0) return true;
    if (!batch_admit(to, rows) || !batch_admit(to, to->rows + rows) ||
        !lay_out(self, records, body, (arrow_array *)(void *)self->arrays.bytes, array_count(self)))
        return false;
    for (size_t i = 0; i < array_count(self); i += 1 + array_at(self, i)->extent) {
        const arrow_array *array = array_at(self, i);
        batch_column *column = batch_find(to, array->name);
        if (column && column->rows > to->rows)
            return REFUSE(to->why, "the schema has the column '%.*s' twice", QUOTED(array->name));
        for (uint64_t row = 0; column && row < rows; row++)
            if (!arrow_put_row(to, column, array, row) || !batch_end_row(to, column)) return false;
    }
    to->rows += rows;
    return true;
}

static bool read_message(stream *self, span *rest)
{
    const span size = span_take(rest, "\xff\xff\xff\xff") ? take(rest, 4) : (span){0};
    if (!size.bytes) return refuse_stream(self);
    const flat message = flat_root(take(rest, unsigned_at(size.bytes, 4))),
               header = flat_child(message, MESSAGE_HEADER);
    const span body = take(rest, (uint64_t)flat_integer(message, MESSAGE_BODY_LENGTH, 8, 0));
    switch (body.bytes && header.at ? flat_integer(message, MESSAGE_TAG, 1, 0) : 0) {
    case TAG_SCHEMA: return read_schema(self, header);
    case TAG_DICTIONARY: return read_dictionary(self, header, body);
    case TAG_RECORDS: return read_records(self, header, body);
    default: return refuse_stream(self);
    }
}

static bool read_stream(stream *self, span rest)
{
    const uint64_t end_mark = 0xffffffff; /* how a message of no bytes would start */
    while (rest.length > 0 && (rest.length < 8 || unsigned_at(rest.bytes, 8) != end_mark))
        if (!read_message(self, &rest)) return false;
    return true;
}

/* Each must lie after the last, or a short file could have one message read any number of times. */
static bool read_blocks(stream *self, span file, flat list)
{
    const span blocks = flat_items(list, BLOCK_SIZE);
    span rest = file;
    for (size_t at = 0; at < blocks.length; at += BLOCK_SIZE) {
        const uint64_t offset = unsigned_at(blocks.bytes + at, 8),
                       passed = file.length - rest.length;
        if (offset < passed || !take(&rest, offset - passed).bytes) return refuse_stream(self);
        if (!read_message(self, &rest)) return false;
    }
    return true;
}

/* A file ends with a footer, the footer's size and the magic again. Only the footer can be relied
 * on: the bytes before it are not a stream as Polars writes them. */
static bool read_file(stream *self, span file)
{
    const size_t tail = 4 + strlen(FILE_MAGIC);
    if (file.length < tail) return refuse_stream(self);
    const char *end = file.bytes + file.length - tail;
    const uint64_t size = unsigned_at(end, 4);
    if (!span_is((span){end + 4, tail - 4}, FILE_MAGIC) || size > file.length - tail)
        return refuse_stream(self);
    const flat footer = flat_root((span){end - size, size});
    return read_schema(self, flat_child(footer, FOOTER_SCHEMA)) &&
           read_blocks(self, file, flat_child(footer, FOOTER_DICTIONARIES)) &&
           read_blocks(self, file, flat_child(footer, FOOTER_RECORDS));
}

bool read_arrow(batch *to, span bytes)
{
    stream self = {.to = to};
    span start = bytes;
    const bool whole = (span_take(&start, FILE_MAGIC) ? read_file : read_stream)(&self, bytes);
    for (size_t i = 0; i < array_count(&self); i++)
        free(array_at(&self, i)->dictionary);
    buffer_release(&self.arrays);
    return whole;
}
