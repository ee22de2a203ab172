/* Weights have one layout, which costs the backward pass a transposition of each block as it gets
 * to it. */
#ifndef LS_BACKEND_CPU_KERNELS_TRANSPOSE_H
#define LS_BACKEND_CPU_KERNELS_TRANSPOSE_H

#include "backend/cpu/kernels/tile.h"

#if LS_LANES > 1
/* Swaps the off-diagonal squares of side `size` between two vectors. */
#define LOW_LANE(lane, size) ((lane) & (size) ? LS_LANES + (lane) - (size) : (lane))
#define HIGH_LANE(lane, size) ((lane) & (size) ? LS_LANES + (lane) : (lane) + (size))
#define FOUR_LANES(pick, size, at) \
    pick(at, size), pick((at) + 1, size), pick((at) + 2, size), pick((at) + 3, size)
#if LS_LANES == 4
#define ALL_LANES(pick, size) FOUR_LANES(pick, size, 0)
#elif LS_LANES == 8
#define ALL_LANES(pick, size) FOUR_LANES(pick, size, 0), FOUR_LANES(pick, size, 4)
#else
#define ALL_LANES(pick, size)                                                        \
    FOUR_LANES(pick, size, 0), FOUR_LANES(pick, size, 4), FOUR_LANES(pick, size, 8), \
        FOUR_LANES(pick, size, 12)
#endif
#define SWAP_SQUARES(square, size)                                                             \
    LS_UNROLL                                                                                  \
    for (size_t i = 0; i < LS_LANES; i++) {                                                    \
        if (i & (size)) continue;                                                              \
        const ls_vf low = (square)[i], high = (square)[i + (size)];                            \
        (square)[i] = __builtin_shufflevector(low, high, ALL_LANES(LOW_LANE, size));           \
        (square)[i + (size)] = __builtin_shufflevector(low, high, ALL_LANES(HIGH_LANE, size)); \
    }
#endif

/* Of the first `rows` by `columns` values of a square, with zeros for the other rows. */
LS_INLINE void transpose_corner(float *to, const float *from, size_t rows, size_t columns)
{
    ls_vf square[LS_LANES];
    LS_UNROLL
    for (size_t i = 0; i < LS_LANES; i++)
        square[i] = i < rows ? ls_vf_load(from + i * LS_PANEL) : ls_vf_splat(0);
#if LS_LANES > 1
    SWAP_SQUARES(square, 1)
    SWAP_SQUARES(square, 2)
#endif
#if LS_LANES > 4
    SWAP_SQUARES(square, 4)
#endif
#if LS_LANES > 8
    SWAP_SQUARES(square, 8)
#endif
    LS_UNROLL
    for (size_t i = 0; i < LS_LANES; i++)
        if (i < columns) ls_vf_store(to + i * LS_PANEL, square[i]);
}

LS_INLINE void transpose_square(float *to, const float *from)
{
    transpose_corner(to, from, LS_LANES, LS_LANES);
}

/* `from` has `rows` by `columns` values, and `to` room for whole squares. */
static inline ls_view transpose(float *to, ls_view from, size_t rows, size_t columns)
{
    const ls_view turned = ls_view_over(to, columns);
    for (size_t column = 0; column < columns; column += LS_LANES)
        for (size_t row = 0; row < rows; row += LS_LANES)
            // NOLINTNEXTLINE(readability-suspicious-call-argument): that is what transposing is
            transpose_square(ls_view_at(turned, column, row), ls_view_at(from, row, column));
    return turned;
}

#endif
