/* A sum of doubles with no rounding until it is read, so that statistics and metrics do not depend
 * on the order of their rows. */
#ifndef LS_BASE_MATH_EXACT_SUM_H
#define LS_BASE_MATH_EXACT_SUM_H

#include <stdint.h>

enum { LS_EXACT_SUM_DIGITS = 68 };

/* Starts as {0}. One long fixed-point number in base 2^32, whose unit is the least denormal. */
typedef struct ls_exact_sum {
    int64_t digits[LS_EXACT_SUM_DIGITS];
    uint32_t adds_since_carry;
    double not_finite; /* the ordinary sum of any infinities and NaNs */
} ls_exact_sum;

void ls_exact_sum_add(ls_exact_sum *sum, double value);

void ls_exact_sum_merge(ls_exact_sum *sum, ls_exact_sum other);

/* Within one unit in the last place, and a function of the exact sum alone. */
double ls_exact_sum_value(const ls_exact_sum *sum);

#endif
