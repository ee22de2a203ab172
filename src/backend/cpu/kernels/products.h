/* The kernels behind a float32 product, and what it chooses among them by. Each kernel says whether
 * it may have made a NaN. */
#ifndef LS_BACKEND_CPU_KERNELS_PRODUCTS_H
#define LS_BACKEND_CPU_KERNELS_PRODUCTS_H

#include "backend/cpu/kernels/tile.h"

bool LS_FOR_ISA(ls_matmul_dense)(const ls_matmul *job);
bool LS_FOR_ISA(ls_matmul_sparse)(const ls_matmul *job, float density);
bool LS_FOR_ISA(ls_outer_sum_dense)(const ls_outer_sum *job);
bool LS_FOR_ISA(ls_outer_sum_sparse)(const ls_outer_sum *job, ls_skipping skipping);

/* A sparse kernel keeps one row of a strip in registers, and adds one term to it at a time. Eight
 * sums hide the latency of two FMA units, and sixteen that of four. A mask has a bit for each of 64
 * terms, whose rows of the strip stay in L1. */
enum {
    LS_STRIP_PANELS = LS_LANES == 16 ? 8
                      : LS_LANES > 1 ? 4
                                     : 1,
    LS_LAST_STRIP_PANELS = LS_LANES == 8 ? 6 : LS_STRIP_PANELS, /* at most */
    LS_STRIP_VECTORS = LS_LAST_STRIP_PANELS * LS_PANEL_VECTORS,
    LS_MASK_BITS = 64
};

/* The panels of the next strip. The last two share theirs, as a thin strip waits on latency. */
LS_INLINE size_t ls_strip_panels(size_t columns_left)
{
    const size_t panels = ls_panel_count(columns_left);
    return panels <= LS_LAST_STRIP_PANELS ? panels : ls_min(LS_STRIP_PANELS, (panels + 1) / 2);
}

LS_INLINE size_t ls_strip_count(size_t columns)
{
    const size_t panels = ls_panel_count(columns);
    return 1 + ls_ceil_div(panels - ls_min(panels, LS_LAST_STRIP_PANELS), LS_STRIP_PANELS);
}

/* Calls strip(..., vectors) with a constant, so that its sums stay in registers. */
#define LS_PANELS_CASE(panels, strip, ...)                         \
    case panels:                                                   \
        if ((panels) <= LS_LAST_STRIP_PANELS)                      \
            strip(__VA_ARGS__, (size_t)(panels)*LS_PANEL_VECTORS); \
        break;
#define LS_WITH_PANELS(panels, ...)    \
    switch (panels) {                  \
        LS_PANELS_CASE(1, __VA_ARGS__) \
        LS_PANELS_CASE(2, __VA_ARGS__) \
        LS_PANELS_CASE(3, __VA_ARGS__) \
        LS_PANELS_CASE(4, __VA_ARGS__) \
        LS_PANELS_CASE(5, __VA_ARGS__) \
        LS_PANELS_CASE(6, __VA_ARGS__) \
        LS_PANELS_CASE(7, __VA_ARGS__) \
        LS_PANELS_CASE(8, __VA_ARGS__) \
    default: break;                    \
    }

/* The loop over a mask needs nearly every register. These two make GCC give them to it. */
#define LS_USUALLY(condition) __builtin_expect((condition) != 0, 1)

LS_INLINE void ls_free_registers(void)
{
    __asm__ volatile("" ::: "memory");
}

LS_INLINE size_t ls_lowest_bit(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask);
}

/* Where a strip's panels lie, in few enough registers that the loop over a mask spills none. */
typedef struct ls_panels {
    const char *first;
    size_t to[5]; /* bytes to the panel that far on */
} ls_panels;

LS_INLINE ls_panels ls_panels_of(ls_view view, size_t vectors)
{
    ls_panels strip = {.first = (const char *)view.data};
    LS_UNROLL
    for (size_t i = 1; i < LS_COUNT(strip.to); i++) {
        strip.to[i] = i * view.stride * sizeof(float);
        /* Or GCC would add its way from panel to panel, for every term. */
        if (i * LS_PANEL_VECTORS < vectors) __asm__("" : "+r"(strip.to[i]));
    }
    return strip;
}

