#include "data/io/stream.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/os/file.h"
#include "base/text/url.h"
#include "data/io/archive_library.h"
#include "data/io/record_frame.h"
#include "data/io/spill_file.h"
#include "remote/reader.h"

/* A frame says how much memory it needs. zstd's own command allows as much as this. */
enum { ZSTD_WINDOW_BITS = 27 };

/* ISA-L misjudges the checksum of a gzip header that comes in two pieces. This much holds the
 * longest extra field, and a name and a comment beside it. */
enum { GZIP_HEADER_ROOM = 80 << 10 };

typedef enum packing { PLAIN, GZIP, ZLIB, ZSTD, BZIP2, XZ } packing;
static const char *const packing_names[] = {"plain", "gzip", "zlib", "zstd", "bzip2", "xz"};

typedef struct unpacker {
    packing packing;
    ls_stream packed;
    bool between_frames;
    struct inflate_state inflate;
    ZSTD_DCtx *zstd;

    const ls_libarchive *api;
    struct archive *archive;
    uint64_t fed;        /* the bytes that libarchive was given */
    ls_error read_error; /* of the packed stream, which libarchive cannot carry */
} unpacker;

static bool starts_bzip2(ls_text start)
{
    if (start.length < 10 || memcmp(start.bytes, "BZh", 3) != 0) return false;
    /* A block follows, or the end of an empty stream. */
    return memcmp(start.bytes + 4, "1AY&SY", 6) == 0 ||
           memcmp(start.bytes + 4, "\x17\x72\x45\x38\x50\x90", 6) == 0;
}

static packing packing_of(ls_text start)
{
    const uint8_t *bytes = (const uint8_t *)start.bytes;
    /* A TFRecord starts with a length, which can look like anything. */
    if (start.length < 2 || ls_starts_record(start)) return PLAIN;
    if (bytes[0] == 0x1f && bytes[1] == 0x8b) return GZIP;
    if (starts_bzip2(start)) return BZIP2;
    if (ls_starts_with(start, "\xfd\x37zXZ\0", 6)) return XZ;
    if ((bytes[0] & 0x8f) == 8 && (bytes[0] << 8 | bytes[1]) % 31 == 0) return ZLIB;
    if (start.length < 8) return PLAIN;
    /* pzstd starts with a frame that is only to be skipped. */
    const bool skippable = bytes[0] >> 4 == 5 && memcmp(bytes + 1, "\x2a\x4d\x18", 3) == 0;
    return skippable || memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0 ? ZSTD : PLAIN;
}

static ls_status refuse(const unpacker *own, const char *fault, ls_error *err)
{
    return ls_fail(err, LS_BAD_DATA, "{file:%s}: the %s data is %s", own->packed.name,
                   packing_names[own->packing], fault);
}

/* Both unpack what they can of the window, and add to `*got`. */
static ls_status inflate_some(unpacker *own, uint8_t *to, size_t room, size_t *got, ls_error *err)
{
    struct inflate_state *state = &own->inflate;
    if (own->between_frames) isal_inflate_reset(state);
    state->crc_flag = own->packing == GZIP ? ISAL_GZIP : ISAL_ZLIB;
    state->next_in = (uint8_t *)own->packed.next;
    state->avail_in = (uint32_t)own->packed.available;
    state->next_out = to + *got;
    state->avail_out = (uint32_t)(room - *got);
    if (isal_inflate(state) != ISAL_DECOMP_OK) return refuse(own, "damaged", err);
    ls_stream_consume(&own->packed, own->packed.available - state->avail_in);
    own->between_frames = state->block_state == ISAL_BLOCK_FINISH;
    *got = room - state->avail_out;
    return LS_OK;
}

static ls_status decompress_some(unpacker *own, void *to, size_t room, size_t *got, ls_error *err)
{
    ZSTD_inBuffer input = {own->packed.next, own->packed.available, 0};
    ZSTD_outBuffer output = {to, room, *got};
    const size_t result = ZSTD_decompressStream(own->zstd, &output, &input);
    const ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
    if (code == ZSTD_error_memory_allocation) return ls_fail_memory(err);
    if (code == ZSTD_error_frameParameter_windowTooLarge)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}: the zstd data needs a window of more than %d MiB; compress it "
                       "without {text:--long}, or unpack it first",
                       own->packed.name, 1 << (ZSTD_WINDOW_BITS - 20));
    if (code == ZSTD_error_dictionary_wrong)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}: the zstd data is packed with a dictionary; unpack it first",
                       own->packed.name);
    if (ZSTD_isError(result)) return refuse(own, "damaged", err);
    ls_stream_consume(&own->packed, input.pos);
    own->between_frames = result == 0;
    *got = output.pos;
    return LS_OK;
}

