/* exp, log and their friends. The C library's differ between machines and versions, so these are
 * built from operations that do not. Outside the kernels, ls_vf is a float and these are ordinary
 * scalar functions with the same bits. */
#ifndef LS_BASE_MATH_FUNCTIONS_H
#define LS_BASE_MATH_FUNCTIONS_H

#include <stddef.h>

#include "base/math/simd.h"
#include "base/numbers.h"

/* ln 2 in two parts; the first is short enough for its product with an exponent to be exact. */
#define LS_LN2_HIGH 0x1.62e4p-1F
#define LS_LN2_LOW 0x1.7f7d1cp-20F

/* Adding this rounds a small float to a whole number, which lands in the low bits. */
#define LS_ROUNDER 0x1.8p23F

/* Coefficients run from the highest power down. */
LS_INLINE ls_vf ls_polynomial(ls_vf x, const float *coefficients, size_t count)
{
    ls_vf sum = ls_vf_splat(coefficients[0]);
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++)
        sum = ls_vf_fma(sum, x, ls_vf_splat(coefficients[i]));
    return sum;
}

/* e^x = 2^n × (1 + excess). */
typedef struct ls_exp_parts {
    ls_vf half_scale; /* 2^(n-1), as 2^128 is no float */
    ls_vf excess;
} ls_exp_parts;

LS_INLINE ls_exp_parts ls_exp_split(ls_vf x)
{
    static const float taylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120,
                                   1.0F / 24,   1.0F / 6,   1.0F / 2};
    const ls_vf rounded = ls_vf_fma(x, ls_vf_splat(0x1.715476p0F), ls_vf_splat(LS_ROUNDER));
    const ls_vf n = rounded - LS_ROUNDER;
    ls_vf r = ls_vf_fma(n, ls_vf_splat(-LS_LN2_HIGH), x);
    r = ls_vf_fma(n, ls_vf_splat(-LS_LN2_LOW), r);
    return (ls_exp_parts){.half_scale = ls_vf_from_bits((ls_vf_bits(rounded) + 126U) << 23),
                          .excess =
                              ls_vf_fma(r * r, ls_polynomial(r, taylor, LS_COUNT(taylor)), r)};
}

/* ls_exp, for an x of at most 89. It gives 0 below -86, so never a denormal. */
LS_INLINE ls_vf ls_bounded_exp(ls_vf x)
{
    const ls_vi vanishes = x < -86.0F;
    const ls_exp_parts parts = ls_exp_split(ls_vf_select(vanishes, ls_vf_splat(0), x));
    const ls_vf value = ls_vf_fma(parts.excess, parts.half_scale, parts.half_scale) * 2.0F;
    return ls_vf_select(vanishes, ls_vf_splat(0), value);
}

LS_INLINE ls_vf ls_exp(ls_vf x)
{
    return ls_bounded_exp(ls_vf_select(x > 89.0F, ls_vf_splat(89), x));
}

/* ln(1 + x) for x in [-1/2, 1], as 2 atanh(x / (2 + x)). */
LS_INLINE ls_vf ls_log1p(ls_vf x)
{
    static const float series[] = {2.0F / 15, 2.0F / 13, 2.0F / 11, 2.0F / 9,
                                   2.0F / 7,  2.0F / 5,  2.0F / 3};
    const ls_vf s = x / (x + 2.0F);
    const ls_vf square = s * s;
    return ls_vf_fma(s * square, ls_polynomial(square, series, LS_COUNT(series)), s + s);
}

LS_INLINE ls_vf ls_log(ls_vf x)
{
    const uint32_t root_half = 0x3f3504f3, one = 0x3f800000;
    const ls_vi denormal = x < 0x1p-126F;
    const ls_vu shifted = ls_vf_bits(ls_vf_select(denormal, x * 0x1p24F, x)) + (one - root_half);
    const ls_vf mantissa = ls_vf_from_bits((shifted & 0x7fffffU) + root_half);
    const ls_vf biased = ls_vf_from_bits(ls_vf_bits(ls_vf_splat(LS_ROUNDER)) + (shifted >> 23));
    const ls_vf n = biased - (LS_ROUNDER + 127) - ls_vf_keep(denormal, ls_vf_splat(24));

    ls_vf value = ls_vf_fma(n, ls_vf_splat(LS_LN2_LOW), ls_log1p(mantissa - 1.0F));
    value = ls_vf_fma(n, ls_vf_splat(LS_LN2_HIGH), value);
    value = ls_vf_select(x == INFINITY, x, value);
    value = ls_vf_select(x == 0.0F, ls_vf_splat(-INFINITY), value);
    return ls_vf_select(x >= 0.0F, value, ls_vf_splat(NAN));
}

LS_INLINE ls_vf ls_tanh(ls_vf x)
{
    const ls_vf size = ls_vf_abs(x);
    const ls_exp_parts parts =
        ls_exp_split(ls_vf_select(size > 10.0F, ls_vf_splat(10), size) * 2.0F);
    const ls_vf scale = parts.half_scale * 2.0F;
    const ls_vf exp_minus_one = ls_vf_fma(parts.excess, scale, scale - 1.0F);
    const ls_vf value = exp_minus_one / (exp_minus_one + 2.0F);
    return ls_vf_from_bits(ls_vf_bits(value) | (ls_vf_bits(x) & 0x80000000U));
}

LS_INLINE ls_vf ls_sigmoid(ls_vf x)
{
    const ls_vf small = ls_exp(-ls_vf_abs(x));
    return ls_vf_select(x < 0.0F, small, ls_vf_splat(1)) / (small + 1.0F);
}

/* NaN passes through, so that a diverging model shows in its loss. */
LS_INLINE ls_vf ls_relu(ls_vf x)
{
    return ls_vf_select(x < 0.0F, ls_vf_splat(0), x);
}

#define LS_NORMAL_PEAK 0.3989422804F
#define LS_NORMAL_TAIL_SLOPE 0.2316419F
#define LS_NORMAL_TAIL_FIT 1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F

LS_INLINE ls_vf ls_normal_density(ls_vf x)
{
    return ls_exp(x * x * -0.5F) * LS_NORMAL_PEAK;
}

/* The standard normal distribution function, within 3e-7: the density times a polynomial in
 * 1 / (1 + p|x|) gives the tail. */
LS_INLINE ls_vf ls_normal_probability(ls_vf x)
{
    static const float fit[] = {LS_NORMAL_TAIL_FIT};
    const ls_vf t =
        1.0F / ls_vf_fma(ls_vf_abs(x), ls_vf_splat(LS_NORMAL_TAIL_SLOPE), ls_vf_splat(1));
    const ls_vf tail = ls_normal_density(x) * t * ls_polynomial(t, fit, LS_COUNT(fit));
    return ls_vf_select(x < 0.0F, tail, 1.0F - tail);
}

#endif
