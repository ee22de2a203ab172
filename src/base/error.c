#include "base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/crc32c.h"
#include "base/numbers.h"
#include "base/text/text.h"

enum { MOST_MARKS = 22, PLACE_BITS = 10, NO_FIELD = LS_ERROR_ADVICE + 1 };

/* Lies at the end of `message`, because programs have the size of ls_error compiled in. */
typedef struct trailer {
    uint32_t checksum; /* of the text; it differs if the caller has written another */
    uint32_t count;
    uint32_t marks[MOST_MARKS]; /* field, start and length */
} trailer;

enum { TEXT_SIZE = sizeof((ls_error){0}.message) - sizeof(trailer) };

static size_t length_of(const ls_error *err)
{
    return strnlen(err->message, TEXT_SIZE - 1);
}

static trailer trailer_of(const ls_error *err)
{
    trailer found = {0};
    const size_t length = length_of(err);
    if (length > 0) memcpy(&found, err->message + TEXT_SIZE, sizeof found);
    const bool valid =
        found.count <= MOST_MARKS && found.checksum == ls_crc32c(0, err->message, length);
    return valid ? found : (trailer){0};
}

static void add_mark(trailer *to, ls_error_mark mark)
{
    /* The last place is kept for the advice. */
    if (to->count + (mark.field != LS_ERROR_ADVICE) >= MOST_MARKS || mark.start >= TEXT_SIZE - 1)
        return;
    const size_t length =
        mark.field == LS_ERROR_ADVICE ? TEXT_SIZE : ls_min(mark.length, TEXT_SIZE);
    to->marks[to->count++] =
        (uint32_t)(((size_t)mark.field << PLACE_BITS | mark.start) << PLACE_BITS | length);
}

/* Messages quote users' text, which must neither break the line nor drive the terminal. */
static void finish(ls_error *err, trailer marks)
{
    char *text = err->message;
    const size_t length = length_of(err);
    for (size_t at = 0; at < length; at++) {
        at += ls_utf8_valid_length(text + at, length - at);
        if (at < length) text[at] = '?';
    }
    for (size_t at = 0; at < length; at++)
        if ((unsigned char)text[at] < ' ' || text[at] == 0x7f) text[at] = ' ';
    memset(text + length, 0, TEXT_SIZE - length);
    marks.checksum = ls_crc32c(0, text, length);
    memcpy(text + TEXT_SIZE, &marks, sizeof marks);
}

bool ls_error_mark_at(const ls_error *err, size_t index, ls_error_mark *out)
{
    const trailer found = trailer_of(err);
    if (index >= found.count) return false;
    const uint32_t mark = found.marks[index], mask = (1 << PLACE_BITS) - 1;
    const size_t length = length_of(err), start = ls_min(mark >> PLACE_BITS & mask, length);
    *out = (ls_error_mark){.field = (ls_error_field)ls_min(mark >> 2 * PLACE_BITS, NO_FIELD),
                           .start = start,
                           .length = ls_min(mark & mask, length - start)};
    return true;
}

/* A format without its braces, and where its marks are. */
typedef struct marked_format {
    char text[TEXT_SIZE];
    size_t length, count;
    ls_error_mark marks[MOST_MARKS];
} marked_format;

static void take(marked_format *to, const char **at, size_t count, size_t field)
{
    count = ls_min(count, sizeof to->text - 1 - to->length);
    if (field != NO_FIELD && to->count < MOST_MARKS)
        to->marks[to->count++] =
            (ls_error_mark){.field = (ls_error_field)field, .start = to->length, .length = count};
    memcpy(to->text + to->length, *at, count);
    to->length += count;
    *at += count;
}

static bool take_braces(marked_format *to, const char **at)
{
    static const char *const openings[] = {
        [LS_ERROR_FILE] = "{file:",     [LS_ERROR_LINE] = "{line:", [LS_ERROR_ROW] = "{row:",
        [LS_ERROR_COLUMN] = "{column:", [LS_ERROR_ITEM] = "{item:", [LS_ERROR_PEER] = "{peer:",
        [NO_FIELD] = "{text:"};
    for (size_t field = 0; **at == '{' && field < LS_COUNT(openings); field++) {
        if (!openings[field] || strncmp(*at, openings[field], strlen(openings[field])) != 0)
            continue;
        *at += strlen(openings[field]);
        take(to, at, strcspn(*at, "}"), field);
        *at += **at == '}';
        return true;
    }
    return false;
}

static size_t option_length(const char *at)
{
    if (strncmp(at, "--", 2) != 0) return 0;
    size_t length = 2;
    do
        length += strspn(at + length, "abcdefghijklmnopqrstuvwxyz0123456789-");
    while (strncmp(at + length, "%s", 2) == 0 && (length += 2));
    return length > 2 ? length : 0;
}

static void parse_format(const char *format, marked_format *out)
{
    for (const char *at = format; *at && out->length + 1 < sizeof out->text;) {
        const bool starts_word = at == format || at[-1] == ' ' || at[-1] == '(';
        const char *quote = starts_word && *at == '\'' ? strchr(at + 1, '\'') : NULL;
        if (take_braces(out, &at)) continue;
        if (starts_word && option_length(at) > 0) {
            take(out, &at, option_length(at), LS_ERROR_OPTION);
        } else if (quote && !memchr(at, '{', (size_t)(quote - at))) {
            take(out, &at, 1, NO_FIELD);
            take(out, &at, (size_t)(quote - at), LS_ERROR_VALUE);
        } else if (strncmp(at, "; ", 2) == 0) {
            take(out, &at, 2, LS_ERROR_ADVICE);
        } else {
            take(out, &at, 1, NO_FIELD);
        }
    }
}