/* Tapes and block devices pad a gzip file with zeros. */
static ls_status fetch_input(unpacker *own, ls_error *err)
{
    ls_stream *packed = &own->packed;
    LS_TRY(ls_stream_fill(packed, 1, err));
    if (own->packing != GZIP || !own->between_frames) return LS_OK;
    while (packed->available > 0 && *packed->next == 0) {
        ls_stream_consume(packed, 1);
        LS_TRY(ls_stream_fill(packed, 1, err));
    }
    return ls_stream_fill(packed, GZIP_HEADER_ROOM, err);
}

/* A file may be several, joined end to end. */
static ls_status read_frames(unpacker *own, void *to, size_t *got, ls_error *err)
{
    while (*got < LS_STREAM_CHUNK) {
        LS_TRY(fetch_input(own, err));
        const bool starved = own->packed.available == 0;
        if (starved && own->between_frames) break;
        const size_t before = *got;
        LS_TRY(own->zstd ? decompress_some(own, to, LS_STREAM_CHUNK, got, err)
                         : inflate_some(own, to, LS_STREAM_CHUNK, got, err));
        if (starved && *got == before && !own->between_frames) return refuse(own, "cut short", err);
    }
    return LS_OK;
}

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **bytes)
{
    (void)archive;
    unpacker *own = context;
    if (ls_stream_fill(&own->packed, 1, &own->read_error) != LS_OK) return ARCHIVE_FATAL;
    const size_t size = own->packed.available;
    *bytes = own->packed.next;
    ls_stream_consume(&own->packed, size);
    own->fed += size;
    return (la_ssize_t)size;
}

static ls_status refuse_archive(const unpacker *own, ls_error *err)
{
    LS_TRY(ls_error_pass(err, &own->read_error));
    if (own->api->archive_errno(own->archive) == ENOMEM) return ls_fail_memory(err);
    return refuse(own, "damaged or cut short", err);
}

static ls_status open_archive(unpacker *own, bool *empty, ls_error *err)
{
    LS_TRY(ls_libarchive_load(own->packed.name, &own->api, err));
    const ls_libarchive *api = own->api;
    own->archive = api->archive_read_new();
    if (!own->archive) return ls_fail_memory(err);
    /* Anything but ARCHIVE_OK means that it would start another program for this. */
    if ((own->packing == XZ ? api->archive_read_support_filter_xz
                            : api->archive_read_support_filter_bzip2)(own->archive) != ARCHIVE_OK)
        return ls_fail(err, LS_UNSUPPORTED, "{file:%s}: this libarchive was built without %s",
                       own->packed.name, packing_names[own->packing]);
    if (api->archive_read_support_format_raw(own->archive) != ARCHIVE_OK ||
        api->archive_read_support_format_empty(own->archive) != ARCHIVE_OK ||
        api->archive_read_open(own->archive, own, NULL, feed_archive, NULL) != ARCHIVE_OK)
        return refuse_archive(own, err);
    /* It passes on, as it is, a start that it does not know. */
    if (api->archive_filter_count(own->archive) < 2) return refuse_archive(own, err);
    struct archive_entry *entry = NULL;
    const int found = api->archive_read_next_header(own->archive, &entry);
    *empty = found == ARCHIVE_EOF;
    return *empty || found == ARCHIVE_OK ? LS_OK : refuse_archive(own, err);
}

static ls_status read_archive(unpacker *own, void *to, size_t *got, ls_error *err)
{
    bool empty = false;
    if (!own->archive) LS_TRY(open_archive(own, &empty, err));
    const la_ssize_t count =
        empty ? 0 : own->api->archive_read_data(own->archive, to, LS_STREAM_CHUNK);
    if (count < 0 || own->read_error.status != LS_OK) return refuse_archive(own, err);
    *got = (size_t)count;
    /* libarchive ends in silence where the next of several bzip2 streams has a damaged start. */
    const bool whole = (uint64_t)own->api->archive_filter_bytes(own->archive, -1) == own->fed;
    return count == LS_STREAM_CHUNK || whole ? LS_OK : refuse_archive(own, err);
}

static ls_status read_chunk(void *context, ls_buffer *to, bool *ended, ls_error *err)
{
    unpacker *own = context;
    if (!ls_buffer_reserve(to, LS_STREAM_CHUNK)) return ls_fail_memory(err);
    char *end = (char *)to->data + to->size;
    size_t got = 0;
    LS_TRY((own->packing >= BZIP2 ? read_archive : read_frames)(own, end, &got, err));
    to->size += got;
    *ended = got < LS_STREAM_CHUNK;
    return LS_OK;
}

