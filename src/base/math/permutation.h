/* A random order of 0..size-1 that needs no memory: any thread or machine can ask for any place. */
#ifndef LS_BASE_MATH_PERMUTATION_H
#define LS_BASE_MATH_PERMUTATION_H

#include <stdint.h>

#include "base/math/random.h"

enum { LS_PERMUTATION_ROUNDS = 8 };

typedef struct ls_permutation {
    uint64_t size;
    unsigned low_bits, high_bits;
    uint32_t round_keys[LS_PERMUTATION_ROUNDS];
} ls_permutation;

/* Each `draw`, such as an epoch, gives an unrelated order. */
ls_permutation ls_permutation_draw(ls_random_key key, uint64_t draw, uint64_t size);

uint64_t ls_permutation_at(const ls_permutation *permutation, uint64_t place);

#endif
