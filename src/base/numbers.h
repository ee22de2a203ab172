/* Small integer helpers. */
#ifndef LS_BASE_NUMBERS_H
#define LS_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define LS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t ls_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t ls_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t ls_ceil_div(size_t a, size_t b)
{
    return a / b + (a % b != 0);
}

static inline size_t ls_round_up(size_t a, size_t multiple)
{
    return ls_ceil_div(a, multiple) * multiple;
}

/* The least b with 2^b >= n. */
static inline unsigned ls_ceil_log2(size_t n)
{
    return n <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(n - 1);
}

typedef struct ls_range {
    size_t first, count;
} ls_range;

/* Share `part` of `total` things cut into `parts` runs whose lengths differ by at most one. */
static inline ls_range ls_share(size_t total, size_t parts, size_t part)
{
    const size_t each = total / parts, longer = total % parts;
    return (ls_range){part * each + ls_min(part, longer), each + (part < longer)};
}

/* For qsort and bsearch, over uint64_t. */
static inline int ls_compare_uint64(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

#endif
