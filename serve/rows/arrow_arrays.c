#include "rows/arrow_arrays.h"

#include <inttypes.h>
#include <time.h>

enum { FIELD_TYPE_TAG = 2, FIELD_TYPE = 3, ENCODING_KEY_TYPE = 1 };

typedef enum type_tag {
    TAG_NULL = 1,
    TAG_INT,
    TAG_FLOAT,
    TAG_BINARY,
    TAG_UTF8,
    TAG_BOOL,
    TAG_DECIMAL,
    TAG_DATE,
    TAG_TIME,
    TAG_TIMESTAMP,
    TAG_INTERVAL,
    TAG_LIST,
    TAG_STRUCT,
    TAG_UNION,
    TAG_FIXED_BINARY,
    TAG_FIXED_LIST,
    TAG_MAP,
    TAG_DURATION,
    TAG_LARGE_BINARY,
    TAG_LARGE_UTF8,
    TAG_LARGE_LIST,
    TAG_RUNS,
    TAG_BINARY_VIEW,
    TAG_UTF8_VIEW
} type_tag;

static bool read_integer_type(flat type, arrow_type *out)
{
    const int64_t bits = flat_integer(type, 0, 4, 0);
    *out = (arrow_type){ARROW_NUMBER, 2, (size_t)bits / 8,
                        flat_integer(type, 1, 1, 0) ? BINARY_SIGNED : BINARY_UNSIGNED};
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

static arrow_type float_type(int64_t precision)
{
    if (precision != 1 && precision != 2) return (arrow_type){ARROW_OTHER, 2};
    return (arrow_type){ARROW_NUMBER, 2, 4 * (size_t)precision, BINARY_FLOAT};
}

static arrow_type date_type(int64_t unit)
{
    return (arrow_type){ARROW_DATE, 2, unit == 0 ? 4 : 8, .ticks = unit == 0 ? 1 : 86400000};
}

static arrow_type timestamp_type(flat type)
{
    static const int64_t ticks[] = {1, 1000, 1000000, 1000000000};
    return (arrow_type){ARROW_TIMESTAMP, 2, 8,
                        .ticks = ticks[(size_t)flat_integer(type, 0, 2, 0) % COUNT(ticks)],
                        .is_universal = flat_items(flat_child(type, 1), 1).length > 0};
}

bool arrow_type_of(flat field, arrow_type *out)
{
    const flat type = flat_child(field, FIELD_TYPE);
    switch (flat_integer(field, FIELD_TYPE_TAG, 1, 0)) {
    case TAG_INT: return read_integer_type(type, out);
    case TAG_NULL: *out = (arrow_type){ARROW_NULL}; break;
    case TAG_FLOAT: *out = float_type(flat_integer(type, 0, 2, 0)); break;
    case TAG_BOOL: *out = (arrow_type){ARROW_BOOLEAN, 2}; break;
    case TAG_DATE: *out = date_type(flat_integer(type, 0, 2, 1)); break;
    case TAG_TIMESTAMP: *out = timestamp_type(type); break;
    case TAG_BINARY:
    case TAG_UTF8: *out = (arrow_type){ARROW_TEXT, 3, 4}; break;
    case TAG_LARGE_BINARY:
    case TAG_LARGE_UTF8: *out = (arrow_type){ARROW_TEXT, 3, 8}; break;
    case TAG_BINARY_VIEW:
    case TAG_UTF8_VIEW: *out = (arrow_type){ARROW_TEXT_VIEW, 2, 16}; break;
    case TAG_LIST: *out = (arrow_type){ARROW_LIST, 2, 4}; break;
    case TAG_LARGE_LIST: *out = (arrow_type){ARROW_LIST, 2, 8}; break;
    case TAG_FIXED_LIST:
        *out = (arrow_type){ARROW_FIXED_LIST, 1, (uint32_t)flat_integer(type, 0, 4, 0)};
        break;
    case TAG_STRUCT: *out = (arrow_type){ARROW_STRUCT, 1}; break;
    case TAG_DECIMAL:
    case TAG_TIME:
    case TAG_INTERVAL:
    case TAG_FIXED_BINARY:
    case TAG_MAP:
    case TAG_DURATION: *out = (arrow_type){ARROW_OTHER, 2}; break;
    default: return false;
    }
    return true;
}

bool arrow_key_type_of(flat encoding, arrow_type *out)
{
    const flat type = flat_child(encoding, ENCODING_KEY_TYPE);
    *out = (arrow_type){ARROW_NUMBER, 2, 4, BINARY_SIGNED};
    return type.at == 0 || read_integer_type(type, out);
}

/* Its bytes are NULL if the whole lacks them. */
static span slice(span whole, uint64_t first, uint64_t length)
{
    if (!whole.bytes || first > whole.length || length > whole.length - first) return (span){0};
    return (span){whole.bytes + first, length};
}

static span buffer_of(const arrow_array *array, uint64_t index)
{
    const span place = slice(array->places, 16 * index, 16);
    if (!place.bytes) return place;
    return slice(array->body, unsigned_at(place.bytes, 8), unsigned_at(place.bytes + 8, 8));
}

/* So many values from the row's on, or NULL. */
static const char *values_at(const arrow_array *array, uint64_t row, size_t count)
{
    const span values = buffer_of(array, 1);
    if (row > values.length) return NULL;
    return slice(values, row * array->type.size, count * array->type.size).bytes;
}

/* -1 if there is no such bit. */
static int bit_at(span bits, uint64_t index)
{
    return index / 8 < bits.length ? (unsigned char)bits.bytes[index / 8] >> index % 8 & 1 : -1;
}

static bool is_null(const arrow_array *array, uint64_t row)
{
    return array->type.kind == ARROW_NULL || bit_at(buffer_of(array, 0), row) == 0;
}

static span text_at(const arrow_array *array, uint64_t row)
{
    enum { LONGEST_INLINE = 12 };
    const size_t size = array->type.size;
    const char *at = values_at(array, row, array->type.kind == ARROW_TEXT ? 2 : 1);
    if (!at) return (span){0};
    if (array->type.kind == ARROW_TEXT)
        return slice(buffer_of(array, 2), unsigned_at(at, size),
                     unsigned_at(at + size, size) - unsigned_at(at, size));
    const uint64_t length = unsigned_at(at, 4);
    if (length <= LONGEST_INLINE) return (span){at + 4, length};
    return slice(buffer_of(array, 2 + unsigned_at(at + 8, 4)), unsigned_at(at + 12, 4), length);
}

/* In ISO 8601, as the library spells a frame's. */
static bool put_time(batch *to, batch_column *column, arrow_type type, int64_t ticks)
{
    int64_t rest = ticks % type.ticks, whole = ticks / type.ticks - (rest < 0);
    if (rest < 0) rest += type.ticks;
    const time_t seconds = type.kind == ARROW_DATE ? whole * 86400 : whole;
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || parts.tm_year < -1900 || parts.tm_year > 9999 - 1900)
        return REFUSE_CELL(to, column, "its year is not from 0 to 9999");
    char text[128];
    int length = snprintf(text, sizeof text, "%04d-%02d-%02d", parts.tm_year + 1900,
                          parts.tm_mon + 1, parts.tm_mday);
    if (type.kind == ARROW_DATE) return batch_put_text(to, column, span_of(text));
    length += snprintf(text + length, sizeof text - (size_t)length, "T%02d:%02d:%02d.%09" PRId64,
                       parts.tm_hour, parts.tm_min, parts.tm_sec, rest * (1000000000 / type.ticks));
    while (text[length - 1] == '0')
        length--;
    if (text[length - 1] == '.') length--;
    if (type.is_universal) text[length++] = 'Z';
    return batch_put_text(to, column, (span){text, (size_t)length});
}

