/* Counter-based random numbers: a draw is a function of its key and its position, so it does not
 * matter which thread asks for it, or when. */
#ifndef LS_BASE_MATH_RANDOM_H
#define LS_BASE_MATH_RANDOM_H

#include <stddef.h>
#include <stdint.h>

#define R123_USE_SSE 0
#define R123_USE_AES_NI 0
#include <Random123/threefry.h>

/* The values are part of every result: never renumber them. */
typedef enum ls_random_purpose {
    LS_FOR_INITIAL_VALUES = 1,
    LS_FOR_DROPOUT = 2,
    LS_FOR_ROW_ORDER = 3,
    LS_FOR_VALIDATION_SPLIT = 4,
    LS_FOR_GENERATED_DATA = 5,
    LS_FOR_IMPORTANCE = 6,
    LS_FOR_SAMPLING = 7,
    LS_FOR_BLOCK_ORDER = 8,
    LS_FOR_QUERY_ORDER = 9
} ls_random_purpose;

typedef threefry4x32_key_t ls_random_key;
typedef threefry4x32_ctr_t ls_random_words;

/* `stream` tells apart the users of one purpose, such as the layers of a model. */
static inline ls_random_key ls_random_key_for(uint64_t seed, ls_random_purpose purpose,
                                              uint32_t stream)
{
    return (ls_random_key){{(uint32_t)seed, (uint32_t)(seed >> 32), purpose, stream}};
}

enum { LS_RANDOM_ROUNDS = 12 };

/* Threefry-4x32: adds, rotations and xors, which vectorise anywhere. */
static inline __attribute__((always_inline)) ls_random_words ls_random_at(ls_random_key key,
                                                                          ls_random_words position)
{
    return threefry4x32_R(LS_RANDOM_ROUNDS, position, key);
}

static inline ls_random_words ls_random(ls_random_key key, uint64_t index, uint64_t round)
{
    return ls_random_at(key, (ls_random_words){{(uint32_t)index, (uint32_t)(index >> 32),
                                                (uint32_t)round, (uint32_t)(round >> 32)}});
}

/* The odd multiples of 2^-24 between -1 and 1: exact, symmetric and never zero. */
static inline float ls_signed_unit(uint32_t word)
{
    return (float)((int32_t)((word >> 7) | 1U) - (1 << 24)) * 0x1p-24F;
}

/* Uniform in (-1, 1). */
float ls_random_uniform(ls_random_key key, uint64_t index);

/* Standard normal, drawn again until its size is at most `limit`. */
float ls_random_normal(ls_random_key key, uint64_t index, float limit);

#endif
