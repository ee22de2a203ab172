/* Two passes: vectors list the marks, which are the bytes that can end a field or quote one, and
 * then the grammar steps from mark to mark. */
#include "data/formats/csv/records.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/error.h"
#include "data/table/table.h"

enum { BLOCK = 64, PADDING = 2 * BLOCK };

typedef char bytes16 __attribute__((vector_size(16)));

/* A bit for each byte that is set. */
static inline uint64_t bits_of(bytes16 flags)
{
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)flags);
#else
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    const uint64_t weights = 0x8040201008040201, sum = 0x0101010101010101;
    return (halves[0] & weights) * sum >> 56 | (halves[1] & weights) * sum >> 56 << 8;
#endif
}

static inline uint64_t marks_in(const char *block, char delimiter)
{
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK; i += sizeof(bytes16)) {
        bytes16 x;
        memcpy(&x, block + i, sizeof x);
        marks |= bits_of((bytes16)((x == delimiter) | (x == '\n') | (x == '\r') | (x == '"'))) << i;
    }
    return marks;
}

bool ls_has_odd_quotes(ls_text text)
{
    bytes16 lanes = {0};
    size_t at = 0;
    for (bytes16 x; at + sizeof x <= text.length; at += sizeof x) {
        memcpy(&x, text.bytes + at, sizeof x);
        lanes ^= (bytes16)(x == '"');
    }
    bool odd = __builtin_parityll(bits_of(lanes));
    for (; at < text.length; at++)
        odd ^= text.bytes[at] == '"';
    return odd;
}

/* The last mark is the end of the text. */
static bool list_marks(ls_scanner *scanner)
{
    scanner->marks.size = 0;
    if (!ls_buffer_reserve(&scanner->marks, (scanner->length + PADDING) * sizeof(uint32_t)))
        return false;
    uint32_t *out = scanner->marks.data;
    for (uint32_t at = 0; at < scanner->length; at += BLOCK)
        for (uint64_t marks = marks_in(scanner->text + at, scanner->dialect.delimiter);
             marks != 0;) {
            /* Eight at a time, whether or not there are so many, spares most branches. */
            size_t count = 0;
#pragma GCC unroll 8
            for (size_t i = 0; i < 8; i++) {
                out[i] = at + (uint32_t)__builtin_ctzll(marks | 1ULL << 63);
                count += marks != 0;
                marks &= marks - 1;
            }
            out += count;
        }
    *out = (uint32_t)scanner->length;
    return true;
}

bool ls_scanner_start(ls_scanner *scanner, ls_text text, ls_dialect dialect, bool ended)
{
    *scanner = (ls_scanner){.length = text.length,
                            .dialect = dialect,
                            .ended = ended,
                            .copy = scanner->copy,
                            .marks = scanner->marks};
    if (!ls_buffer_reserve(&scanner->copy, text.length + PADDING)) return false;
    scanner->text = memcpy(scanner->copy.data, text.bytes, text.length);
    memset(scanner->text + text.length, 0, PADDING);
    return list_marks(scanner);
}

void ls_scanner_release(ls_scanner *scanner)
{
    ls_buffer_release(&scanner->copy);
    ls_buffer_release(&scanner->marks);
    *scanner = (ls_scanner){0};
}

/* A place in a record. `mark` is the first at or after `at`. */
typedef struct cursor {
    size_t at, lines;
    const uint32_t *mark;
} cursor;

static void skip_spaces(const char *text, cursor *in)
{
    while (text[in->at] == ' ')
        in->at++;
    while (*in->mark < in->at)
        in->mark++;
}

static uint32_t undouble_quotes(char *bytes, size_t length)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        i += bytes[i] == '"';
        bytes[kept++] = bytes[i];
    }
    memset(bytes + kept, ' ', length - kept);
    return kept;
}

/* From the opening quote to just after the closing one. False if there is none. */
static bool scan_quoted(const ls_scanner *scanner, cursor *in, ls_cell_span *field)
{
    char *text = scanner->text;
    bool doubled = false;
    for (in->mark++;; in->mark++) {
        const size_t at = *in->mark;
        if (at == scanner->length) return false;
        in->lines += text[at] == '\n' || (text[at] == '\r' && text[at + 1] != '\n');
        if (text[at] != '"') continue;
        if (text[at + 1] != '"') break;
        doubled = true;
        in->mark++;
    }
    *field =
        (ls_cell_span){.start = (uint32_t)in->at + 1, .length = *in->mark - (uint32_t)in->at - 1};
    if (doubled) field->length = undouble_quotes(text + field->start, field->length);
    in->at = *in->mark++ + 1;
    return true;
}

