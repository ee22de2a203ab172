/* Recursive descent over a copy of the piece, which ends in zeros, so no step looks for the end.
 * Most cells are spans of that copy. One that must be rewritten is appended to it. */
#include "data/formats/json/scanner.h"

#include <utf8proc.h>

#include "data/io/charset.h"
#include "data/table/table.h"
#include "data/values/typed_text.h"

enum { PADDING = 64, DEEPEST = 128, LONGEST_NAME = 1024, NO_KEY = -1 };

/* A fault within this of the end may be only a token that is cut, such as a pair of \u escapes. */
enum { LONGEST_TOKEN = 12 };

typedef struct parser {
    ls_json_scanner *out;
    const ls_json_rules *rules;
    const char *text;
    size_t length, at, lines;
    size_t clean; /* the text is UTF-8 up to here */
    size_t attempt, first_cell;
    int32_t last_key, first_key;
    bool out_of_memory;
    ls_error why;
} parser;

/* All that follow give false after a fault. */
#define fail(in, ...) (ls_error_set(&(in)->why, LS_BAD_DATA, __VA_ARGS__), false)

static bool allocated(parser *in, bool whole)
{
    in->out_of_memory |= !whole;
    return whole;
}

static bool expected(parser *in, const char *what)
{
    const char *found = in->text + in->at;
    const size_t length = strcspn(found, "\r\n");
    if (in->at == in->length) return fail(in, "the file ends where JSON needs %s", what);
    if (!*found) return fail(in, "there is a NUL byte where JSON needs %s", what);
    if (length == 0) return fail(in, "the line ends where JSON needs %s", what);
    return fail(in, "JSON needs %s here, and not '%.*s'", what, (int)ls_min(length, LONGEST_TOKEN),
                found);
}

static inline char skip_space(parser *in)
{
    for (;; in->at++) {
        const char byte = in->text[in->at];
        if (byte > ' ' || !ls_is_json_space(byte)) return byte;
        if (byte == '\n' && in->rules->layout.form == LS_JSON_LINES) return byte;
        in->lines += byte == '\n';
    }
}

static inline bool take(parser *in, char byte)
{
    const bool found = skip_space(in) == byte;
    in->at += found;
    return found;
}

/* To the next quote, backslash or control character, eight bytes at a time. */
static inline size_t skip_plain(const char *text, size_t at)
{
    const uint64_t ones = 0x0101010101010101;
    for (;; at += 8) {
        uint64_t eight = 0;
        memcpy(&eight, text + at, sizeof eight);
        const uint64_t quotes = eight ^ '"' * ones, slashes = eight ^ '\\' * ones;
        const uint64_t found =
            ((quotes - ones) | (slashes - ones) | (eight - ' ' * ones)) & ~eight & 0x80 * ones;
        if (found) return at + (size_t)__builtin_ctzll(found) / 8;
    }
}

/* Of the \uXXXX at `at`, or -1. */
static int32_t code_unit(const char *at)
{
    return at[0] == '\\' && at[1] == 'u' ? ls_parse_hex((ls_text){at + 2, 4}) : -1;
}

/* A NUL or half a surrogate pair is no text, and comes out as \xhh, as in the other formats. */
static bool add_escape(parser *in, ls_buffer *to)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *at = in->text + in->at, *letter = at[1] ? strchr(letters, at[1]) : NULL;
    int32_t code = letter ? meanings[letter - letters] : code_unit(at);
    if (code < 0) return expected(in, "an escape such as \\n, \\\\ or \\u00e9");
    in->at += letter ? 2 : 6;
    const int32_t low = code >> 10 == 0x36 ? code_unit(at + 6) : -1;
    if (low >= 0 && low >> 10 == 0x37) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        in->at += 6;
    }
    char bytes[4];
    const size_t length = (size_t)utf8proc_encode_char(code, (utf8proc_uint8_t *)bytes);
    return allocated(in, ls_append_escaped(to, (ls_text){bytes, length}));
}

