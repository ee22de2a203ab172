/* A vector of floats as wide as the file's instruction set allows, and the few operations that C's
 * operators do not give. The build defines LS_SIMD_AVX512, LS_SIMD_AVX2 or LS_SIMD_NEON; with
 * none, a vector is one float. Everything here rounds exactly as IEEE 754 says, lane by lane. */
#ifndef LS_BASE_MATH_SIMD_H
#define LS_BASE_MATH_SIMD_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LS_INLINE static inline __attribute__((always_inline))

#if defined(LS_SIMD_AVX512) && defined(LS_SIMD_EMULATED)
#include <simde/x86/avx512/fmadd.h>
#include <simde/x86/avx512/sqrt.h>
#define LS_LANES 16
#define LS_NATIVE_FMA(a, b, c) simde_mm512_fmadd_ps(a, b, c)
#define LS_NATIVE_SQRT(a) simde_mm512_sqrt_ps(a)
#elif defined(LS_SIMD_AVX512)
#include <immintrin.h>
#define LS_X86_ASSEMBLY
#define LS_LANES 16
#define LS_NATIVE_FMA(a, b, c) _mm512_fmadd_ps(a, b, c)
#define LS_NATIVE_SQRT(a) _mm512_sqrt_ps(a)
#elif defined(LS_SIMD_AVX2)
#include <immintrin.h>
#define LS_X86_ASSEMBLY
#define LS_LANES 8
#define LS_NATIVE_FMA(a, b, c) _mm256_fmadd_ps(a, b, c)
#define LS_NATIVE_SQRT(a) _mm256_sqrt_ps(a)
#elif defined(LS_SIMD_NEON)
#include <arm_neon.h>
#define LS_LANES 4
#define LS_NATIVE_FMA(a, b, c) vfmaq_f32(c, a, b)
#define LS_NATIVE_SQRT(a) vsqrtq_f32(a)
#else
#define LS_LANES 1
#define LS_NATIVE_FMA(a, b, c) fmaf(a, b, c)
#define LS_NATIVE_SQRT(a) sqrtf(a)
#endif

#if LS_LANES > 1
typedef float ls_vf __attribute__((vector_size(4 * LS_LANES)));
typedef int32_t ls_vi __attribute__((vector_size(4 * LS_LANES)));
typedef uint32_t ls_vu __attribute__((vector_size(4 * LS_LANES)));
#else
typedef float ls_vf;
typedef int32_t ls_vi; /* also the result of a comparison */
typedef uint32_t ls_vu;
#endif

LS_INLINE ls_vf ls_vf_load(const float *from)
{
    ls_vf value;
    memcpy(&value, from, sizeof value);
    return value;
}

LS_INLINE void ls_vf_store(float *to, ls_vf value)
{
    memcpy(to, &value, sizeof value);
}

LS_INLINE ls_vf ls_vf_splat(float value)
{
    return value - (ls_vf){0}; /* subtracting +0 changes nothing, not even a zero's sign */
}

/* a × b + c, rounded once. */
LS_INLINE ls_vf ls_vf_fma(ls_vf a, ls_vf b, ls_vf c)
{
    return LS_NATIVE_FMA(a, b, c);
}

/* The same, for a sum that must stay in its register. With the intrinsic, GCC moves the sums of an
 * unrolled loop about until some land in memory, which costs a tenth of the speed. */
LS_INLINE ls_vf ls_vf_accumulate(ls_vf a, ls_vf b, ls_vf sum)
{
#ifdef LS_X86_ASSEMBLY
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return ls_vf_fma(a, b, sum);
#endif
}

/* Stores such a sum, and gives +0 in its register. */
LS_INLINE ls_vf ls_vf_set_aside(ls_vf *place, ls_vf sum)
{
#ifdef LS_X86_ASSEMBLY
    __asm__ volatile("vmovaps %0, %1; vxorps %x0, %x0, %x0" : "+v"(sum), "=m"(*place));
    return sum;
#else
    *place = sum;
    return ls_vf_splat(0);
#endif
}

LS_INLINE ls_vf ls_vf_sqrt(ls_vf a)
{
    return LS_NATIVE_SQRT(a);
}

LS_INLINE ls_vu ls_vf_bits(ls_vf value)
{
    ls_vu bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

LS_INLINE ls_vf ls_vf_from_bits(ls_vu bits)
{
    ls_vf value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A bit for each lane in which the two differ, or either is NaN. The first lane's is the lowest. */
LS_INLINE uint32_t ls_vf_differing(ls_vf a, ls_vf b)
{
#if defined(LS_X86_ASSEMBLY) && LS_LANES == 16
    return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ);
#elif defined(LS_X86_ASSEMBLY)
    return (uint32_t)_mm256_movemask_ps((ls_vf)(a != b));
#elif defined(LS_SIMD_NEON)
    return vaddvq_u32((ls_vu)(a != b) & (ls_vu){1, 2, 4, 8});
#elif LS_LANES > 1
    uint32_t bits = 0;
    for (unsigned lane = 0; lane < LS_LANES; lane++)
        bits |= (uint32_t)(a[lane] != b[lane]) << lane;
    return bits;
#else
    return a != b;
#endif
}

/* `bits`, with `more` set too in the lanes where the two differ. */
LS_INLINE ls_vu ls_vu_mark_differing(ls_vu bits, ls_vu more, ls_vf a, ls_vf b)
{
#if defined(LS_X86_ASSEMBLY) && LS_LANES == 16
    return (ls_vu)_mm512_mask_or_epi32((__m512i)bits, _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ),
                                       (__m512i)bits, (__m512i)more);
#elif LS_LANES > 1
    return bits | ((ls_vu)(a != b) & more);
#else
    return a != b ? bits | more : bits;
#endif
}

LS_INLINE bool ls_vf_has_nan(ls_vf value)
{
    return ls_vf_differing(value, value) != 0;
}

/* Stands in for min and max too, whose instructions treat zeros and NaN differently on each CPU. */
LS_INLINE ls_vf ls_vf_select(ls_vi condition, ls_vf if_true, ls_vf if_false)
{
#if LS_LANES > 1
    const ls_vu mask = (ls_vu)condition;
    return ls_vf_from_bits((mask & ls_vf_bits(if_true)) | (~mask & ls_vf_bits(if_false)));
#else
    return condition ? if_true : if_false;
#endif
}

/* The value where the condition holds, and +0 elsewhere. */
LS_INLINE ls_vf ls_vf_keep(ls_vi condition, ls_vf value)
{
    return ls_vf_select(condition, value, ls_vf_splat(0));
}

LS_INLINE ls_vf ls_vf_abs(ls_vf value)
{
    return ls_vf_from_bits(ls_vf_bits(value) & 0x7fffffffU);
}

#endif
