#include "base/math/exact_sum.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { TOP = LS_EXACT_SUM_DIGITS - 1, LEAST_EXPONENT = -1074, ADDS_BETWEEN_CARRIES = 1 << 29 };

static const int64_t base = INT64_C(1) << 32;

/* Leaves every digit but the top one in [0, 2^32). */
static void carry(ls_exact_sum *sum)
{
    for (int i = 0; i < TOP; i++) {
        const int64_t kept = sum->digits[i] & (base - 1);
        sum->digits[i + 1] += (sum->digits[i] - kept) / base;
        sum->digits[i] = kept;
    }
    sum->adds_since_carry = 0;
}

void ls_exact_sum_add(ls_exact_sum *sum, double value)
{
    if (!isfinite(value)) {
        sum->not_finite += value;
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    const unsigned exponent = (unsigned)(bits >> 52) & 0x7ffU;
    const uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(exponent > 0) << 52;
    const unsigned position = exponent > 0 ? exponent - 1 : 0;
    const uint64_t low = (mantissa & UINT32_MAX) << position % 32;
    const uint64_t high = (mantissa >> 32 << position % 32) + (low >> 32);

    const int64_t sign = bits >> 63 ? -1 : 1;
    int64_t *digits = &sum->digits[position / 32];
    digits[0] += sign * (int64_t)(low & UINT32_MAX);
    digits[1] += sign * (int64_t)(high & UINT32_MAX);
    digits[2] += sign * (int64_t)(high >> 32);
    if (++sum->adds_since_carry == ADDS_BETWEEN_CARRIES) carry(sum);
}

void ls_exact_sum_merge(ls_exact_sum *sum, ls_exact_sum other)
{
    carry(&other);
    for (int i = 0; i <= TOP; i++)
        sum->digits[i] += other.digits[i];
    sum->not_finite += other.not_finite;
    carry(sum);
}

double ls_exact_sum_value(const ls_exact_sum *sum)
{
    if (sum->not_finite != 0) return sum->not_finite;
    ls_exact_sum size = *sum;
    carry(&size);
    const bool negative = size.digits[TOP] < 0;
    if (negative) {
        for (int i = 0; i <= TOP; i++)
            size.digits[i] = -size.digits[i];
        carry(&size);
    }
    double value = 0;
    for (int i = 0; i <= TOP; i++)
        value += ldexp((double)size.digits[i], 32 * i + LEAST_EXPONENT);
    return negative ? -value : value;
}
