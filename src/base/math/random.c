#include "base/math/random.h"

#include "base/math/functions.h"

float ls_random_uniform(ls_random_key key, uint64_t index)
{
    return ls_signed_unit(ls_random(key, index, 0).v[0]);
}

/* The polar method, which needs no sine or cosine. */
float ls_random_normal(ls_random_key key, uint64_t index, float limit)
{
    for (uint64_t round = 0;; round++) {
        const ls_random_words words = ls_random(key, index, round);
        for (size_t pair = 0; pair < 4; pair += 2) {
            const float x = ls_signed_unit(words.v[pair]), y = ls_signed_unit(words.v[pair + 1]);
            const float square = x * x + y * y;
            if (square >= 1) continue;
            const float value = x * sqrtf(-2 * ls_log(square) / square);
            if (fabsf(value) <= limit) return value;
        }
    }
}
