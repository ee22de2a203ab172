#include "backend/cpu/isa.h"

#include <stdlib.h>

#include "base/text/text.h"

const ls_kernels *ls_kernels_usable(size_t index)
{
    const ls_kernels *usable[3];
    size_t count = 0;
#if defined(__x86_64__)
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#ifdef LS_SIMD_EMULATED
    const bool avx512 = true;
#else
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
    if (avx512) usable[count++] = &ls_kernels_avx512;
    if (avx2) usable[count++] = &ls_kernels_avx2;
#elif defined(__aarch64__)
    usable[count++] = &ls_kernels_neon;
#endif
    usable[count++] = &ls_kernels_scalar;
    return index < count ? usable[index] : NULL;
}

ls_status ls_kernels_choose(const ls_kernels **out, ls_error *err)
{
    const char *wanted = getenv("LOCKSTEP_ISA");
    for (size_t i = 0; (*out = ls_kernels_usable(i)); i++)
        if (!wanted || !*wanted || strcmp(wanted, (*out)->isa) == 0) return LS_OK;
    ls_error_set(err, LS_UNSUPPORTED, "LOCKSTEP_ISA is '%.40s', but this CPU runs only", wanted);
    for (size_t i = 0; ls_kernels_usable(i); i++)
        ls_error_append(err, "%s %s", i > 0 ? "," : "", ls_kernels_usable(i)->isa);
    return LS_UNSUPPORTED;
}

ls_products ls_products_of(const ls_kernels *kernels, bool bf16)
{
    if (!bf16) return (ls_products){.matmul = kernels->matmul, .outer_sum = kernels->outer_sum};
#if defined(__x86_64__) && !defined(LS_SIMD_EMULATED)
    if (kernels == &ls_kernels_avx512 && __builtin_cpu_supports("avx512bf16"))
        return (ls_products){.matmul = ls_matmul_bf16_native,
                             .outer_sum = ls_outer_sum_bf16_native};
#endif
    return (ls_products){
        .matmul = kernels->matmul_bf16, .outer_sum = kernels->outer_sum_bf16, .imitated = true};
}
