#include "data/formats/arrow/types.h"

#include <stdlib.h>

enum { VIEW_SIZE = 16, LONGEST_INLINE = 12 };

/* Reads a number, and then passes a comma if one follows. */
static bool read_parameter(const char **at, long least, long most, long *out)
{
    char *end = NULL;
    *out = strtol(*at, &end, 10);
    const bool found = end != *at && (*end == ',' || *end == '\0');
    *at = end + (*end == ',');
    return found && *out >= least && *out <= most;
}

static ls_arrow_type decimal_type(const char *at)
{
    long precision = 0, scale = 0, bits = 128;
    const bool known = read_parameter(&at, 0, INT32_MAX, &precision) &&
                       read_parameter(&at, -LS_LARGEST_SCALE, LS_LARGEST_SCALE, &scale) &&
                       (!*at || read_parameter(&at, 32, 256, &bits)) && (bits & (bits - 1)) == 0;
    return (ls_arrow_type){.kind = known ? LS_ARROW_DECIMAL : LS_ARROW_UNKNOWN,
                           .size = (size_t)bits / 8,
                           .scale = (int)scale};
}

static ls_arrow_type fixed_type(ls_arrow_kind kind, const char *at)
{
    long size = 0;
    const bool known = read_parameter(&at, 0, INT32_MAX, &size);
    return (ls_arrow_type){.kind = known ? kind : LS_ARROW_UNKNOWN, .size = (size_t)size};
}

/* After the "t": what it measures, a unit, and for a timestamp a colon and perhaps a zone. */
static ls_arrow_type time_type(const char *at)
{
    static const char units[] = "smun";
    const char *unit = at[0] && at[1] ? strchr(units, at[1]) : NULL;
    if (!unit) return (ls_arrow_type){.kind = LS_ARROW_UNKNOWN};
    const int scale = 3 * (int)(unit - units);
    if (at[0] == 's' && at[2] == ':')
        return (ls_arrow_type){.kind = LS_ARROW_TIME,
                               .size = 8,
                               .scale = scale,
                               .form = at[3] ? LS_UNIVERSAL : LS_LOCAL};
    if (at[0] == 't')
        return (ls_arrow_type){
            .kind = LS_ARROW_TIME, .size = scale <= 3 ? 4 : 8, .scale = scale, .form = LS_TIME};
    return (ls_arrow_type){
        .kind = at[0] == 'D' ? LS_ARROW_DURATION : LS_ARROW_UNKNOWN, .size = 8, .scale = scale};
}

ls_arrow_type ls_arrow_type_of(const char *format)
{
    static const struct {
        const char *format;
        ls_arrow_type type;
    } plain[] = {{"n", {LS_ARROW_NULL}},
                 {"b", {LS_ARROW_BOOLEAN}},
                 {"c", {LS_ARROW_SIGNED, 1}},
                 {"s", {LS_ARROW_SIGNED, 2}},
                 {"i", {LS_ARROW_SIGNED, 4}},
                 {"l", {LS_ARROW_SIGNED, 8}},
                 {"C", {LS_ARROW_UNSIGNED, 1}},
                 {"S", {LS_ARROW_UNSIGNED, 2}},
                 {"I", {LS_ARROW_UNSIGNED, 4}},
                 {"L", {LS_ARROW_UNSIGNED, 8}},
                 {"e", {LS_ARROW_FLOAT, 2}},
                 {"f", {LS_ARROW_FLOAT, 4}},
                 {"g", {LS_ARROW_FLOAT, 8}},
                 {"u", {LS_ARROW_BYTES, 4}},
                 {"U", {LS_ARROW_BYTES, 8}},
                 {"z", {LS_ARROW_BYTES, 4}},
                 {"Z", {LS_ARROW_BYTES, 8}},
                 {"vu", {LS_ARROW_BYTES_VIEW, VIEW_SIZE}},
                 {"vz", {LS_ARROW_BYTES_VIEW, VIEW_SIZE}},
                 {"tdD", {LS_ARROW_DAYS, 4}},
                 {"tdm", {LS_ARROW_TIME, 8, 3, LS_DATE}},
                 {"tiM", {LS_ARROW_INTERVAL, 4}},
                 {"tiD", {LS_ARROW_INTERVAL, 8}},
                 {"tin", {LS_ARROW_INTERVAL, 16}},
                 {"+l", {LS_ARROW_LIST, 4}},
                 {"+L", {LS_ARROW_LIST, 8}},
                 {"+vl", {LS_ARROW_LIST_VIEW, 4}},
                 {"+vL", {LS_ARROW_LIST_VIEW, 8}},
                 {"+s", {LS_ARROW_STRUCT}}};
    if (!format) return (ls_arrow_type){.kind = LS_ARROW_UNKNOWN};
    for (size_t i = 0; i < LS_COUNT(plain); i++)
        if (strcmp(format, plain[i].format) == 0) return plain[i].type;
    if (strncmp(format, "d:", 2) == 0) return decimal_type(format + 2);
    if (strncmp(format, "w:", 2) == 0) return fixed_type(LS_ARROW_FIXED_BYTES, format + 2);
    if (strncmp(format, "+w:", 3) == 0) return fixed_type(LS_ARROW_FIXED_LIST, format + 3);
    return format[0] == 't' ? time_type(format + 1) : (ls_arrow_type){.kind = LS_ARROW_UNKNOWN};
}

