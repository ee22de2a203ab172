#include "data/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "data/unpacker.h"

enum { LARGEST_COPY_IN_GIB = 2 };

static ls_status add_chunk(ls_stream *stream, ls_error *err)
{
    ls_buffer *window = &stream->window;
    if (stream->available > 0 && stream->next != window->data)
        memmove(window->data, stream->next, stream->available);
    window->size = stream->available;
    const bool reserved = ls_buffer_reserve(window, LS_STREAM_CHUNK);
    stream->next = window->data;
    if (!reserved) return ls_fail_memory(err);

    char *end = stream->next + stream->available;
    size_t got = 0;
    LS_TRY(stream->unpacker
               ? ls_unpacker_read(stream->unpacker, end, &got, err)
               : ls_file_read(stream->descriptor, stream->name, end, LS_STREAM_CHUNK, &got, err));
    stream->available += got;
    stream->ended = got < LS_STREAM_CHUNK;
    return LS_OK;
}

ls_status ls_stream_fill(ls_stream *stream, size_t wanted, ls_error *err)
{
    while (stream->available < wanted && !stream->ended)
        LS_TRY(add_chunk(stream, err));
    return LS_OK;
}

ls_status ls_stream_open(ls_stream *stream, const char *path, ls_error *err)
{
    const bool standard = strcmp(path, "-") == 0;
    *stream = (ls_stream){.name = standard ? "standard input" : path,
                          .descriptor = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path, O_RDONLY | O_CLOEXEC)};
    if (stream->descriptor < 0) return ls_system_error(err, "read", stream->name);
    LS_TRY(add_chunk(stream, err));
    LS_TRY(ls_unpacker_create(stream->descriptor, stream->name,
                              (ls_text){stream->next, stream->available}, &stream->unpacker, err));
    if (!stream->unpacker) return LS_OK;
    stream->available = 0;
    return add_chunk(stream, err);
}

static ls_status copy_rest(ls_stream *stream, int copy, ls_error *err)
{
    for (size_t total = 0; stream->available > 0;) {
        if (total + stream->available > (size_t)LARGEST_COPY_IN_GIB << 30)
            return ls_fail(
                err, LS_BAD_DATA,
                "%s must be copied to memory, and is over %d GiB; save it as a plain file",
                stream->name, LARGEST_COPY_IN_GIB);
        const ssize_t written = write(copy, stream->next, stream->available);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return ls_system_error(err, "copy", stream->name);
        total += (size_t)written;
        ls_stream_consume(stream, (size_t)written);
        LS_TRY(ls_stream_fill(stream, 1, err));
    }
    return LS_OK;
}

ls_status ls_stream_make_seekable(ls_stream *stream, ls_error *err)
{
    if (!stream->unpacker && lseek(stream->descriptor, 0, SEEK_CUR) == (off_t)stream->available)
        return LS_OK;
    const int copy = memfd_create("lockstep", MFD_CLOEXEC);
    if (copy < 0) return ls_system_error(err, "copy", stream->name);
    const ls_status status = copy_rest(stream, copy, err);
    (void)close(stream->descriptor);
    stream->descriptor = copy;
    return status;
}

void ls_stream_close(ls_stream *stream)
{
    if (stream->descriptor >= 0) (void)close(stream->descriptor);
    ls_buffer_release(&stream->window);
    ls_unpacker_destroy(stream->unpacker);
    *stream = (ls_stream){.descriptor = -1};
}