static void destroy(void *context)
{
    unpacker *own = context;
    if (own->archive) (void)own->api->archive_read_free(own->archive);
    (void)ZSTD_freeDCtx(own->zstd);
    ls_stream_close(&own->packed);
    free(own);
}

/* Text can start as zlib does, with "x^" or "80". So it counts only if it unpacks to TFRecords, or
 * to nothing at all. */
static bool holds_records(unpacker *own)
{
    const ls_stream untouched = own->packed;
    uint8_t header[LS_RECORD_HEADER_SIZE];
    size_t got = 0;
    /* ISA-L looks far ahead, so a fault that it finds may lie beyond the header. */
    const bool sound = inflate_some(own, header, sizeof header, &got, NULL) == LS_OK;
    got = sizeof header - own->inflate.avail_out;
    const bool holds = got == 0 ? sound && own->between_frames
                                : ls_starts_record((ls_text){(const char *)header, got});
    isal_inflate_init(&own->inflate);
    own->packed = untouched;
    own->between_frames = false;
    return holds;
}

/* If the window starts compressed data, sets `*out` to a source that has taken over the stream's
 * window and where its bytes come from. */
static ls_status create_unpacker(const ls_stream *packed, ls_byte_source *out, ls_error *err)
{
    const packing found = packing_of(ls_stream_window(packed));
    if (found == PLAIN) return LS_OK;
    unpacker *own = calloc(1, sizeof *own);
    if (!own) return ls_fail_memory(err);
    own->packing = found;
    own->packed = *packed;
    isal_inflate_init(&own->inflate);
    if (found == ZSTD) own->zstd = ZSTD_createDCtx();
    if (own->zstd) (void)ZSTD_DCtx_setParameter(own->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
    if ((found == ZSTD && !own->zstd) || (found == ZLIB && !holds_records(own))) {
        free(own);
        return found == ZSTD ? ls_fail_memory(err) : LS_OK;
    }
    *out = (ls_byte_source){.read = read_chunk, .close = destroy, .context = own};
    return LS_OK;
}

/* Tables shrink by 3 to 30 times, and a run of one byte by 1,000 and more. */
enum { ANY_RATIO_UP_TO_GIB = 1, HIGHEST_RATIO = 500 };

static ls_status read_file(ls_stream *stream, ls_error *err)
{
    ls_buffer *window = &stream->window;
    if (!ls_buffer_reserve(window, LS_STREAM_CHUNK)) return ls_fail_memory(err);
    size_t got = 0;
    char *to = (char *)window->data + window->size;
    LS_TRY(stream->object
               ? ls_object_read(stream->object, to, LS_STREAM_CHUNK, &got, err)
               : ls_file_read(stream->descriptor, stream->name, to, LS_STREAM_CHUNK, &got, err));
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
                           "{file:%s} lies inside more than %d layers of compression and archives; "
                           "unpack it first",
                           stream->name, LS_MOST_LAYERS);
        LS_TRY(ls_stream_fill(stream, LS_STREAM_CHUNK, err));
        ls_byte_source unpacked = {0};
        LS_TRY(create_unpacker(stream, &unpacked, err));
        if (!unpacked.read) return LS_OK;
        *stream = (ls_stream){.name = stream->name,
                              .layers = stream->layers + 1,
                              .descriptor = -1,
                              .source = unpacked,
                              .sizes = stream->sizes,
                              .own_sizes = stream->own_sizes};
    }
}

static ls_status open_url(ls_stream *stream, const char *url, ls_arena *names, ls_error *err)
{
    *stream = (ls_stream){.name = ls_arena_format(names, "%s", ls_public_name_of(url).text),
                          .descriptor = -1,
                          .sizes = &stream->own_sizes};
    LS_TRY(ls_arena_check(names, err));
    LS_TRY(ls_object_reader_open(url, &stream->object, err));
    return unpack_layers(stream, err);
}

ls_status ls_stream_open(ls_stream *stream, const char *path, ls_arena *names, ls_error *err)
{
    if (ls_is_url(path)) return open_url(stream, path, names, err);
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
                   "{file:%s} unpacks to more than %d GiB and more than %d times its size, which "
                   "is the limit; if that is right, unpack it first or save it as CSV",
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
    if (stream->descriptor >= 0 && !stream->source.read &&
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
    ls_object_reader_close(stream->object);
    if (stream->source.close) stream->source.close(stream->source.context);
    ls_buffer_release(&stream->window);
    *stream = (ls_stream){.descriptor = -1};
}
