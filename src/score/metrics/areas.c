#include "score/metrics/areas.h"

#include <math.h>

#include "base/radix_sort.h"

size_t ls_sort_keys(uint64_t *keys, size_t count)
{
    ls_radix_sort(keys, count, 64, 32);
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
    ls_radix_sort(keys, count, 64, 0);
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
