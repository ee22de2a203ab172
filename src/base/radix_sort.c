#include "base/radix_sort.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_KEYS = 48 };

static void sort_few(uint64_t *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        size_t place = i;
        for (; place > 0 && keys[place - 1] > key; place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
}

/* An American flag sort. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a key has digits
void ls_radix_sort(uint64_t *keys, size_t count, unsigned top, unsigned bottom)
{
    if (count <= FEW_KEYS) {
        sort_few(keys, count);
        return;
    }
    const unsigned shift = top - DIGIT_BITS;
    size_t next[DIGITS] = {0}, ends[DIGITS];
    for (size_t i = 0; i < count; i++)
        next[keys[i] >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
        ends[digit] = start + next[digit];
        next[digit] = start;
        start = ends[digit];
    }
    for (size_t digit = 0; digit < DIGITS; digit++)
        while (next[digit] < ends[digit]) {
            uint64_t key = keys[next[digit]];
            for (size_t own = 0; (own = key >> shift & (DIGITS - 1)) != digit;) {
                const uint64_t displaced = keys[next[own]];
                keys[next[own]++] = key;
                key = displaced;
            }
            keys[next[digit]++] = key;
        }
    for (size_t digit = 0, start = 0; shift > bottom && digit < DIGITS; start = ends[digit++])
        ls_radix_sort(keys + start, ends[digit] - start, shift, bottom);
}
