#include "base/math/permutation.h"

#include "base/numbers.h"

ls_permutation ls_permutation_draw(ls_random_key key, uint64_t draw, uint64_t size)
{
    /* Narrower halves mix too slowly to shuffle a handful of rows evenly. */
    const unsigned bits = ls_ceil_log2(ls_max(size, 64));
    ls_permutation permutation = {.size = size, .low_bits = bits / 2, .high_bits = bits - bits / 2};
    for (size_t i = 0; i < LS_PERMUTATION_ROUNDS; i++)
        permutation.round_keys[i] = ls_random(key, i, draw).v[0];
    return permutation;
}

static uint64_t scramble(uint64_t half, uint32_t key, unsigned bits)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t mixed = (half ^ key) * golden_ratio;
    mixed = (mixed ^ mixed >> 32) * golden_ratio;
    return mixed >> (64 - bits);
}

/* A Feistel network permutes the next power of two; applying it again until the value is in range
 * leaves a permutation of the range. */
uint64_t ls_permutation_at(const ls_permutation *permutation, uint64_t place)
{
    const unsigned low_bits = permutation->low_bits;
    uint64_t value = place;
    do {
        uint64_t low = value & ((UINT64_C(1) << low_bits) - 1), high = value >> low_bits;
        for (size_t round = 0; round < LS_PERMUTATION_ROUNDS; round += 2) {
            high ^= scramble(low, permutation->round_keys[round], permutation->high_bits);
            low ^= scramble(high, permutation->round_keys[round + 1], low_bits);
        }
        value = high << low_bits | low;
    } while (value >= permutation->size);
    return value;
}
