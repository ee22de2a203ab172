/* Bytes that grow, and the pieces of JSON that are written into them. */
#ifndef SERVE_BASE_BUFFER_H
#define SERVE_BASE_BUFFER_H

#include "base/common.h"

/* Starts as {0}. It remembers running out of memory, so a writer checks once, at its end. */
typedef struct buffer {
    char *bytes;
    size_t size, room;
    bool failed;
} buffer;

void buffer_release(buffer *self);

/* Makes room for so many more bytes. */
bool buffer_reserve(buffer *self, size_t more);

static inline void put_bytes(buffer *to, const void *bytes, size_t size)
{
    if (size == 0 || (size > to->room - to->size && !buffer_reserve(to, size))) return;
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static inline void put(buffer *to, const char *text)
{
    put_bytes(to, text, strlen(text));
}

/* Before each item of a list but the first. */
static inline void put_comma(buffer *to, size_t index)
{
    if (index > 0) put(to, ",");
}

void put_format(buffer *to, const char *format, ...) PRINTF(2);

/* A JSON string, of any bytes. Those that are not UTF-8 become U+FFFD. */
void put_quoted(buffer *to, span text);

static inline void put_string(buffer *to, const char *text)
{
    put_quoted(to, span_of(text));
}

/* The shortest text that reads back as the same bits. What is not finite is spelled as Python and
 * TensorFlow Serving do. */
void put_float(buffer *to, float value);
void put_double(buffer *to, double value);

void put_report(buffer *to, const ls_report *report);

#endif
