/* The framing of a TFRecord: a length of 8 bytes, its checksum, that many bytes, and their
 * checksum. */
#ifndef LS_DATA_IO_RECORD_FRAME_H
#define LS_DATA_IO_RECORD_FRAME_H

#include "base/crc32c.h"
#include "base/text/text.h"

enum { LS_RECORD_HEADER_SIZE = 12, LS_RECORD_FOOTER_SIZE = 4 };

static inline uint32_t ls_record_checksum(const char *bytes, size_t size)
{
    return ls_crc_masked(ls_crc32c(0, bytes, size));
}

/* Whether the checksum that follows the bytes is theirs. */
static inline bool ls_checksum_follows(const char *bytes, size_t size)
{
    return memcmp(bytes + size, &(uint32_t){ls_record_checksum(bytes, size)}, 4) == 0;
}

static inline bool ls_starts_record(ls_text start)
{
    return start.length >= LS_RECORD_HEADER_SIZE && ls_checksum_follows(start.bytes, 8);
}

static inline uint64_t ls_record_length(const char *header)
{
    uint64_t length = 0;
    memcpy(&length, header, sizeof length);
    return length;
}

#endif
