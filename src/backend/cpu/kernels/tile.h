/* What the kernels' source files share: their names, the register tile and the grain tree. */
#ifndef LS_BACKEND_CPU_KERNELS_TILE_H
#define LS_BACKEND_CPU_KERNELS_TILE_H

#include "backend/cpu/kernels/kernels.h"
#include "base/math/bf16.h"

/* LS_FOR_ISA(ls_matmul) is ls_matmul_avx2 where the build defines LS_ISA as avx2. */
#define LS_JOIN_NAME(name, isa) name##_##isa
#define LS_EXPAND_NAME(name, isa) LS_JOIN_NAME(name, isa)
#define LS_FOR_ISA(name) LS_EXPAND_NAME(name, LS_ISA)

// NOLINTNEXTLINE(bugprone-macro-parentheses): they are a type and a parameter list
#define LS_KERNEL_PROTOTYPE(result, name, parameters) result LS_FOR_ISA(ls_##name) parameters;
#ifndef LS_SIMD_BF16
LS_KERNELS(LS_KERNEL_PROTOTYPE)
#endif

#define LS_UNROLL _Pragma("GCC unroll 32")

/* Imitated bf16 has long steps. Unrolled, they run more slowly and take far longer to compile. */
#if defined(LS_PAIRED) && !defined(LS_SIMD_BF16)
#define LS_UNROLLS_STEPS 0
#else
#define LS_UNROLLS_STEPS 1
#endif

/* A tile of sums fills three quarters of the vector registers: 24 of 32, or 12 of AVX2's 16. */
#if LS_LANES == 8 || LS_LANES == 1
#define LS_TILE_VECTORS 2
#else
#define LS_TILE_VECTORS 4
#endif

enum {
    LS_TILE_ROWS = 6,
    LS_TILE_COLUMNS = LS_TILE_VECTORS * LS_LANES,
    LS_TILE_SIZE = LS_TILE_ROWS * LS_TILE_VECTORS,
    LS_PANEL_VECTORS = LS_PANEL / LS_LANES,
    LS_WIDEST_TILE = 64 /* on any instruction set */
};

/* From a tile's first column to its vector `v`. */
LS_INLINE size_t ls_vector_offset(size_t v, size_t stride)
{
    return v / LS_PANEL_VECTORS * stride + v % LS_PANEL_VECTORS * LS_LANES;
}

/* Where each vector of a tile's first row lies. */
typedef struct ls_strip {
    float *vectors[LS_TILE_SIZE];
} ls_strip;

/* Gives a row's vectors, which must be asked for in order. GCC would work out every row's addresses
 * ahead of a loop, and then spill them. Not knowing where the panels are, it cannot. */
LS_INLINE float *ls_walk_to(ls_view *row, size_t v)
{
    if (v % LS_PANEL_VECTORS == 0) {
        if (v > 0) row->data += row->stride;
        __asm__ volatile("" : "+r"(row->data));
    }
    return row->data + v % LS_PANEL_VECTORS * LS_LANES;
}

LS_INLINE ls_strip ls_strip_of(ls_view view, size_t vectors)
{
    ls_strip strip;
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++)
        strip.vectors[v] = ls_walk_to(&view, v);
    return strip;
}

/* How many vectors cover what is left of a row, up to a tile's width. */
LS_INLINE size_t ls_tile_vectors(size_t columns_left)
{
    return ls_min(LS_TILE_VECTORS, ls_ceil_div(columns_left, LS_LANES));
}

/* These call tile(..., rows, vectors) with constants, so that its sums stay in registers. */
#define LS_WITH_VECTORS(vectors, tile, ...)             \
    do {                                                \
        if ((vectors) == LS_TILE_VECTORS)               \
            tile(__VA_ARGS__, LS_TILE_VECTORS);         \
        else if ((vectors) == 1)                        \
            tile(__VA_ARGS__, 1);                       \
        else if (LS_TILE_VECTORS > 2 && (vectors) == 2) \
            tile(__VA_ARGS__, 2);                       \
        else if (LS_TILE_VECTORS > 2)                   \
            tile(__VA_ARGS__, LS_TILE_VECTORS - 1);     \
    } while (0)