static bool unescape(parser *in, size_t start, ls_text *out)
{
    ls_buffer *to = &in->out->item;
    to->size = 0;
    for (;; start = in->at, in->at = skip_plain(in->text, start)) {
        if (!allocated(in, ls_buffer_append(to, in->text + start, in->at - start))) return false;
        if (in->text[in->at] == '"') break;
        if (in->text[in->at] != '\\') return expected(in, "a closing quote");
        if (!add_escape(in, to)) return false;
    }
    *out = (ls_text){to->data, to->size};
    return true;
}

/* From its opening quote. The result is in the copy, or else in the scanner's `item`. */
static inline bool scan_string(parser *in, ls_text *out)
{
    const size_t start = in->at + 1;
    in->at = skip_plain(in->text, start);
    *out = (ls_text){in->text + start, in->at - start};
    if (in->text[in->at] != '"' && !unescape(in, start, out)) return false;
    if (in->at++ <= in->clean) return true;
    in->at = in->clean;
    return fail(in, "this is not %s text; correct it, or " LS_ENCODING_ADVICE, in->rules->encoding);
}

static inline bool skip_digits(parser *in)
{
    size_t at = in->at;
    while (ls_is_digit(in->text[at]))
        at++;
    const bool any = at > in->at;
    in->at = at;
    return any;
}

static bool scan_word(parser *in, ls_text *out)
{
    static const char *const words[][2] = {{"null", ""},        {"true", "true"},
                                           {"false", "false"},  {"NaN", ""},
                                           {"Infinity", "inf"}, {"-Infinity", "-inf"}};
    for (size_t i = 0; i < LS_COUNT(words); i++) {
        const size_t length = strlen(words[i][0]);
        if (memcmp(in->text + in->at, words[i][0], length) != 0) continue;
        *out = ls_text_of(words[i][1]);
        in->at += length;
        return true;
    }
    return expected(in, "a value");
}

static inline bool scan_scalar(parser *in, ls_text *out)
{
    const char *text = in->text;
    const size_t start = in->at, sign = text[start] == '-';
    if (text[start] == '"') return scan_string(in, out);
    if (!ls_is_digit(text[start + sign])) return scan_word(in, out);
    in->at += sign;
    if (text[in->at] == '0')
        in->at++;
    else
        (void)skip_digits(in);
    if (text[in->at] == '.') {
        in->at++;
        if (!skip_digits(in)) return expected(in, "a digit");
    }
    if ((text[in->at] | 0x20) == 'e') {
        in->at += text[in->at + 1] == '-' || text[in->at + 1] == '+' ? 2 : 1;
        if (!skip_digits(in)) return expected(in, "a digit");
    }
    *out = (ls_text){text + start, in->at - start};
    return true;
}

static inline ls_json_key *key_at(const parser *in, int32_t key)
{
    return (ls_json_key *)in->out->keys.data + key;
}

static bool add_key(parser *in, int32_t parent, ls_text own, bool as_written, int32_t *key)
{
    ls_json_scanner *out = in->out;
    const ls_text trimmed = ls_text_trim(own);
    const ls_text above =
        parent == NO_KEY ? ls_text_of("") : ls_dictionary_at(&out->names, (size_t)parent);
    if (above.length + own.length >= LONGEST_NAME)
        return fail(in, "a key, with those around it, has %d bytes or more", LONGEST_NAME);
    ls_buffer *name = &out->name;
    name->size = 0;
    if (!allocated(in, ls_buffer_reserve(name, LONGEST_NAME))) return false;
    (void)ls_buffer_append(name, above.bytes, above.length);
    (void)ls_buffer_append(name, ".", parent != NO_KEY);
    (void)ls_buffer_append(name, trimmed.bytes, trimmed.length);
    const size_t known = ls_dictionary_size(&out->names);
    *key = ls_dictionary_add(&out->names, (ls_text){name->data, name->size});
    if (*key < 0 || (size_t)*key < known) return allocated(in, *key >= 0);
    ls_json_key made = {.is_nested = parent != NO_KEY, .parent = parent, .successor = NO_KEY};
    if (as_written && trimmed.length == own.length)
        made.written = (ls_text){
            ls_dictionary_at(&out->names, known).bytes + name->size - own.length, own.length};
    return allocated(in, ls_buffer_append(&out->keys, &made, sizeof made));
}