/* sums += factor × a row of the strip. */
LS_INLINE void ls_strip_add(ls_vf *sums, ls_vf factor, ls_panels strip, size_t row, size_t vectors)
{
    const char *base = strip.first + row * sizeof(float[LS_PANEL]);
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        if (v == 4 * (size_t)LS_PANEL_VECTORS) base += strip.to[4];
        if (v % (4 * (size_t)LS_PANEL_VECTORS) == 0) __asm__("" : "+r"(base));
        const char *panel = base + strip.to[v / LS_PANEL_VECTORS % 4];
        sums[v] = ls_vf_fma(
            factor, ls_vf_load((const void *)(panel + v % LS_PANEL_VECTORS * sizeof(ls_vf))),
            sums[v]);
    }
}

/* A bit for each value in a row of a panel that differs from the baseline's, or else from zero. */
LS_INLINE uint32_t ls_panel_mask(const float *values, const float *baseline)
{
    uint32_t mask = 0;
    LS_UNROLL
    for (size_t lane = 0; lane < LS_PANEL; lane += LS_LANES)
        mask |= ls_vf_differing(ls_vf_load(values + lane),
                                baseline ? ls_vf_load(baseline + lane) : ls_vf_splat(0))
                << lane;
    return mask;
}

/* The share of a block's values that are not zero, in a sample from every panel. */
static inline float ls_sampled_density(ls_block x, const float *baseline)
{
    enum { SAMPLES = 32, PRIME = 37 };
    const size_t panels = ls_panel_count(x.columns),
                 rounds = ls_min(ls_ceil_div(SAMPLES, panels), x.rows);
    size_t nonzeros = 0, row = 0;
    for (size_t round = 0; round < rounds; round++) {
        for (size_t column = 0; column < x.columns; column += LS_PANEL) {
            const uint32_t mask =
                ls_panel_mask(ls_view_at(x.view, row, column), baseline ? baseline + column : NULL);
            const uint32_t real = (1U << ls_min(x.columns - column, LS_PANEL)) - 1;
            nonzeros += (size_t)__builtin_popcount(mask & real);
            row = row + PRIME < x.rows ? row + PRIME : (row + 1) % ls_min(x.rows, PRIME);
        }
    }
    return (float)nonzeros / (float)(rounds * x.columns);
}

/* What one term costs in a row of `columns` outputs, in FMAs of a vector. */
static inline float ls_dense_cost(size_t columns)
{
    const size_t vectors = ls_ceil_div(columns, LS_LANES);
    return vectors == 1 ? 1.4F : (float)vectors;
}

/* A sparse kernel loads a vector for each FMA. With AVX-512, Intel's cores keep up only half as
 * many loads as FMAs, and AMD's as many. */
static inline bool ls_loads_are_scarce(void)
{
#if LS_LANES == 16 && defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

/* The same cost for a sparse kernel, which loads and stores its sums after each `run` of terms. The
 * constants are fitted to timings on a Zen 5 and an Ice Lake. */
static inline float ls_sparse_cost(size_t columns, float density, size_t run)
{
    const size_t panels = ls_panel_count(columns), strips = ls_strip_count(columns);
    const float vectors = (float)ls_max(panels * LS_PANEL_VECTORS, 6 * strips);
    return density * ((ls_loads_are_scarce() ? 2.1F : 1) * vectors + 2.5F * (float)strips) +
           (3 * vectors + 24 * (float)strips) / (float)run;
}

/* A term with a factor of zero counts for nothing, even if the other is not finite. A kernel that
 * multiplies the two gives NaN, so each NaN is worked out again by this. */
static inline float ls_add_term(float a, float b, float sum)
{
    return a == 0 || b == 0 ? sum : fmaf(a, b, sum);
}

#endif