/* Prints the format's first `end` bytes, and gives the length of all that they make. */
static size_t print(char *to, size_t size, marked_format *format, size_t end, va_list values)
{
    const char next = format->text[end];
    format->text[end] = '\0';
    va_list copy;
    va_copy(copy, values);
    // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral): the caller's format was checked
    const int length = vsnprintf(to, size, format->text, copy);
    va_end(copy);
    format->text[end] = next;
    return length > 0 ? (size_t)length : 0;
}

static void append(ls_error *err, const char *text, va_list values)
{
    marked_format format = {0};
    parse_format(text, &format);
    trailer marks = trailer_of(err);
    const size_t offset = length_of(err);
    (void)print(err->message + offset, TEXT_SIZE - offset, &format, format.length, values);
    for (size_t i = 0; i < format.count; i++) {
        ls_error_mark mark = format.marks[i];
        const size_t end = offset + print(NULL, 0, &format, mark.start + mark.length, values);
        mark.start = offset + print(NULL, 0, &format, mark.start, values);
        mark.length = end - mark.start;
        for (size_t at = mark.start; at < ls_min(end, TEXT_SIZE); at++)
            if (mark.field == LS_ERROR_OPTION && err->message[at] == '_') err->message[at] = '-';
        add_mark(&marks, mark);
    }
    finish(err, marks);
}

void ls_error_vset(ls_error *err, ls_status status, const char *format, va_list values)
{
    if (!err) return;
    ls_error made = {.status = status};
    append(&made, format, values);
    *err = made;
}

void ls_error_set(ls_error *err, ls_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    ls_error_vset(err, status, format, values);
    va_end(values);
}

void ls_error_append(ls_error *err, const char *format, ...)
{
    if (!err) return;
    va_list values;
    va_start(values, format);
    append(err, format, values);
    va_end(values);
}

void ls_error_prefix(ls_error *err, const char *format, ...)
{
    if (!err) return;
    const ls_error cause = *err;
    va_list values;
    va_start(values, format);
    ls_error_vset(err, cause.status, format, values);
    va_end(values);
    ls_error_append(err, ": ");
    ls_error_append_cause(err, &cause);
}

/* Adds the cause's text from `first` to `end`, with the marks that start there. */
static void append_range(ls_error *err, const ls_error *cause, size_t first, size_t end)
{
    trailer marks = trailer_of(err);
    const size_t offset = length_of(err);
    (void)snprintf(err->message + offset, TEXT_SIZE - offset, "%.*s", (int)(end - first),
                   cause->message + first);
    ls_error_mark mark;
    for (size_t i = 0; ls_error_mark_at(cause, i, &mark); i++) {
        if (mark.start < first || mark.start >= end) continue;
        mark.start += offset - first;
        add_mark(&marks, mark);
    }
    finish(err, marks);
}

void ls_error_append_cause(ls_error *err, const ls_error *cause)
{
    if (err) append_range(err, cause, 0, length_of(cause));
}

ls_error ls_error_clean_copy(const ls_error *err)
{
    ls_error copy = {.status = err->status};
    ls_error_append_cause(&copy, err);
    return copy;
}

static bool find_mark(const ls_error *err, ls_error_field field, ls_error_mark *out)
{
    for (size_t i = 0; err && ls_error_mark_at(err, i, out); i++)
        if (out->field == field) return true;
    return false;
}

void ls_error_drop_advice(ls_error *err)
{
    ls_error_mark advice;
    if (!find_mark(err, LS_ERROR_ADVICE, &advice)) return;
    ls_error cause = {.status = err->status};
    append_range(&cause, err, 0, advice.start);
    *err = cause;
}

void ls_error_read_mark(const ls_error *err, ls_error_mark mark, char *text, size_t size)
{
    const bool option = mark.field == LS_ERROR_OPTION;
    /* The mark includes the "--" or the "; " before it. */
    const size_t lead = option || mark.field == LS_ERROR_ADVICE ? ls_min(mark.length, 2) : 0;
    (void)snprintf(text, size, "%.*s", (int)(mark.length - lead), err->message + mark.start + lead);
    for (char *dash = text; option && size > 0 && (dash = strchr(dash, '-'));)
        *dash = '_';
}

bool ls_error_get(const ls_error *err, ls_error_field field, char *text, size_t size)
{
    ls_error_mark mark;
    if (size > 0) *text = '\0';
    if (!find_mark(err, field, &mark)) return false;
    ls_error_read_mark(err, mark, text, size);
    return true;
}

void ls_error_spell_options(ls_error *err, ls_option_speller *spell, void *context)
{
    if (!err || !spell) return;
    ls_error made = {.status = err->status};
    size_t done = 0;
    ls_error_mark mark;
    for (size_t i = 0; ls_error_mark_at(err, i, &mark); i++) {
        if (mark.field != LS_ERROR_OPTION || mark.start < done) continue;
        char name[64];
        ls_error_read_mark(err, mark, name, sizeof name);
        const char *spelling = spell(context, name);
        if (!spelling) continue;
        append_range(&made, err, done, mark.start);
        ls_error_append(&made, "%s", spelling);
        done = mark.start + mark.length;
    }
    if (done == 0) return;
    append_range(&made, err, done, length_of(err));
    *err = made;
}

ls_status ls_error_from_user(ls_error *err, ls_status status, const ls_error *cause)
{
    if (!*cause->message) return ls_fail(err, status, "it failed with status %d", (int)status);
    if (err) *err = ls_error_clean_copy(cause);
    if (err) err->status = status;
    return status;
}