static inline bool is_next(const parser *in, int32_t parent, int32_t key)
{
    if (key == NO_KEY) return false;
    const ls_text written = key_at(in, key)->written;
    return key_at(in, key)->parent == parent && written.bytes &&
           written.length < in->length - in->at && in->text[in->at + 1 + written.length] == '"' &&
           memcmp(in->text + in->at + 1, written.bytes, written.length) == 0;
}

static inline bool scan_key(parser *in, int32_t parent, int32_t *key)
{
    if (skip_space(in) != '"') return expected(in, "a key in double quotes");
    *key = in->last_key == NO_KEY ? in->first_key : key_at(in, in->last_key)->successor;
    if (is_next(in, parent, *key)) {
        in->at += key_at(in, *key)->written.length + 2;
    } else {
        const char *written = in->text + in->at + 1;
        ls_text own;
        if (!scan_string(in, &own) || !add_key(in, parent, own, own.bytes == written, key))
            return false;
        *(in->last_key == NO_KEY ? &in->first_key : &key_at(in, in->last_key)->successor) = *key;
    }
    in->last_key = *key;
    return take(in, ':') || expected(in, "':'");
}

static bool store_value(parser *in, ls_text value, ls_cell_span *span)
{
    ls_buffer *copy = &in->out->copy;
    if (copy->size + value.length > INT32_MAX) return fail(in, "the lists are too long");
    if (!allocated(in, ls_buffer_reserve(copy, value.length + PADDING))) return false;
    *span = (ls_cell_span){.start = (uint32_t)copy->size, .length = (uint32_t)value.length};
    (void)ls_buffer_append(copy, value.bytes, value.length);
    memset((char *)copy->data + copy->size, 0, PADDING);
    in->text = copy->data;
    return true;
}

static inline bool add_cell(parser *in, int32_t key, ls_text value, uint32_t lists)
{
    ls_json_scanner *out = in->out;
    if (key != NO_KEY) {
        if (key_at(in, key)->attempt == in->attempt)
            return fail(in, "the row has the key '{column:%.*s}' twice; keep one of the two",
                        LS_QUOTED(ls_dictionary_at(&out->names, (size_t)key)));
        key_at(in, key)->attempt = in->attempt;
    } else if (lists > LS_JSON_HAS_ITEMS) {
        return fail(in, "in a row that is an array, a list may hold only plain values without '%s'",
                    in->rules->separator);
    }
    if (out->cells.size - in->first_cell == LS_MOST_COLUMNS * sizeof(ls_json_cell))
        return fail(in, "the row has more than %d values; " LS_JSON_ROWS_ADVICE, LS_MOST_COLUMNS);
    const uintptr_t start = (uintptr_t)value.bytes - (uintptr_t)in->text;
    ls_json_cell cell = {.key = key, .row = (uint32_t)out->rows, .lists = lists};
    if (start < in->length)
        cell.span = (ls_cell_span){.start = (uint32_t)start, .length = (uint32_t)value.length};
    else if (value.length > 0 && !store_value(in, value, &cell.span))
        return false;
    return allocated(in, ls_buffer_append(&out->cells, &cell, sizeof cell));
}

static bool opens(parser *in, size_t depth)
{
    if (depth > DEEPEST) return fail(in, "the values are nested more than %d deep", DEEPEST);
    in->at++;
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): `opens` limits the depth */