static int64_t buffers_needed(ls_arrow_kind kind)
{
    if (kind == LS_ARROW_NULL) return 0;
    if (kind == LS_ARROW_FIXED_LIST || kind == LS_ARROW_STRUCT) return 1;
    return kind == LS_ARROW_BYTES || kind == LS_ARROW_BYTES_VIEW || kind == LS_ARROW_LIST_VIEW ? 3
                                                                                               : 2;
}

bool ls_arrow_is_sound(ls_arrow_type type, const struct ArrowArray *array)
{
    const int64_t needed = buffers_needed(type.kind);
    if (!array || array->length < 0 || array->offset < 0 || array->n_buffers < needed ||
        (needed > 0 && !array->buffers))
        return false;
    if (type.kind >= LS_ARROW_LIST &&
        (array->n_children < 1 || !array->children || !array->children[0]))
        return false;
    /* A buffer that holds nothing may be NULL. */
    if (array->length == 0 || needed < 2 || (type.kind == LS_ARROW_FIXED_BYTES && type.size == 0))
        return true;
    return array->buffers[1] && (type.kind != LS_ARROW_LIST_VIEW || array->buffers[2]);
}

static bool bit_at(const uint8_t *bits, size_t index)
{
    return bits[index / 8] >> index % 8 & 1;
}

bool ls_arrow_is_null(ls_arrow_type type, const struct ArrowArray *array, size_t index)
{
    if (type.kind == LS_ARROW_NULL) return true;
    return array->null_count != 0 && array->buffers[0] &&
           !bit_at(array->buffers[0], (size_t)array->offset + index);
}

/* Buffers need not be aligned. */
#define LOAD(type, buffer, index) \
    (*(type *)memcpy(&(type){0}, (const char *)(buffer) + (index) * sizeof(type), sizeof(type)))

static int64_t signed_at(const void *buffer, size_t size, size_t index)
{
    switch (size) {
    case 1: return LOAD(int8_t, buffer, index);
    case 2: return LOAD(int16_t, buffer, index);
    case 4: return LOAD(int32_t, buffer, index);
    default: return LOAD(int64_t, buffer, index);
    }
}

static uint64_t unsigned_at(const void *buffer, size_t size, size_t index)
{
    return (uint64_t)signed_at(buffer, size, index) & UINT64_MAX >> (64 - 8 * size);
}

int64_t ls_arrow_key(ls_arrow_type type, const struct ArrowArray *array, size_t index)
{
    if (ls_arrow_is_null(type, array, index)) return -1;
    const size_t at = (size_t)array->offset + index;
    return type.kind == LS_ARROW_SIGNED ? signed_at(array->buffers[1], type.size, at)
                                        : (int64_t)unsigned_at(array->buffers[1], type.size, at);
}

static float half_to_float(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 0   ? ldexpf((float)fraction, -24)
                       : exponent < 31 ? ldexpf((float)(1024 + fraction), exponent - 25)
                       : fraction == 0 ? INFINITY
                                       : NAN;
    return bits >> 15 ? -size : size;
}

static double float_at(const void *buffer, size_t size, size_t index)
{
    if (size == 8) return LOAD(double, buffer, index);
    return ls_widen_float(size == 4 ? LOAD(float, buffer, index)
                                    : half_to_float(LOAD(uint16_t, buffer, index)));
}

/* Months; or days and milliseconds; or months, days and nanoseconds. A month has 30 days, as it has
 * in DuckDB and PostgreSQL. */