/* Any field. It leaves the cursor at the mark that ends it, or else at the end of the line. */
static ls_scanned scan_field(const ls_scanner *scanner, cursor *in, ls_cell_span *field)
{
    const char *text = scanner->text;
    const size_t start = in->at;
    skip_spaces(text, in);
    if (text[in->at] != '"' || scanner->dialect.no_quoting) {
        /* A run of spaces is one delimiter. */
        if (scanner->dialect.delimiter != ' ') in->at = start;
        while (text[*in->mark] == '"')
            in->mark++;
        *field = (ls_cell_span){.start = (uint32_t)in->at, .length = *in->mark - (uint32_t)in->at};
        return LS_RECORD;
    }
    if (!scan_quoted(scanner, in, field)) return LS_OPEN_QUOTE;
    if (scanner->dialect.delimiter != ' ') skip_spaces(text, in);
    if (*in->mark == in->at && text[in->at] != '"') return LS_RECORD;
    while (text[*in->mark] == '"' || text[*in->mark] == scanner->dialect.delimiter)
        in->mark++;
    return LS_STRAY_TEXT;
}

/* Moves the scanner past the line end that the cursor is at. */
static ls_scanned finish(ls_scanner *scanner, cursor in, ls_scanned found)
{
    const char *text = scanner->text;
    if (scanner->count > LS_MOST_COLUMNS) return LS_TOO_WIDE;
    if (*in.mark - scanner->at > LS_LONGEST_RECORD) return LS_TOO_LONG;
    const size_t end = *in.mark;
    if (!scanner->ended && end + (text[end] == '\r') >= scanner->length) return LS_NO_RECORD;
    if (found == LS_OPEN_QUOTE) return found;
    const size_t step = end == scanner->length                       ? 0
                        : text[end] == '\r' && text[end + 1] == '\n' ? 2
                                                                     : 1;
    scanner->at = end + step;
    scanner->next_mark = (size_t)(in.mark - (const uint32_t *)scanner->marks.data) + step;
    scanner->lines += (scanner->dialect.is_grid ? 0 : in.lines) + 1;
    return found;
}

ls_scanned ls_scan_record(ls_scanner *scanner, ls_cell_span *fields, size_t stride, size_t room)
{
    if (scanner->at == scanner->length) return LS_NO_RECORD;
    const char *text = scanner->text;
    const char delimiter = scanner->dialect.delimiter;
    const size_t plain = delimiter == ' ' ? 0 : room;
    size_t at = scanner->at, count = 0, lines = 0;
    const uint32_t *mark = (const uint32_t *)scanner->marks.data + scanner->next_mark;
    scanner->spills = false;
    for (;;) {
        /* Nearly every field is plain, and a delimiter ends it. */
        for (; text[*mark] == delimiter && count < plain; at = *mark++ + 1)
            fields[count++ * stride] =
                (ls_cell_span){.start = (uint32_t)at, .length = *mark - (uint32_t)at};
        cursor in = {.at = at, .lines = lines, .mark = mark};
        ls_cell_span field = {0};
        scanner->last_field = scanner->dialect.is_grid ? 0 : lines;
        const ls_scanned found = scan_field(scanner, &in, &field);
        if (count < room)
            fields[count * stride] = field;
        else
            scanner->spills |= ls_text_trim(ls_span_text(scanner, field)).length > 0;
        scanner->count = ++count;
        if (text[*in.mark] != delimiter || count > LS_MOST_COLUMNS)
            return finish(scanner, in, found);
        at = *in.mark + 1;
        mark = in.mark + 1;
        lines = in.lines;
    }
}

#define QUOTING_ADVICE "give --no-quoting if the file's quotes are only text"

void ls_scan_explain(ls_scanned fault, ls_error *err)
{
    if (fault == LS_TOO_WIDE)
        ls_error_set(err, LS_BAD_DATA, "more than %d columns", LS_MOST_COLUMNS);
    else if (fault == LS_TOO_LONG)
        ls_error_set(err, LS_BAD_DATA, "the row is longer than %d MiB; is a quote left open?",
                     LS_LONGEST_RECORD >> 20);
    else if (fault == LS_OPEN_QUOTE)
        ls_error_set(err, LS_BAD_DATA, "a quote is never closed; " QUOTING_ADVICE);
    else
        ls_error_set(err, LS_BAD_DATA,
                     "text follows a closing quote; fields need a delimiter between them, and a "
                     "quote inside a field is written twice; " QUOTING_ADVICE);
}
