#include "base/checksum.h"

#include <inttypes.h>
#include <stdio.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "checksums and checkpoints take numbers as they lie in memory");

void ls_checksum_start(ls_checksum *checksum)
{
    memset(checksum, 0, sizeof *checksum);
    (void)XXH3_128bits_reset(checksum);
}

void ls_checksum_add(ls_checksum *checksum, const void *bytes, size_t size)
{
    (void)XXH3_128bits_update(checksum, bytes, size);
}

ls_digest ls_checksum_finish(const ls_checksum *checksum)
{
    const XXH128_hash_t hash = XXH3_128bits_digest(checksum);
    ls_digest digest;
    (void)snprintf(digest.hex, sizeof digest.hex, "%016" PRIx64 "%016" PRIx64, hash.high64,
                   hash.low64);
    return digest;
}

ls_digest ls_digest_of(const void *bytes, size_t size)
{
    ls_checksum checksum;
    ls_checksum_start(&checksum);
    ls_checksum_add(&checksum, bytes, size);
    return ls_checksum_finish(&checksum);
}
