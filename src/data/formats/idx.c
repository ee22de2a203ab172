/* IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, and then the values, all
 * big-endian. The first size counts the rows. The arrays become the column "input", and those of a
 * file of labels "label". */
#include <assert.h>

#include "base/numbers.h"
#include "data/formats/formats.h"
#include "data/io/paths.h"
#include "data/io/record_frame.h"
#include "data/table/table.h"

enum { UNSIGNED_BYTE = 8, SIGNED_BYTE = 9, SHORT = 11, INTEGER = 12, FLOAT = 13, DOUBLE = 14 };
enum { WIDEST_ROW = 1 << 24, BATCH_VALUES = 1 << 18 };

typedef struct header {
    int type;
    size_t rows, width;
} header;

/* 0 for an unknown type. */
static size_t value_size(int type)
{
    static const size_t sizes[] = {[UNSIGNED_BYTE] = 1, [SIGNED_BYTE] = 1, [SHORT] = 2,
                                   [INTEGER] = 4,       [FLOAT] = 4,       [DOUBLE] = 8};
    return type >= 0 && type <= DOUBLE ? sizes[type] : 0;
}

static bool has_magic(ls_text start)
{
    return start.length >= 4 && ls_starts_with(start, "\0\0", 2) &&
           value_size(start.bytes[2]) > 0 && start.bytes[3] != 0;
}

/* A TFRecord starts with a length, which can look like the magic number. */
static bool is_idx(ls_text start)
{
    return has_magic(start) && !ls_starts_record(start);
}

static uint64_t big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

static double decode(int type, const char *bytes)
{
    const uint64_t bits = big_endian(bytes, value_size(type));
    const uint32_t low = (uint32_t)bits;
    float single = 0;
    double value = 0;
    switch (type) {
    case SIGNED_BYTE: return (int8_t)low;
    case SHORT: return (int16_t)low;
    case INTEGER: return (int32_t)low;
    case FLOAT: memcpy(&single, &low, sizeof single); return (double)single;
    default: memcpy(&value, &bits, sizeof value); return value;
    }
}

static ls_status read_header(ls_stream *stream, header *out, ls_error *err)
{
    if (!has_magic(ls_stream_window(stream)))
        return ls_fail(err, LS_BAD_DATA, "{file:%s} is not an IDX file", stream->name);
    const size_t size = 4 + 4 * (size_t)(uint8_t)stream->next[3];
    LS_TRY(ls_stream_fill(stream, size, err));
    if (stream->available < size)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: the IDX header is cut short", stream->name);
    *out = (header){.type = stream->next[2], .rows = big_endian(stream->next + 4, 4), .width = 1};
    for (size_t at = 8; at < size && out->width <= WIDEST_ROW; at += 4)
        out->width *= big_endian(stream->next + at, 4);
    if (out->width == 0 || out->width > WIDEST_ROW)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: an IDX row must have 1 to %d values",
                       stream->name, WIDEST_ROW);
    ls_stream_consume(stream, size);
    return LS_OK;
}

static bool add_values(ls_column *column, int type, const char *bytes, size_t count)
{
    if (type == UNSIGNED_BYTE) return ls_buffer_append(&column->cells, bytes, count);
    for (size_t i = 0; i < count; i++) {
        const double value = decode(type, bytes + i * value_size(type));
        if (!ls_buffer_append(&column->cells, &value, sizeof value)) return false;
    }
    return true;
}

/* One file, and the column that it fills. */
typedef struct source {
    ls_stream *stream;
    header shape;
    ls_column *column;
} source;

/* Memory grows with the bytes that arrive, not with what the header claims. */
static ls_status read_values(const source *from, ls_range rows, ls_error *err)
{
    ls_stream *stream = from->stream;
    const header shape = from->shape;
    const size_t size = value_size(shape.type), end = (rows.first + rows.count) * shape.width;
    assert(size > 0);
    for (size_t done = rows.first * shape.width; done < end;) {
        LS_TRY(ls_stream_fill(stream, size, err));
        const size_t count = ls_min(stream->available / size, end - done);
        if (count == 0)
            return ls_fail(err, LS_BAD_DATA,
                           "{file:%s} ends in row {row:%zu} of the %zu that its header gives",
                           stream->name, done / shape.width + 1, shape.rows);
        if (!add_values(from->column, shape.type, stream->next, count)) return ls_fail_memory(err);
        ls_stream_consume(stream, count * size);
        done += count;
    }
    return LS_OK;
}