#define LS_WITH_SHAPE(rows, vectors, tile, ...)                                \
    switch (rows) {                                                            \
    case 1: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, 1); break;             \
    case 2: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, 2); break;             \
    case 3: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, 3); break;             \
    case 4: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, 4); break;             \
    case 5: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, 5); break;             \
    default: LS_WITH_VECTORS(vectors, tile, __VA_ARGS__, LS_TILE_ROWS); break; \
    }

/* The rows of the next tile. The last two tiles share theirs, as a thin tile waits on latency. */
LS_INLINE size_t ls_tile_rows(size_t rows_left)
{
    if (rows_left <= LS_TILE_ROWS) return rows_left;
    return ls_min(LS_TILE_ROWS, (rows_left + 1) / 2);
}

LS_INLINE ls_vf ls_tile_factor(const float *at)
{
#ifdef LS_PAIRED
    uint32_t pair = 0;
    memcpy(&pair, at, sizeof pair);
    return ls_vf_from_bits((ls_vu){0} + pair);
#else
    return ls_vf_splat(*at);
#endif
}

LS_INLINE ls_vf ls_tile_add(ls_vf a, ls_vf b, ls_vf sum)
{
#ifdef LS_PAIRED
    return ls_bf16_accumulate(a, b, sum);
#else
    return ls_vf_accumulate(a, b, sum);
#endif
}

/* sums[i][v] += a[i] × b[v], where a[i] is one float and b one row of a tile. */
LS_INLINE void ls_tile_step(ls_vf *sums, const float *const *a, size_t a_offset, const ls_strip *b,
                            size_t b_offset, size_t rows, size_t vectors)
{
    ls_vf loaded[LS_TILE_SIZE];
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++)
        loaded[v] = ls_vf_load(b->vectors[v] + b_offset);
    LS_UNROLL
    for (size_t i = 0; i < rows; i++) {
        const ls_vf factor = ls_tile_factor(a[i] + a_offset);
        LS_UNROLL
        for (size_t v = 0; v < vectors; v++)
            sums[i * vectors + v] = ls_tile_add(factor, loaded[v], sums[i * vectors + v]);
    }
}

LS_INLINE void ls_tile_clear(ls_vf *sums, size_t count)
{
    LS_UNROLL
    for (size_t i = 0; i < count; i++)
        sums[i] = ls_vf_splat(0);
}

/* Whether a sum that underflowed to -0 stays so depends on which zero terms were skipped. */
LS_INLINE void ls_tile_clear_zero_signs(ls_vf *sums, size_t count)
{
    LS_UNROLL
    for (size_t i = 0; i < count; i++)
        sums[i] += 0.0F;
}

/* Adds finished sums to a probe, which is then NaN if any of them is. */
LS_INLINE void ls_tile_probe(ls_vf *probe, const ls_vf *sums, size_t rows, size_t vectors)
{
    ls_vf total = *probe;
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        ls_vf column = sums[v];
        LS_UNROLL
        for (size_t i = 1; i < rows; i++)
            column += sums[i * vectors + v];
        total += column;
    }
    *probe = total;
}

/* Asks for a tile's cache lines, to write them. Taking a line from a core that has read it costs as
 * much as a miss, and far more between chiplets. */
LS_INLINE void ls_tile_claim(ls_view tile, size_t rows, size_t vectors)
{
    LS_UNROLL
    for (size_t v = 0; v < vectors; v += LS_PANEL_VECTORS) {
        const float *first = ls_walk_to(&tile, v);
        LS_UNROLL
        for (size_t i = 0; i < rows; i++)
            __builtin_prefetch(first + i * LS_PANEL, 1);
    }
}

/* For prefetching, which may run past the end of an array where a pointer may not. */
LS_INLINE void ls_fetch_ahead(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

LS_INLINE void ls_claim_ahead(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 1); // NOLINT(performance-no-int-to-ptr)
}

LS_INLINE void ls_tile_load(ls_vf *values, ls_view from, size_t rows, size_t vectors)
{
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const float *first = ls_walk_to(&from, v);
        LS_UNROLL
        for (size_t i = 0; i < rows; i++)
            values[i * vectors + v] = ls_vf_load(first + i * LS_PANEL);
    }
}

LS_INLINE void ls_tile_store(ls_view to, const ls_vf *sums, size_t rows, size_t vectors)
{
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        float *first = ls_walk_to(&to, v);
        LS_UNROLL
        for (size_t i = 0; i < rows; i++)
            ls_vf_store(first + i * LS_PANEL, sums[i * vectors + v]);
    }
}

#endif
