#include "data/io/stream.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"
#include "data/io/spool.h"
#include "data/io/unpacker.h"

/* Tables shrink by 3 to 30 times, and a run of one byte by 1,000 and more. */
enum { ANY_RATIO_UP_TO_GIB = 1, HIGHEST_RATIO = 500 };

static ls_status read_file(ls_stream *stream, ls_error *err)
{
    ls_buffer *window = &stream->window;
    if (!ls_buffer_reserve(window, LS_STREAM_CHUNK)) return ls_fail_memory(err);
    size_t got = 0;
    LS_TRY(ls_file_read(stream->descriptor, stream->name, (char *)window->data + window->size,
                        LS_STREAM_CHUNK, &got, err));
    window->size += got;
    stream->sizes->file += got;
    stream->ended = got < LS_STREAM_CHUNK;
    return LS_OK;
}

ls_status ls_stream_fill(ls_stream *stream, size_t wanted, ls_error *err)
{
    ls_buffer *window = &stream->window;
    while (stream->available < wanted && !stream->ended) {
        if (stream->available > 0 && stream->next != window->data)
            memmove(window->data, stream->next, stream->available);
        window->size = stream->available;
        if (!ls_buffer_reserve(window, 1)) return ls_fail_memory(err);
        const ls_byte_source *source = &stream->source;
        const ls_status status = source->read
                                     ? source->read(source->context, window, &stream->ended, err)
                                     : read_file(stream, err);
        stream->next = window->data;
        stream->available = window->size;
        LS_TRY(status);
    }
    return LS_OK;
}

ls_stream ls_stream_of(const char *name, ls_byte_source source)
{
    return (ls_stream){.name = name, .descriptor = -1, .source = source};
}

static ls_status unpack_layers(ls_stream *stream, ls_error *err)
{
    for (;;) {
        if (stream->layers > LS_MOST_LAYERS)
            return ls_fail(err, LS_BAD_DATA,
                           "%s lies inside more than %d layers of compression and archives; unpack "
                           "it first",
                           stream->name, LS_MOST_LAYERS);
        LS_TRY(ls_stream_fill(stream, LS_STREAM_CHUNK, err));
        ls_byte_source unpacker = {0};
        LS_TRY(ls_unpacker_create(stream, &unpacker, err));
        if (!unpacker.read) return LS_OK;
        *stream = (ls_stream){.name = stream->name,
                              .layers = stream->layers + 1,
                              .descriptor = -1,
                              .source = unpacker,
                              .sizes = stream->sizes,
                              .own_sizes = stream->own_sizes};
    }
}

ls_status ls_stream_open(ls_stream *stream, const char *path, ls_error *err)
{
    const bool standard = strcmp(path, "-") == 0;
    *stream = (ls_stream){.name = standard ? "standard input" : path,
                          .descriptor = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path, O_RDONLY | O_CLOEXEC),
                          .sizes = &stream->own_sizes};
    if (stream->descriptor < 0) return ls_system_error(err, "read", stream->name);
    return unpack_layers(stream, err);
}

ls_status ls_stream_open_member(ls_stream *stream, const char *name, const ls_stream *outer,
                                ls_byte_source source, ls_error *err)
{
    *stream = ls_stream_of(name, source);
    stream->layers = outer->layers + 1;
    stream->sizes = outer->sizes;
    return unpack_layers(stream, err);
}

ls_status ls_stream_check_unpacked(const ls_stream *stream, uint64_t bytes, ls_error *err)
{
    if (bytes <= (uint64_t)ANY_RATIO_UP_TO_GIB << 30 ||
        bytes / HIGHEST_RATIO <= stream->sizes->file)
        return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s unpacks to more than %d GiB and more than %d times its size, which is the "
                   "limit; if that is right, unpack it first or save it as CSV",
                   stream->name, ANY_RATIO_UP_TO_GIB, HIGHEST_RATIO);
}

static ls_status copy_rest(ls_stream *stream, ls_spool *copy, ls_error *err)
{
    while (stream->available > 0) {
        LS_TRY(ls_stream_check_unpacked(stream, copy->size, err));
        LS_TRY(ls_spool_add(copy, ls_stream_window(stream), err));
        ls_stream_consume(stream, stream->available);
        LS_TRY(ls_stream_fill(stream, 1, err));
    }
    return LS_OK;
}

ls_status ls_stream_make_seekable(ls_stream *stream, const ls_budget *budget, ls_error *err)
{
    if (!stream->source.read &&
        lseek(stream->descriptor, 0, SEEK_CUR) == (off_t)stream->available) {
        const off_t size = lseek(stream->descriptor, 0, SEEK_END);
        if (size < 0) return ls_system_error(err, "read", stream->name);
        stream->sizes->file = (uint64_t)size;
        return LS_OK;
    }
    ls_spool copy = ls_spool_for(stream->name, budget);
    const ls_status status = copy_rest(stream, &copy, err);
    if (stream->descriptor >= 0) (void)close(stream->descriptor);
    stream->descriptor = copy.descriptor;
    return status;
}

void ls_stream_close(ls_stream *stream)
{
    if (stream->descriptor >= 0) (void)close(stream->descriptor);
    if (stream->source.close) stream->source.close(stream->source.context);
    ls_buffer_release(&stream->window);
    *stream = (ls_stream){.descriptor = -1};
}
