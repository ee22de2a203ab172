/* The text format of protocol buffers. */
#include <math.h>

#include "base/proto/proto_schema.h"

/* A length is known only at its field's end, so it gets a varint of this fixed size. */
enum { LENGTH_SIZE = 5 };

typedef struct open_message {
    const ls_proto_schema *schema; /* NULL if it is left out */
    size_t start;                  /* of its fields in the wire */
} open_message;

typedef struct parser {
    const char *next, *end;
    size_t line;
    ls_buffer *wire;
    bool out_of_memory;
    open_message open[LS_PROTO_DEEPEST + 1];
    size_t depth;
} parser;

static void put(parser *in, uint64_t bits, size_t size)
{
    for (; size > 0; size--, bits >>= 8)
        in->out_of_memory |= !ls_buffer_append(in->wire, &(unsigned char){(unsigned char)bits}, 1);
}

static void put_varint(parser *in, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put(in, value | 0x80, 1);
    put(in, value, 1);
}

/* Gives the place where the field's value starts. */
static size_t begin_field(parser *in, const ls_proto_schema *field)
{
    const ls_proto_type type = ls_proto_type_of(field->kind);
    put_varint(in, (uint64_t)field->number << 3 | type);
    if (type == LS_PROTO_BYTES) put(in, 0, LENGTH_SIZE);
    return in->wire->size;
}