/* Checks a value that will not be used. */
static bool skip_value(parser *in, size_t depth)
{
    ls_text unused;
    const char opener = skip_space(in), closer = opener == '{' ? '}' : ']';
    if (opener != '{' && opener != '[') return scan_scalar(in, &unused);
    if (!opens(in, depth)) return false;
    if (take(in, closer)) return true;
    do {
        if (opener == '{') {
            if (skip_space(in) != '"') return expected(in, "a key in double quotes");
            if (!scan_string(in, &unused)) return false;
            if (!take(in, ':')) return expected(in, "':'");
        }
        if (!skip_value(in, depth + 1)) return false;
    } while (take(in, ','));
    return take(in, closer) || expected(in, opener == '{' ? "',' or '}'" : "',' or ']'");
}

static bool add_item(parser *in, size_t index, uint32_t *lists)
{
    const ls_text separator = ls_text_of(in->rules->separator);
    ls_buffer *list = &in->out->value;
    ls_text item;
    if (!scan_scalar(in, &item)) return false;
    if (index > 0) *lists |= LS_JSON_HAS_ITEMS;
    if (item.length > 0 && memmem(item.bytes, item.length, separator.bytes, separator.length))
        *lists |= LS_JSON_HOLDS_SEPARATOR;
    return allocated(in,
                     ls_buffer_append(list, separator.bytes, index > 0 ? separator.length : 0) &&
                         ls_buffer_append(list, item.bytes, item.length));
}

static bool scan_list(parser *in, int32_t key, size_t depth)
{
    ls_buffer *list = &in->out->value;
    uint32_t lists = 0;
    list->size = 0;
    if (!opens(in, depth)) return false;
    for (size_t count = 0; !take(in, ']'); count++) {
        if (count > 0 && !take(in, ',')) return expected(in, "',' or ']'");
        const char next = skip_space(in);
        const bool structure = next == '{' || next == '[';
        if (structure) lists |= LS_JSON_HOLDS_STRUCTURES;
        if (!(structure ? skip_value(in, depth + 1) : add_item(in, count, &lists))) return false;
    }
    return add_cell(in, key, (ls_text){list->data, list->size}, lists);
}

static bool scan_object(parser *in, int32_t parent, size_t depth);

static inline bool scan_value(parser *in, int32_t key, size_t depth)
{
    const char next = skip_space(in);
    if (next == '[') return scan_list(in, key, depth);
    if (next == '{' && key != NO_KEY) return scan_object(in, key, depth);
    if (next == '{')
        return fail(in, "a row that is an array holds an object; " LS_JSON_ROWS_ADVICE);
    ls_text value;
    return scan_scalar(in, &value) && add_cell(in, key, value, 0);
}

static bool scan_object(parser *in, int32_t parent, size_t depth)
{
    if (!opens(in, depth)) return false;
    if (take(in, '}')) return true;
    do {
        int32_t key = NO_KEY;
        if (!scan_key(in, parent, &key) || !scan_value(in, key, depth + 1)) return false;
    } while (take(in, ','));
    return take(in, '}') || expected(in, "',' or '}'");
}

static bool scan_array_row(parser *in)
{
    in->at++;
    if (take(in, ']')) return true;
    do {
        if (!scan_value(in, NO_KEY, 2)) return false;
    } while (take(in, ','));
    return take(in, ']') || expected(in, "',' or ']'");
}

/* NOLINTEND(misc-no-recursion) */

/* With what must follow it, but for a line's end. */
static bool scan_row(parser *in, bool ended)
{
    const ls_json_layout layout = in->rules->layout;
    in->attempt++;
    in->first_cell = in->out->cells.size;
    in->last_key = NO_KEY;
    if (in->clean < in->at)
        in->clean = in->at + ls_utf8_valid_length(in->text + in->at, in->length - in->at);
    if (in->text[in->at] != layout.opener)
        return expected(in, layout.opener == '{' ? "an object, as each row is"
                                                 : "an array, as each row is");
    if (!(layout.opener == '{' ? scan_object(in, NO_KEY, 1) : scan_array_row(in))) return false;
    if (layout.form == LS_JSON_LINES)
        return skip_space(in) == '\n' || (ended && in->at == in->length) ||
               expected(in, "the end of the line");
    if (layout.form == LS_JSON_SEQUENCE || take(in, ',')) return true;
    in->out->closed = take(in, ']');
    return in->out->closed || expected(in, "',' or ']'");
}

