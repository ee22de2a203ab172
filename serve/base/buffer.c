#include "base/buffer.h"

#include <stdarg.h>
#include <utf8proc.h>

void buffer_release(buffer *self)
{
    free(self->bytes);
    *self = (buffer){0};
}

bool buffer_reserve(buffer *self, size_t more)
{
    if (more <= self->room - self->size) return true;
    const size_t needed = self->size + more, doubled = 2 * self->room + 256,
                 room = needed > doubled ? needed : doubled;
    char *bytes = room <= self->room || needed < more ? NULL : realloc(self->bytes, room);
    self->failed |= !bytes;
    if (!bytes) return false;
    self->bytes = bytes;
    self->room = room;
    return true;
}

void put_format(buffer *to, const char *format, ...)
{
    va_list values, again;
    va_start(values, format);
    va_copy(again, values);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, values);
    if (buffer_reserve(to, length + 1))
        to->size += (size_t)vsnprintf(to->bytes + to->size, length + 1, format, again);
    va_end(again);
    va_end(values);
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Writes the character that starts the text, and gives its length there. Control characters are
 * escaped, so that a line of the log cannot drive a terminal. */
static size_t put_special(buffer *to, span text)
{
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)text.bytes,
                                                     (utf8proc_ssize_t)text.length, &code);
    if (length < 0)
        put(to, "\\ufffd");
    else if (code == '"' || code == '\\')
        put_format(to, "\\%c", code);
    else if (code < 0xa0)
        put_format(to, "\\u%04x", (unsigned)code);
    else
        put_bytes(to, text.bytes, (size_t)length);
    return length < 0 ? 1 : (size_t)length;
}

void put_quoted(buffer *to, span text)
{
    put(to, "\"");
    while (text.length > 0) {
        size_t taken = 0;
        while (taken < text.length && is_plain(text.bytes[taken]))
            taken++;
        put_bytes(to, text.bytes, taken);
        if (taken == 0) taken = put_special(to, text);
        text = (span){text.bytes + taken, text.length - taken};
    }
    put(to, "\"");
}

/* False for a number that the library's spelling serves. A reader would take -0 for an integer. */
static bool put_unusual(buffer *to, double value)
{
    if (isnan(value))
        put(to, "NaN");
    else if (isinf(value))
        put(to, value > 0 ? "Infinity" : "-Infinity");
    else if (value == 0)
        put(to, signbit(value) ? "-0.0" : "0.0");
    return !isfinite(value) || value == 0;
}

void put_float(buffer *to, float value)
{
    if (!put_unusual(to, (double)value) && buffer_reserve(to, LS_NUMBER_ROOM))
        to->size += ls_float_to_text(value, to->bytes + to->size);
}

void put_double(buffer *to, double value)
{
    if (!put_unusual(to, value) && buffer_reserve(to, LS_NUMBER_ROOM))
        to->size += ls_double_to_text(value, to->bytes + to->size);
}

void put_report(buffer *to, const ls_report *report)
{
    const size_t length = ls_report_json(report, NULL, 0);
    if (length == 0)
        put(to, "null");
    else if (buffer_reserve(to, length + 1))
        to->size += ls_report_json(report, to->bytes + to->size, length + 1);
}
