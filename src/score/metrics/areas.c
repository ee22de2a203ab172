#include "score/metrics/areas.h"

#include <math.h>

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

/* An American flag sort, which needs no second array, by the bits from `top` down to `bottom`. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a key has digits
static void sort(uint64_t *keys, size_t count, unsigned top, unsigned bottom)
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
        sort(keys + start, ends[digit] - start, shift, bottom);
}

size_t ls_sort_keys(uint64_t *keys, size_t count)
{
    sort(keys, count, 64, 32);
    while (count > 0 && keys[count - 1] == LS_UNRANKED)
        count--;
    return count;
}

size_t ls_count_ties(const uint64_t *keys, size_t count)
{
    size_t tied = 1;
    while (tied < count && keys[tied] >> 32 == *keys >> 32)
        tied++;
    return tied;
}

/* Weights are added from the least. */
void ls_weigh_ties(uint64_t *keys, size_t count, const double *weights, double tied[2])
{
    for (size_t i = 0; i < count; i++) {
        const uint64_t positive = ls_is_positive_key(keys[i]);
        if (!weights) {
            tied[positive] += 1;
            continue;
        }
        /* No weight is negative, so the bits sort as the numbers do, and the sign is free. */
        memcpy(&keys[i], &weights[keys[i] & INT32_MAX], sizeof *keys);
        keys[i] = keys[i] << 1 | positive;
    }
    if (!weights) return;
    sort(keys, count, 64, 0);
    for (size_t i = 0; i < count; i++) {
        double weight = 0;
        memcpy(&weight, &(uint64_t){keys[i] >> 1}, sizeof weight);
        tied[keys[i] & 1] += weight;
    }
}

ls_areas ls_areas_under_curves(uint64_t *keys, size_t count, const double *weights,
                               ls_cut_visitor visitor)
{
    count = ls_sort_keys(keys, count);
    double positives = 0, negatives = 0, pairs = 0, precisions = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        end += ls_count_ties(keys + first, count - first);
        const float score = ls_score_of_key(keys[first]),
                    next = end < count ? ls_score_of_key(keys[end]) : -INFINITY;
        double tied[2] = {0, 0};
        ls_weigh_ties(keys + first, end - first, weights, tied);
        pairs += tied[0] * (positives + tied[1] / 2);
        positives += tied[1];
        negatives += tied[0];
        if (tied[1] > 0) precisions += tied[1] * (positives / (positives + negatives));
        if (visitor.visit)
            visitor.visit(visitor.context, &(ls_cut){score, next, positives, negatives});
    }
    return (ls_areas){.roc = pairs / (positives * negatives),
                      .precision_recall = precisions / positives};
}
