/* What a matrix product does to its sums before it stores them. */
#ifndef LS_BACKEND_CPU_KERNELS_EPILOGUE_H
#define LS_BACKEND_CPU_KERNELS_EPILOGUE_H

#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

LS_INLINE void add_row(ls_vf *sums, ls_view row, size_t column, size_t rows, size_t vectors)
{
    row = ls_view_from(row, 0, column);
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++) {
        const ls_vf addend = ls_vf_load(ls_walk_to(&row, v));
        LS_UNROLL
        for (size_t i = 0; i < rows; i++)
            sums[i * vectors + v] += addend;
    }
}

LS_INLINE void ls_epilogue(const ls_matmul *job, size_t row, size_t column, ls_vf *sums,
                           size_t rows, size_t vectors)
{
    if (job->baseline) /* whose product is never -0, so it clears that sign too */
        add_row(sums, job->baseline_product, column, rows, vectors);
    else
        ls_tile_clear_zero_signs(sums, rows * vectors);
    if (job->bias.data) add_row(sums, job->bias, column, rows, vectors);
    if (job->relu) {
        LS_UNROLL
        for (size_t i = 0; i < rows * vectors; i++)
            sums[i] = ls_relu(sums[i]);
    }
    if (job->gate.data) {
        ls_view gate = ls_view_from(job->gate, row, column);
        LS_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const float *openings = ls_walk_to(&gate, v);
            LS_UNROLL
            for (size_t i = 0; i < rows; i++) {
                ls_vf *sum = &sums[i * vectors + v];
                *sum =
                    ls_vf_keep(ls_vf_load(openings + i * LS_PANEL) > 0.0F, *sum * job->gate_scale);
            }
        }
    }
}

#endif
