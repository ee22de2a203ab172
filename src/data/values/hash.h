/* TensorFlow's hashes, which imported models depend on bit for bit. */
#ifndef LS_DATA_VALUES_HASH_H
#define LS_DATA_VALUES_HASH_H

#include <stdint.h>

#include "base/text/text.h"

#define LS_DEFAULT_HASH_KEY UINT64_C(0xDECAFCAFFE)

/* FarmHash is C++, so its function is reached by its mangled name. */
uint64_t ls_farmhash(const char *bytes, size_t length) __asm__("_ZN4util13Fingerprint64EPKcm");

static inline uint64_t ls_hash_text(ls_text text)
{
    return ls_farmhash(text.bytes, text.length);
}

static inline uint64_t ls_hash_scramble(uint64_t x)
{
    x *= UINT64_C(0xc6a4a7935bd1e995);
    return x ^ x >> 47;
}

/* Folds one more key of a cross into its hash. */
static inline uint64_t ls_hash_join(uint64_t hash, uint64_t value)
{
    const uint64_t factor = UINT64_C(0xc6a4a7935bd1e995);
    return ls_hash_scramble(ls_hash_scramble(hash ^ factor ^ ls_hash_scramble(value) * factor));
}

#endif
