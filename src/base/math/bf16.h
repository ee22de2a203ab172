/* Two bf16 numbers in each lane of a vector, as AVX-512 BF16 multiplies them. Without LS_SIMD_BF16,
 * this imitates those instructions, except that they flush a sum below 2^-126 to zero. */
#ifndef LS_BASE_MATH_BF16_H
#define LS_BASE_MATH_BF16_H

#include <float.h>

#include "base/math/simd.h"

/* To the nearest bf16, with ties to even. A denormal becomes a zero of its sign. */
LS_INLINE ls_vf ls_bf16_round(ls_vf value)
{
    const ls_vu bits = ls_vf_bits(value);
    const ls_vf nearest = ls_vf_from_bits((bits + 0x7fffU + (bits >> 16 & 1U)) & 0xffff0000U),
                zero = ls_vf_from_bits(bits & 0x80000000U),
                not_a_number = ls_vf_from_bits((bits | 0x400000U) & 0xffff0000U);
    const ls_vf size = ls_vf_abs(value);
    return ls_vf_select(size >= FLT_MIN, nearest, ls_vf_select(size < FLT_MIN, zero, not_a_number));
}

/* Each lane gets `first` in its high half and `second` in its low. It is no float any more. */
LS_INLINE ls_vf ls_bf16_pair(ls_vf first, ls_vf second)
{
#ifdef LS_SIMD_BF16
    /* The conversion leaves all of `second`, and then all of `first`. */
    const ls_vu lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (ls_vf)_mm512_permutexvar_epi16((__m512i)((lane + LS_LANES) << 16 | lane),
                                           (__m512i)_mm512_cvtne2ps_pbh(first, second));
#else
    return ls_vf_from_bits(ls_vf_bits(ls_bf16_round(first)) |
                           ls_vf_bits(ls_bf16_round(second)) >> 16);
#endif
}

/* Adds the product of the firsts, and then that of the seconds. */
LS_INLINE ls_vf ls_bf16_accumulate(ls_vf a, ls_vf b, ls_vf sum)
{
#ifdef LS_SIMD_BF16
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    const ls_vu left = ls_vf_bits(a), right = ls_vf_bits(b);
    sum = ls_vf_fma(ls_vf_from_bits(left & 0xffff0000U), ls_vf_from_bits(right & 0xffff0000U), sum);
    return ls_vf_fma(ls_vf_from_bits(left << 16), ls_vf_from_bits(right << 16), sum);
#endif
}

#endif
