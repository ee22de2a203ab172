/* The areas under the ROC and precision-recall curves, exactly. */
#ifndef LS_SCORE_METRICS_AREAS_H
#define LS_SCORE_METRICS_AREAS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A row that counts for nothing. */
#define LS_UNRANKED UINT64_MAX

/* A row as a number that sorts the best score first. The score is finite, and `row` below 2^31. */
static inline uint64_t ls_rank_key(float score, bool positive, size_t row)
{
    uint32_t bits = 0;
    score += 0.0F; /* -0 ties with 0 */
    memcpy(&bits, &score, sizeof bits);
    bits ^= bits >> 31 ? 0 : INT32_MAX;
    return (uint64_t)bits << 32 | (uint64_t)positive << 31 | row;
}

static inline float ls_score_of_key(uint64_t key)
{
    const uint32_t bits = (uint32_t)(key >> 32) ^ (key >> 63 ? 0 : INT32_MAX);
    float score = 0;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static inline bool ls_is_positive_key(uint64_t key)
{
    return key >> 31 & 1;
}

/* Sorts by the upper halves, and counts the keys before those that are LS_UNRANKED. */
size_t ls_sort_keys(uint64_t *keys, size_t count);

/* How many sorted keys have the upper half of the first. */
size_t ls_count_ties(const uint64_t *keys, size_t count);

/* Adds up the negative rows' weights and the positive ones', and overwrites the keys. The sums are
 * a function of the set of rows. */
void ls_weigh_ties(uint64_t *keys, size_t count, const double *weights, double tied[2]);

/* The weights of the rows that have this score or a better one. */
typedef struct ls_cut {
    float score, next; /* the second is the best of the others, or minus infinity */
    double positives, negatives;
} ls_cut;

/* Gets a cut for each distinct score, from the best. With {0}, nothing does. */
typedef struct ls_cut_visitor {
    void (*visit)(void *context, const ls_cut *cut);
    void *context;
} ls_cut_visitor;

typedef struct ls_areas {
    double roc;              /* the chance that a positive outranks a negative; a tie counts half */
    double precision_recall; /* average precision, over every distinct score */
} ls_areas;

/* It overwrites the keys. The weights are by row, or NULL. An area is NaN where it lacks a class.
 */
ls_areas ls_areas_under_curves(uint64_t *keys, size_t count, const double *weights,
                               ls_cut_visitor visitor);

#endif
