/* A TFRecord is a length of 8 bytes, its checksum, that many bytes, and their checksum. */
#ifndef LS_DATA_IO_RECORD_FRAME_H
#define LS_DATA_IO_RECORD_FRAME_H

#include "base/crc32c.h"
#include "base/proto/protobuf.h"
#include "base/text/text.h"

enum { LS_RECORD_HEADER_SIZE = 12, LS_RECORD_FOOTER_SIZE = 4 };

/* Whether the checksum that follows the bytes is theirs. */
static inline bool ls_checksum_follows(const char *bytes, size_t size)
{
    ls_proto stored = {.next = (const unsigned char *)bytes + size, .left = 4};
    return ls_crc_masked(ls_crc32c(0, bytes, size)) == ls_proto_fixed(&stored, 4);
}

static inline bool ls_starts_record(ls_text start)
{
    return start.length >= LS_RECORD_HEADER_SIZE && ls_checksum_follows(start.bytes, 8);
}

#endif