/* Moves to the end of a bad line. False if the piece must end here, as it does when the fault may
 * be only that the text goes on. */
static bool note_fault(parser *in, size_t start, bool ended)
{
    ls_json_scanner *out = in->out;
    const bool by_line = in->rules->layout.form == LS_JSON_LINES;
    const char *line_end = by_line ? memchr(in->text + in->at, '\n', in->length - in->at) : NULL;
    const bool cut = !ended && (by_line ? !line_end : in->length - in->at <= LONGEST_TOKEN);
    const size_t place = in->at;
    if (by_line || cut) in->at = line_end ? (size_t)(line_end - in->text) : in->length;
    const bool too_long = in->at - start > LS_LONGEST_RECORD;
    if (cut && !too_long) return false;
    if (too_long)
        (void)fail(in, "the row is longer than %d MiB; " LS_JSON_ROWS_ADVICE,
                   LS_LONGEST_RECORD >> 20);
    const bool skipped = by_line && in->rules->skips && !too_long;
    if (skipped && out->skipped++ > 0) return true;
    const char *above = memrchr(in->text, '\n', start);
    *(skipped ? &out->first_skipped : &out->fatal) = (ls_json_fault){
        .line = in->lines,
        .byte = (too_long ? start : place) - (above ? (size_t)(above + 1 - in->text) : 0),
        .row = out->rows,
        .why = in->why};
    return skipped;
}

static void scan_rows(parser *in, bool ended)
{
    ls_json_scanner *out = in->out;
    for (;;) {
        while (ls_is_json_space(in->text[in->at]))
            in->lines += in->text[in->at++] == '\n';
        out->taken = in->at;
        out->lines = in->lines;
        if (in->at == in->length || out->closed) return;
        const bool sound = scan_row(in, ended) && in->at - out->taken <= LS_LONGEST_RECORD;
        if (sound &&
            allocated(in, ls_buffer_append(&out->row_lines, &(uint32_t){(uint32_t)out->lines},
                                           sizeof(uint32_t)))) {
            out->rows++;
            continue;
        }
        out->cells.size = in->first_cell;
        if (in->out_of_memory || !note_fault(in, out->taken, ended)) return;
    }
}

void ls_json_scan(ls_json_scanner *scanner, const ls_json_rules *rules, ls_text text, bool ended)
{
    scanner->rows = scanner->skipped = scanner->taken = scanner->lines = 0;
    scanner->cells.size = scanner->row_lines.size = scanner->keys.size = scanner->copy.size = 0;
    scanner->closed = false;
    scanner->fatal.why.status = LS_OK;
    ls_dictionary_clear(&scanner->names);
    parser in = {.out = scanner, .rules = rules, .length = text.length, .first_key = NO_KEY};
    static const char zeros[PADDING];
    if (allocated(&in, ls_buffer_reserve(&scanner->copy, text.length + PADDING))) {
        (void)ls_buffer_append(&scanner->copy, text.bytes, text.length);
        (void)ls_buffer_append(&scanner->copy, zeros, PADDING);
        in.text = scanner->copy.data;
        in.clean = ls_utf8_valid_length(in.text, in.length);
        scan_rows(&in, ended);
    }
    scanner->text = in.text;
    if (in.out_of_memory) (void)ls_fail_memory(&scanner->fatal.why);
}

void ls_json_scanner_release(ls_json_scanner *scanner)
{
    ls_buffer *buffers[] = {&scanner->cells, &scanner->row_lines, &scanner->keys, &scanner->copy,
                            &scanner->name,  &scanner->value,     &scanner->item};
    for (size_t i = 0; i < LS_COUNT(buffers); i++)
        ls_buffer_release(buffers[i]);
    ls_dictionary_release(&scanner->names);
}