static ls_typed_value interval_at(const char *value, size_t size, ls_spelling *room)
{
    const int64_t first = signed_at(value, 4, 0);
    const int64_t days = size == 8 ? first : 30 * first + (size == 16 ? signed_at(value, 4, 1) : 0);
    const int64_t rest = size == 4   ? 0
                         : size == 8 ? signed_at(value, 4, 1) * 1000000
                                     : signed_at(value, 8, 1);
    int64_t ticks = 0;
    if (__builtin_mul_overflow(days * 86400, 1000000000, &ticks) ||
        __builtin_add_overflow(ticks, rest, &ticks))
        return (ls_typed_value){.number = (double)days * 86400 + (double)rest / 1e9};
    return (ls_typed_value){.text = ls_spell_seconds(ticks, 9, room)};
}

static bool slice(const char *buffer, int64_t start, int64_t end, ls_text *out)
{
    if (start < 0 || end < start || (!buffer && end > start)) return false;
    *out = (ls_text){end > start ? buffer + start : "", (size_t)(end - start)};
    return true;
}

/* A view holds a length and then the bytes or, after a prefix, a buffer's number and an offset. The
 * last buffer gives the sizes of the others. */
static bool view_at(const struct ArrowArray *array, size_t at, ls_text *out)
{
    const char *view = (const char *)array->buffers[1] + at * VIEW_SIZE;
    const int64_t length = signed_at(view, 4, 0);
    if (length <= LONGEST_INLINE) return slice(view + 4, 0, length, out);
    const int64_t buffer = signed_at(view, 4, 2), start = signed_at(view, 4, 3);
    const void *sizes = array->buffers[array->n_buffers - 1];
    return buffer >= 0 && buffer < array->n_buffers - 3 && sizes &&
           start + length <= signed_at(sizes, 8, (size_t)buffer) &&
           slice(array->buffers[2 + buffer], start, start + length, out);
}

static bool bytes_at(const struct ArrowArray *array, size_t size, size_t at, ls_text *out)
{
    const void *offsets = array->buffers[1];
    const int64_t end = signed_at(offsets, size, at + 1);
    return end <= signed_at(offsets, size, (size_t)(array->offset + array->length)) &&
           slice(array->buffers[2], signed_at(offsets, size, at), end, out);
}

bool ls_arrow_value(ls_arrow_type type, const struct ArrowArray *array, size_t index,
                    ls_spelling *room, ls_typed_value *out)
{
    const char *values = array->buffers[1];
    const size_t at = (size_t)array->offset + index, size = type.size;
    *out = (ls_typed_value){0};
    switch (type.kind) {
    case LS_ARROW_BOOLEAN:
        out->text = ls_text_of(bit_at(array->buffers[1], at) ? "true" : "false");
        return true;
    case LS_ARROW_SIGNED: *out = ls_signed_value(signed_at(values, size, at), room); return true;
    case LS_ARROW_UNSIGNED:
        *out = ls_unsigned_value(unsigned_at(values, size, at), false, room);
        return true;
    case LS_ARROW_FLOAT: out->number = float_at(values, size, at); return true;
    case LS_ARROW_DECIMAL:
        out->text = ls_spell_decimal(values + at * size, size, type.scale, room);
        return true;
    case LS_ARROW_DURATION:
        out->text = ls_spell_seconds(signed_at(values, size, at), type.scale, room);
        return true;
    case LS_ARROW_INTERVAL: *out = interval_at(values + at * size, size, room); return true;
    case LS_ARROW_DAYS:
        out->text = ls_spell_time(signed_at(values, 4, at) * 86400, 0, LS_DATE, room);
        return true;
    case LS_ARROW_TIME:
        out->text = ls_spell_time(signed_at(values, size, at), type.scale, type.form, room);
        return true;
    case LS_ARROW_BYTES: return bytes_at(array, size, at, &out->text);
    case LS_ARROW_FIXED_BYTES:
        return slice(values, (int64_t)(at * size), (int64_t)((at + 1) * size), &out->text);
    case LS_ARROW_BYTES_VIEW: return view_at(array, at, &out->text);
    default: return false;
    }
}

bool ls_arrow_items(ls_arrow_type type, const struct ArrowArray *array, size_t index, ls_range *out)
{
    const size_t at = (size_t)array->offset + index, length = (size_t)array->children[0]->length;
    *out = (ls_range){at * type.size, type.size};
    if (type.kind != LS_ARROW_FIXED_LIST) {
        out->first = (size_t)signed_at(array->buffers[1], type.size, at);
        out->count = type.kind == LS_ARROW_LIST
                         ? (size_t)signed_at(array->buffers[1], type.size, at + 1) - out->first
                         : (size_t)signed_at(array->buffers[2], type.size, at);
    }
    return out->first <= length && out->count <= length - out->first;
}
