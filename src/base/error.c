#include "base/error.h"

#include <stdio.h>
#include <string.h>

#include "base/text/text.h"

/* Messages quote users' text, which must neither break the line nor drive the terminal. */
static void write_at(ls_error *err, size_t offset, const char *format, va_list values)
    LS_PRINTF(3, 0);

static void write_at(ls_error *err, size_t offset, const char *format, va_list values)
{
    char *text = err->message + offset;
    (void)vsnprintf(text, sizeof err->message - offset, format, values);
    const size_t length = strlen(text);
    for (size_t at = 0; at < length; at++) {
        at += ls_utf8_valid_length(text + at, length - at);
        if (at < length) text[at] = '?';
    }
    for (size_t at = 0; at < length; at++)
        if ((unsigned char)text[at] < ' ' || text[at] == 0x7f) text[at] = ' ';
}

void ls_error_vset(ls_error *err, ls_status status, const char *format, va_list values)
{
    if (!err) return;
    err->status = status;
    write_at(err, 0, format, values);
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
    write_at(err, strlen(err->message), format, values);
    va_end(values);
}

void ls_error_prefix(ls_error *err, const char *format, ...)
{
    if (!err) return;
    const ls_error cause = *err;
    va_list values;
    va_start(values, format);
    write_at(err, 0, format, values);
    va_end(values);
    ls_error_append(err, ": %s", cause.message);
}

ls_status ls_error_from_user(ls_error *err, ls_status status, ls_error *cause)
{
    cause->message[sizeof cause->message - 1] = '\0';
    if (*cause->message) return ls_fail(err, status, "%s", cause->message);
    return ls_fail(err, status, "it failed with status %d", (int)status);
}
