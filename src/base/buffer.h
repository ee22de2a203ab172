/* An array that grows. */
#ifndef LS_BASE_BUFFER_H
#define LS_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Starts as {0}. Sizes are in bytes. */
typedef struct ls_buffer {
    void *data;
    size_t size, capacity;
} ls_buffer;

/* Makes room for `extra` more bytes. False when out of memory, with the contents intact. */
bool ls_buffer_reserve(ls_buffer *buffer, size_t extra);

static inline bool ls_buffer_append(ls_buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0) return true;
    if (buffer->capacity - buffer->size < size && !ls_buffer_reserve(buffer, size)) return false;
    memcpy((char *)buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

/* Likewise appends the byte `count` times. */
bool ls_buffer_fill(ls_buffer *buffer, char byte, size_t count);

void ls_buffer_release(ls_buffer *buffer);

#endif
