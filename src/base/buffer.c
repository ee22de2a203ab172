#include "base/buffer.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/numbers.h"

bool ls_buffer_reserve(ls_buffer *buffer, size_t extra)
{
    if (buffer->data && buffer->capacity - buffer->size >= extra) return true;
    if (extra > PTRDIFF_MAX / 2 - buffer->size) return false;
    const size_t capacity = ls_max(buffer->size + extra, buffer->capacity * 3 / 2 + 64);
    void *data = realloc(buffer->data, capacity);
    if (!data) return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void ls_buffer_release(ls_buffer *buffer)
{
    free(buffer->data);
    *buffer = (ls_buffer){0};
}

bool ls_buffer_fill(ls_buffer *buffer, char byte, size_t count)
{
    if (!ls_buffer_reserve(buffer, count)) return false;
    memset((char *)buffer->data + buffer->size, byte, count);
    buffer->size += count;
    return true;
}
