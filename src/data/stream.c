#include "data/stream.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/numbers.h"

enum { CHUNK = 256 << 10 };

typedef struct ls_inflater {
    struct inflate_state state;
    uint8_t input[CHUNK];
} inflater;

static ls_status refill_input(ls_stream *stream, ls_error *err)
{
    inflater *gzip = stream->inflater;
    if (gzip->state.avail_in > 0) return LS_OK;
    size_t got = 0;
    LS_TRY(ls_file_read(stream->descriptor, stream->name, gzip->input, CHUNK, &got, err));
    gzip->state.next_in = gzip->input;
    gzip->state.avail_in = (uint32_t)got;
    return LS_OK;
}

/* A gzip file may be several, joined end to end. */
static ls_status inflate_chunk(ls_stream *stream, void *to, size_t *got, ls_error *err)
{
    struct inflate_state *state = &stream->inflater->state;
    state->next_out = to;
    state->avail_out = CHUNK;
    while (state->avail_out > 0) {
        LS_TRY(refill_input(stream, err));
        const bool starved = state->avail_in == 0;
        if (state->block_state == ISAL_BLOCK_FINISH) {
            if (starved) break;
            isal_inflate_reset(state);
        }
        const uint32_t room = state->avail_out;
        state->crc_flag = ISAL_GZIP;
        if (isal_inflate(state) < 0)
            return ls_fail(err, LS_BAD_DATA, "%s: the gzip data is damaged", stream->name);
        if (starved && state->avail_out == room && state->block_state != ISAL_BLOCK_FINISH)
            return ls_fail(err, LS_BAD_DATA, "%s: the gzip data is cut short", stream->name);
    }
    *got = CHUNK - state->avail_out;
    return LS_OK;
}

static ls_status add_chunk(ls_stream *stream, ls_error *err)
{
    ls_buffer *window = &stream->window;
    if (stream->available > 0 && stream->next != window->data)
        memmove(window->data, stream->next, stream->available);
    window->size = stream->available;
    const bool reserved = ls_buffer_reserve(window, CHUNK);
    stream->next = window->data;
    if (!reserved) return ls_fail_memory(err);

    char *end = stream->next + stream->available;
    size_t got = 0;
    LS_TRY(stream->inflater
               ? inflate_chunk(stream, end, &got, err)
               : ls_file_read(stream->descriptor, stream->name, end, CHUNK, &got, err));
    stream->available += got;
    stream->ended = got < CHUNK;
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
    if (!ls_stream_starts_with(stream, "\x1f\x8b", 2)) return LS_OK;

    inflater *gzip = stream->inflater = calloc(1, sizeof *gzip);
    if (!gzip) return ls_fail_memory(err);
    isal_inflate_init(&gzip->state);
    gzip->state.next_in = memcpy(gzip->input, stream->next, stream->available);
    gzip->state.avail_in = (uint32_t)stream->available;
    stream->available = 0;
    return add_chunk(stream, err);
}

void ls_stream_close(ls_stream *stream)
{
    if (stream->descriptor >= 0) (void)close(stream->descriptor);
    ls_buffer_release(&stream->window);
    free(stream->inflater);
    *stream = (ls_stream){.descriptor = -1};
}
