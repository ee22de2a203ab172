/* The areas under the ROC and precision-recall curves, exactly. */
#ifndef LS_SCORE_AREAS_H
#define LS_SCORE_AREAS_H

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

typedef struct ls_areas {
    double roc;              /* the chance that a positive outranks a negative; a tie counts half */
    double precision_recall; /* average precision, over every distinct score */
} ls_areas;

/* It overwrites the keys. The weights are by row, or NULL. An area is NaN where it lacks a class.
 */
ls_areas ls_areas_under_curves(uint64_t *keys, size_t count, const double *weights);

#endif
