#include "data/unpacker.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "base/file.h"
#include "data/record_frame.h"

/* A frame says how much memory it needs. zstd's own command allows as much as this. */
enum { ZSTD_WINDOW_BITS = 27 };

typedef enum packing { PLAIN, GZIP, ZLIB, ZSTD } packing;
static const char *const packing_names[] = {"plain", "gzip", "zlib", "zstd"};

struct ls_unpacker {
    packing packing;
    int descriptor;
    const char *name;
    struct inflate_state inflate;
    ZSTD_DCtx *zstd;
    bool between_frames;
    size_t used, size; /* of the input */
    uint8_t input[LS_STREAM_CHUNK];
};

static packing packing_of(ls_text start)
{
    const uint8_t *bytes = (const uint8_t *)start.bytes;
    /* A TFRecord starts with a length, which can look like anything. */
    if (start.length < 2 || ls_starts_record(start)) return PLAIN;
    if (bytes[0] == 0x1f && bytes[1] == 0x8b) return GZIP;
    if ((bytes[0] & 0x8f) == 8 && (bytes[0] << 8 | bytes[1]) % 31 == 0) return ZLIB;
    if (start.length < 8) return PLAIN;
    /* pzstd starts with a frame that is only to be skipped. */
    const bool skippable = bytes[0] >> 4 == 5 && memcmp(bytes + 1, "\x2a\x4d\x18", 3) == 0;
    return skippable || memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0 ? ZSTD : PLAIN;
}

static ls_status refuse(const ls_unpacker *own, const char *fault, ls_error *err)
{
    return ls_fail(err, LS_BAD_DATA, "%s: the %s data is %s", own->name,
                   packing_names[own->packing], fault);
}

/* Both unpack what they can of the input, and add to `*got`. */
static ls_status inflate_some(ls_unpacker *own, uint8_t *to, size_t room, size_t *got,
                              ls_error *err)
{
    struct inflate_state *state = &own->inflate;
    if (own->between_frames) isal_inflate_reset(state);
    state->crc_flag = own->packing == GZIP ? ISAL_GZIP : ISAL_ZLIB;
    state->next_in = own->input + own->used;
    state->avail_in = (uint32_t)(own->size - own->used);
    state->next_out = to + *got;
    state->avail_out = (uint32_t)(room - *got);
    if (isal_inflate(state) != ISAL_DECOMP_OK) return refuse(own, "damaged", err);
    own->used = own->size - state->avail_in;
    own->between_frames = state->block_state == ISAL_BLOCK_FINISH;
    *got = room - state->avail_out;
    return LS_OK;
}

static ls_status decompress_some(ls_unpacker *own, void *to, size_t room, size_t *got,
                                 ls_error *err)
{
    ZSTD_inBuffer input = {own->input, own->size, own->used};
    ZSTD_outBuffer output = {to, room, *got};
    const size_t result = ZSTD_decompressStream(own->zstd, &output, &input);
    const ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
    if (code == ZSTD_error_memory_allocation) return ls_fail_memory(err);
    if (code == ZSTD_error_frameParameter_windowTooLarge)
        return ls_fail(err, LS_BAD_DATA,
                       "%s: the zstd data needs a window of more than %d MiB; compress it without "
                       "--long, or unpack it first",
                       own->name, 1 << (ZSTD_WINDOW_BITS - 20));
    if (code == ZSTD_error_dictionary_wrong)
        return refuse(own, "packed with a dictionary; unpack it first", err);
    if (ZSTD_isError(result)) return refuse(own, "damaged", err);
    own->used = input.pos;
    own->between_frames = result == 0;
    *got = output.pos;
    return LS_OK;
}

/* A file may be several, joined end to end. */
ls_status ls_unpacker_read(ls_unpacker *unpacker, void *to, size_t *got, ls_error *err)
{
    for (*got = 0; *got < LS_STREAM_CHUNK;) {
        if (unpacker->used == unpacker->size) {
            unpacker->used = 0;
            LS_TRY(ls_file_read(unpacker->descriptor, unpacker->name, unpacker->input,
                                LS_STREAM_CHUNK, &unpacker->size, err));
        }
        const bool starved = unpacker->size == 0;
        if (starved && unpacker->between_frames) break;
        const size_t before = *got;
        LS_TRY(unpacker->zstd ? decompress_some(unpacker, to, LS_STREAM_CHUNK, got, err)
                              : inflate_some(unpacker, to, LS_STREAM_CHUNK, got, err));
        if (starved && *got == before && !unpacker->between_frames)
            return refuse(unpacker, "cut short", err);
    }
    return LS_OK;
}

/* Text can start as zlib does, with "x^" or "80". So it counts only if it unpacks to TFRecords, or
 * to nothing at all. */
static bool holds_records(ls_unpacker *own)
{
    uint8_t header[LS_RECORD_HEADER_SIZE];
    size_t got = 0;
    /* ISA-L looks far ahead, so a fault that it finds may lie beyond the header. */
    const bool sound = inflate_some(own, header, sizeof header, &got, NULL) == LS_OK;
    got = sizeof header - own->inflate.avail_out;
    const bool holds = got == 0 ? sound && own->between_frames
                                : ls_starts_record((ls_text){(const char *)header, got});
    isal_inflate_init(&own->inflate);
    own->used = 0;
    own->between_frames = false;
    return holds;
}

ls_status ls_unpacker_create(int descriptor, const char *name, ls_text start, ls_unpacker **out,
                             ls_error *err)
{
    *out = NULL;
    const packing found = packing_of(start);
    if (found == PLAIN) return LS_OK;
    ls_unpacker *own = calloc(1, sizeof *own);
    if (!own) return ls_fail_memory(err);
    own->packing = found;
    own->descriptor = descriptor;
    own->name = name;
    own->size = start.length;
    memcpy(own->input, start.bytes, start.length);
    isal_inflate_init(&own->inflate);
    if (found == ZSTD) own->zstd = ZSTD_createDCtx();
    if (own->zstd) (void)ZSTD_DCtx_setParameter(own->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
    if (found == GZIP || own->zstd || (found == ZLIB && holds_records(own))) {
        *out = own;
        return LS_OK;
    }
    free(own);
    return found == ZSTD ? ls_fail_memory(err) : LS_OK;
}

void ls_unpacker_destroy(ls_unpacker *unpacker)
{
    if (unpacker) (void)ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}