static bool refuse_damaged(const batch *to, const batch_column *column)
{
    return REFUSE_CELL(to, column, "its value lies outside the Arrow stream's buffers");
}

// NOLINTBEGIN(misc-no-recursion): the schema's depth is limited
static bool put_value(batch *to, batch_column *column, const arrow_array *array, uint64_t row);

static bool put_list(batch *to, batch_column *column, const arrow_array *array, uint64_t row)
{
    const size_t size = array->type.size;
    const bool is_fixed = array->type.kind == ARROW_FIXED_LIST;
    const char *offsets = is_fixed ? NULL : values_at(array, row, 2);
    if (array->extent == 0 || (!is_fixed && !offsets)) return refuse_damaged(to, column);
    const uint64_t first = is_fixed ? row * size : unsigned_at(offsets, size),
                   end = is_fixed ? first + size : unsigned_at(offsets + size, size);
    if (end < first) return refuse_damaged(to, column);
    for (uint64_t item = first; item < end; item++) {
        const size_t counted = to->cell_count;
        if (!put_value(to, column, array + 1, item)) return false;
        /* An empty list takes no bytes and makes no cell, but it does take time. */
        if (to->cell_count == counted && !batch_count_cell(to)) return false;
    }
    return true;
}

static bool put_fixed(batch *to, batch_column *column, const arrow_array *array, uint64_t row)
{
    const arrow_type type = array->type;
    const char *at = values_at(array, row, 1);
    if (!at) return refuse_damaged(to, column);
    if (array->dictionary)
        return put_value(to, column, array->dictionary, unsigned_at(at, type.size));
    if (type.kind != ARROW_NUMBER) return put_time(to, column, type, signed_at(at, type.size));
    return batch_put_binary(to, column, (binary_type){type.number, type.size}, at);
}

static bool put_value(batch *to, batch_column *column, const arrow_array *array, uint64_t row)
{
    if (row >= array->length) return refuse_damaged(to, column);
    if (is_null(array, row)) return batch_put_number(to, column, (double)NAN);
    switch (array->type.kind) {
    case ARROW_NUMBER:
    case ARROW_DATE:
    case ARROW_TIMESTAMP: return put_fixed(to, column, array, row);
    case ARROW_LIST:
    case ARROW_FIXED_LIST: return put_list(to, column, array, row);
    case ARROW_BOOLEAN: {
        const int bit = bit_at(buffer_of(array, 1), row);
        return bit < 0 ? refuse_damaged(to, column)
                       : batch_put_text(to, column, span_of(bit ? "true" : "false"));
    }
    case ARROW_TEXT:
    case ARROW_TEXT_VIEW: {
        const span text = text_at(array, row);
        return text.bytes ? batch_put_text(to, column, text) : refuse_damaged(to, column);
    }
    default:
        return REFUSE_CELL(to, column,
                           "its Arrow type cannot be read; cast it to float64 or string");
    }
}
// NOLINTEND(misc-no-recursion)

bool arrow_put_row(batch *to, batch_column *column, const arrow_array *array, uint64_t row)
{
    return (row < array->length && is_null(array, row)) || put_value(to, column, array, row);
}
