#include "base/crc32c.h"

#include <isa-l/crc.h>

#include "base/numbers.h"

uint32_t ls_crc32c(uint32_t crc, const void *bytes, size_t size)
{
    /* ISA-L only reads, but its prototype lacks the const. */
    const union {
        const void *given;
        unsigned char *wanted;
    } start = {bytes};
    const size_t most = 1 << 30;
    for (size_t at = 0; at < size; at += most)
        crc = ~crc32_iscsi(start.wanted + at, (int)ls_min(most, size - at), ~crc);
    return crc;
}
