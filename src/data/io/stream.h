/* The bytes of a file, of a URL, of standard input or of any other source, through a window. Data
 * in gzip, zlib, zstd, bzip2 or xz is decompressed as it is read. */
#ifndef LS_DATA_IO_STREAM_H
#define LS_DATA_IO_STREAM_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/text/text.h"
#include "data/io/budget.h"

enum { LS_STREAM_CHUNK = 256 << 10, LS_MOST_LAYERS = 8 };

typedef struct ls_byte_source {
    /* Appends some bytes, or says that there are no more, or both. */
    ls_status (*read)(void *context, ls_buffer *to, bool *ended, ls_error *err);
    void (*close)(void *context); /* may be NULL */
    void *context;
} ls_byte_source;

/* Shared by a file's stream and those of all that is packed in it. */
typedef struct ls_unpacked_sizes {
    uint64_t file;    /* as much of it as has been read */
    uint64_t members; /* of the archives in it */
} ls_unpacked_sizes;

/* It must stay where it was opened, and be closed even if opening fails. */
typedef struct ls_stream {
    const char *name; /* for messages; borrowed */
    char *next;       /* the window: bytes that have arrived and are not yet consumed */
    size_t available;
    bool ended;    /* nothing follows the window */
    size_t layers; /* of compression and archives around these bytes */

    int descriptor;                  /* -1 unless the bytes are just those of a file */
    struct ls_object_reader *object; /* NULL unless they are just those at a URL */
    ls_byte_source source;           /* or else they come from here */
    ls_buffer window;
    ls_unpacked_sizes *sizes, own_sizes;
} ls_stream;

/* Both unpack compressed bytes, and fill the window with a chunk. The first takes a path or a URL,
 * whose public name it keeps in `names`. The second is for a member of the archive that `outer`
 * holds. */
ls_status ls_stream_open(ls_stream *stream, const char *path, ls_arena *names, ls_error *err);
ls_status ls_stream_open_member(ls_stream *stream, const char *name, const ls_stream *outer,
                                ls_byte_source source, ls_error *err);

/* An empty window on bytes that are taken as they come. */
ls_stream ls_stream_of(const char *name, ls_byte_source source);

void ls_stream_close(ls_stream *stream);

/* Widens the window to at least `wanted` bytes, or to the end. It may move. */
ls_status ls_stream_fill(ls_stream *stream, size_t wanted, ls_error *err);

/* For a format that is not read from front to back. Before anything is consumed, makes `descriptor`
 * a file that holds just these bytes, by copying them if they are remote, piped or packed. The
 * window is of no use afterwards. */
ls_status ls_stream_make_seekable(ls_stream *stream, const ls_budget *budget, ls_error *err);

/* Fails if the stream's file is too small to unpack to so many bytes, which stops decompression
 * bombs. */
ls_status ls_stream_check_unpacked(const ls_stream *stream, uint64_t bytes, ls_error *err);

static inline ls_text ls_stream_window(const ls_stream *stream)
{
    return (ls_text){stream->next, stream->available};
}

static inline void ls_stream_consume(ls_stream *stream, size_t count)
{
    stream->next += count;
    stream->available -= count;
}

static inline bool ls_starts_with(ls_text text, const char *bytes, size_t count)
{
    return text.length >= count && memcmp(text.bytes, bytes, count) == 0;
}

#endif
