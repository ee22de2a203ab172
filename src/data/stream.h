/* The bytes of a file or of standard input, unpacked if they are compressed, through a window. */
#ifndef LS_DATA_STREAM_H
#define LS_DATA_STREAM_H

#include "base/buffer.h"
#include "lockstep/status.h"

typedef struct ls_stream {
    const char *name; /* for messages */
    char *next;       /* the window: bytes that have arrived and are not yet consumed */
    size_t available;
    bool ended; /* nothing follows the window */

    int descriptor;
    ls_buffer window;
    struct ls_unpacker *unpacker; /* NULL if the bytes are plain */
} ls_stream;

/* `path` is borrowed. The stream must be closed even if opening fails. */
ls_status ls_stream_open(ls_stream *stream, const char *path, ls_error *err);
void ls_stream_close(ls_stream *stream);

/* Widens the window to at least `wanted` bytes, or to the end. It may move. */
ls_status ls_stream_fill(ls_stream *stream, size_t wanted, ls_error *err);

/* For a format that is not read from front to back. Before anything is consumed, makes `descriptor`
 * a file that holds just these bytes, by copying them to memory if they are piped or compressed.
 * The window is of no use afterwards. */
ls_status ls_stream_make_seekable(ls_stream *stream, ls_error *err);

static inline void ls_stream_consume(ls_stream *stream, size_t count)
{
    stream->next += count;
    stream->available -= count;
}

static inline bool ls_stream_starts_with(const ls_stream *stream, const char *bytes, size_t count)
{
    return stream->available >= count && memcmp(stream->next, bytes, count) == 0;
}

#endif
