/* XXH3, for finding damage and telling contents apart. It is no defence against forgery. */
#ifndef LS_BASE_CHECKSUM_H
#define LS_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "base/text/text.h"

enum { LS_CHECKSUM_DIGITS = 32 };

typedef XXH3_state_t ls_checksum;

typedef struct ls_digest {
    char hex[LS_CHECKSUM_DIGITS + 1];
} ls_digest;

void ls_checksum_start(ls_checksum *checksum);
void ls_checksum_add(ls_checksum *checksum, const void *bytes, size_t size);
ls_digest ls_checksum_finish(const ls_checksum *checksum);

ls_digest ls_digest_of(const void *bytes, size_t size);

static inline uint64_t ls_hash(ls_text text)
{
    return XXH3_64bits(text.bytes, text.length);
}

#endif