static ls_status check_end(const source *from, ls_error *err)
{
    LS_TRY(ls_stream_fill(from->stream, 1, err));
    if (from->stream->available == 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "{file:%s} goes on after the %zu rows that its header gives",
                   from->stream->name, from->shape.rows);
}

static ls_status open_column(source *from, const char *name, ls_table *table, ls_error *err)
{
    const header *shape = &from->shape;
    LS_TRY(read_header(from->stream, &from->shape, err));
    if (shape->rows > LS_MOST_ROWS - table->rows)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: more than %d rows", from->stream->name,
                       LS_MOST_ROWS);
    const ls_cell_type type = shape->type == UNSIGNED_BYTE ? LS_CELL_BYTE : LS_CELL_DOUBLE;
    from->column = ls_table_find(table, name);
    if (!from->column)
        from->column = ls_table_add_column(table, ls_text_of(name), type, shape->width);
    if (!from->column) return ls_fail_memory(err);
    if (from->column->type == type && from->column->width == shape->width) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "{file:%s} has rows of another size or type than {file:%s}",
                   from->stream->name, ls_table_name(table));
}

static ls_status open_labels(source *labels, const source *arrays, ls_table *table, ls_error *err)
{
    LS_TRY(open_column(labels, "label", table, err));
    if (labels->shape.rows == arrays->shape.rows && labels->shape.width == 1) return LS_OK;
    return ls_fail(
        err, LS_BAD_DATA,
        "{file:%s} has %zu rows of %zu values, but {file:%s} needs %zu labels of one value",
        labels->stream->name, labels->shape.rows, labels->shape.width, arrays->stream->name,
        arrays->shape.rows);
}

/* The arrays, and perhaps their labels, side by side. */
static ls_status read_rows(source *sources, size_t count, ls_table *table, ls_error *err)
{
    if (!ls_table_set_origin(table, sources->stream->name, 0)) return ls_fail_memory(err);
    LS_TRY(open_column(sources, "input", table, err));
    if (count > 1) LS_TRY(open_labels(&sources[1], sources, table, err));
    table->from_idx = true;
    const header shape = sources->shape;
    for (ls_range rows = {0}; rows.first < shape.rows; rows.first += rows.count) {
        if (ls_table_is_full(table)) LS_TRY(ls_table_pass_on(table, err));
        rows.count = ls_min(ls_ceil_div(BATCH_VALUES, shape.width), shape.rows - rows.first);
        for (size_t i = 0; i < count; i++)
            LS_TRY(read_values(&sources[i], rows, err));
        table->rows += rows.count;
    }
    for (size_t i = 0; i < count; i++)
        LS_TRY(check_end(&sources[i], err));
    return LS_OK;
}

static ls_status read_idx(const ls_read_request *request, ls_error *err)
{
    ls_stream *stream = request->stream;
    ls_table *table = request->table;
    const char *labels =
        request->labels ? request->labels : ls_sibling_labels(stream->name, &table->arena);
    LS_TRY(ls_arena_check(&table->arena, err));
    if (table->from_idx && (labels != NULL) != (ls_table_find(table, "label") != NULL))
        return ls_fail(err, LS_BAD_DATA, "only one of {file:%s} and {file:%s} has labels",
                       ls_table_name(table), stream->name);
    ls_stream second;
    source sources[] = {{stream}, {&second}};
    if (!labels) return read_rows(sources, 1, table, err);
    ls_status status = ls_stream_open(&second, labels, &table->arena, err);
    if (status == LS_OK) status = read_rows(sources, 2, table, err);
    ls_stream_close(&second);
    return status;
}

const ls_format ls_idx_format = {
    .name = "IDX", .sniff = is_idx, .read = read_idx, .takes_labels = true};
