#include "base/common.h"

#include <stdarg.h>
#include <time.h>

bool span_take(span *text, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->bytes, prefix, length) != 0) return false;
    *text = (span){text->bytes + length, text->length - length};
    return true;
}

bool span_to_count(span text, uint64_t *out)
{
    *out = 0;
    if (text.length == 0 || text.length > 18) return false;
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] < '0' || text.bytes[i] > '9') return false;
        *out = 10 * *out + (uint64_t)(text.bytes[i] - '0');
    }
    return true;
}

void refusal_set(refusal *why, http_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(why->message, sizeof why->message, format, values);
    va_end(values);
    why->status = status;
}

void error_set(ls_error *err, ls_status status, const char *format, ...)
{
    *err = (ls_error){.status = status};
    va_list values;
    va_start(values, format);
    (void)vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
}

void tell(serve_listener listener, serve_news kind, const char *format, ...)
{
    char text[2 * sizeof(ls_error)];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(text, sizeof text, format, values);
    va_end(values);
    listener.hear(listener.context, kind, text);
}

double monotonic_time(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