static void end_bytes(const parser *in, size_t start)
{
    if (in->out_of_memory) return;
    unsigned char *length = (unsigned char *)in->wire->data + start - LENGTH_SIZE;
    for (size_t i = 0, size = in->wire->size - start; i < LENGTH_SIZE; i++, size >>= 7)
        length[i] = (unsigned char)((size & 0x7f) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
}

/* Passes spaces and comments. False at the end of the text. */
static bool find_token(parser *in)
{
    for (bool comment = false; in->next < in->end; in->next++) {
        const char c = *in->next;
        in->line += c == '\n';
        comment = c == '#' || (comment && c != '\n');
        if (!comment && c != ' ' && c != '\n' && c != '\t' && c != '\r') return true;
    }
    return false;
}

static bool take(parser *in, char wanted)
{
    if (!find_token(in) || *in->next != wanted) return false;
    in->next++;
    return true;
}

/* A name, a number, or the bracketed name of an extension. */
static ls_text take_word(parser *in)
{
    (void)find_token(in);
    const char *start = in->next;
    for (; in->next < in->end; in->next++) {
        const char c = *in->next;
        const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
        if (!letter && !ls_is_digit(c) && (c == '\0' || !strchr("_+-./[]", c))) break;
    }
    return (ls_text){start, (size_t)(in->next - start)};
}

/* Up to `most` digits, or -1 if there is none. */
static int take_digits(parser *in, int base, int most)
{
    static const char digits[] = "0123456789abcdef";
    int value = -1;
    for (; most > 0 && in->next < in->end; most--, in->next++) {
        const char c = *in->next;
        const char *digit = memchr(digits, c >= 'A' ? c | 0x20 : c, (size_t)base);
        if (!digit) break;
        value = (value < 0 ? 0 : value * base) + (int)(digit - digits);
    }
    return value;
}

/* The byte that follows a backslash, or -1. */
static int take_escape(parser *in)
{
    static const char letters[] = "abfnrtv\\'\"?", bytes[] = "\a\b\f\n\r\t\v\\'\"?";
    if (in->next == in->end) return -1;
    if (ls_is_digit(*in->next)) return take_digits(in, 8, 3);
    const char c = *in->next++, *letter = memchr(letters, c, sizeof letters - 1);
    if (c == 'x') return take_digits(in, 16, 2);
    return letter ? bytes[letter - letters] : -1;
}

/* After its opening quote. */
static ls_status take_string(parser *in, const ls_proto_schema *field, ls_error *err)
{
    const size_t start = field ? begin_field(in, field) : 0;
    while (in->next < in->end && *in->next != '"' && *in->next != '\n') {
        int byte = (unsigned char)*in->next++;
        if (byte == '\\') byte = take_escape(in);
        if (byte < 0 || byte > 0xff) return ls_fail(err, LS_DAMAGED, "a string has a bad escape");
        if (field) put(in, (uint64_t)byte, 1);
    }
    if (in->next == in->end || *in->next++ != '"')
        return ls_fail(err, LS_DAMAGED, "a string has no closing quote");
    if (field) end_bytes(in, start);
    return LS_OK;
}

static bool read_integer(ls_text word, const char *const *names, uint64_t *out)
{
    const bool negative = *word.bytes == '-';
    size_t size = 0;
    if (ls_parse_count((ls_text){word.bytes + negative, word.length - negative},
                       (size_t)INT64_MAX + negative, &size)) {
        *out = negative ? 0 - size : size;
        return true;
    }
    for (size_t i = 0; names && names[i]; i++)
        if (ls_text_equal(word, ls_text_of(names[i]))) *out = i;
    return names != NULL;
}

static bool read_real(ls_text word, double *out)
{
    if (ls_text_is_word(word, "nan"))
        *out = (double)NAN;
    else if (ls_text_is_word(word, "inf") || ls_text_is_word(word, "-inf"))
        *out = *word.bytes == '-' ? -HUGE_VAL : HUGE_VAL;
    else
        return ls_parse_number(word, out);
    return true;
}

static bool put_number(parser *in, const ls_proto_schema *field, ls_text word)
{
    union {
        uint64_t bits;
        double real;
    } wide = {0};
    const bool whole = field->kind == LS_PROTO_INTEGER;
    if (!(whole ? read_integer(word, field->words, &wide.bits) : read_real(word, &wide.real)))
        return false;
    (void)begin_field(in, field);
    if (whole) put_varint(in, wide.bits);
    if (field->kind == LS_PROTO_DOUBLE) put(in, wide.bits, sizeof(double));
    if (field->kind != LS_PROTO_FLOAT) return true;
    const union {
        float real;
        uint32_t bits;
    } narrow = {.real = (float)wide.real};
    put(in, narrow.bits, sizeof(float));
    return true;
}

static const ls_proto_schema *field_named(const ls_proto_schema *schema, ls_text name)
{
    for (; schema && schema->name; schema++)
        if (ls_text_equal(name, ls_text_of(schema->name))) return schema;
    return NULL;
}

static ls_status begin_message(parser *in, const ls_proto_schema *field, ls_error *err)
{
    if (in->depth == LS_PROTO_DEEPEST)
        return ls_fail(err, LS_DAMAGED, "messages are nested more than %d deep", LS_PROTO_DEEPEST);
    in->open[++in->depth] =
        field ? (open_message){.schema = field->fields, .start = begin_field(in, field)}
              : (open_message){0};
    return LS_OK;
}

static ls_status take_field(parser *in, ls_error *err)
{
    const ls_text name = take_word(in);
    if (name.length == 0) return ls_fail(err, LS_DAMAGED, "a field's name was expected");
    const ls_proto_schema *field = field_named(in->open[in->depth].schema, name);
    const bool colon = take(in, ':');
    if (take(in, '{')) {
        if (!field || field->kind == LS_PROTO_MESSAGE) return begin_message(in, field, err);
    } else if (colon && take(in, '"')) {
        if (!field || field->kind == LS_PROTO_STRING) return take_string(in, field, err);
    } else if (colon) {
        const ls_text word = take_word(in);
        if (word.length > 0 &&
            (!field || (field->kind >= LS_PROTO_INTEGER && put_number(in, field, word))))
            return LS_OK;
    }
    return ls_fail(err, LS_DAMAGED, "'%.*s' lacks a value of its type", LS_QUOTED(name));
}

static ls_status take_all(parser *in, ls_error *err)
{
    while (!in->out_of_memory && find_token(in)) {
        if (in->depth == 0 || !take(in, '}')) {
            LS_TRY(take_field(in, err));
            continue;
        }
        const open_message closed = in->open[in->depth--];
        if (closed.schema) end_bytes(in, closed.start);
    }
    if (in->out_of_memory) return ls_fail_memory(err);
    return in->depth == 0 ? LS_OK : ls_fail(err, LS_DAMAGED, "it is cut short, inside a message");
}

ls_status ls_proto_from_text(ls_text text, const ls_proto_schema *schema, ls_buffer *wire,
                             ls_error *err)
{
    parser in = {.next = text.bytes,
                 .end = text.bytes + text.length,
                 .line = 1,
                 .wire = wire,
                 .open = {{.schema = schema}}};
    const ls_status status = take_all(&in, err);
    if (status == LS_DAMAGED) ls_error_prefix(err, "line {line:%zu}", in.line);
    return status;
}
