/* One block of a matrix product, in float32 or, under LS_PAIRED, in pairs of bf16. Each output is
 * one chain from +0. Blocks of the depth store the chain and take it up again, which changes
 * nothing. */
#ifndef LS_BACKEND_CPU_KERNELS_MATMUL_BLOCK_H
#define LS_BACKEND_CPU_KERNELS_MATMUL_BLOCK_H

#include "backend/cpu/kernels/epilogue.h"

/* The next block of weights, which another core has often just written. Each of a block's first 16
 * tiles fetches a sixteenth of it: a few lines for every panel of its own depth. */
typedef struct lookahead {
    uintptr_t start;
    size_t along_depth, along_strip; /* bytes to the next 16 of each */
} lookahead;

/* One strip of columns, over one block of the depth. */
typedef struct pass {
    const ls_matmul *job;
    size_t column;
    ls_range depth;
    size_t steps;       /* as many as the depth, unless they take pairs */
    ls_view x, weights; /* from the block's first step, and for the weights in the strip */
    lookahead next;
    ls_vf *probe; /* in float32 */
} pass;

LS_INLINE void multiply_tile(const pass *block, size_t row, size_t index, size_t rows,
                             size_t vectors)
{
    const ls_matmul *job = block->job;
    const ls_view out = ls_view_from(job->out.view, row, block->column);
    ls_vf sums[LS_TILE_SIZE];
    if (block->depth.first > 0) {
        ls_tile_load(sums, out, rows, vectors);
    } else {
        ls_tile_clear(sums, rows * vectors);
        ls_tile_claim(out, rows, vectors);
    }

    uintptr_t ahead = block->next.start + index % LS_PANEL * sizeof(float[LS_PANEL]);
    const float *x = ls_view_at(block->x, row, 0);
    const size_t x_stride = block->x.stride;
    ls_view weights = block->weights;
    for (size_t left = block->steps; left > 0; x += x_stride) {
        const ls_strip strip = ls_strip_of(weights, vectors);
        const float *x_rows[LS_TILE_ROWS];
        LS_UNROLL
        for (size_t i = 0; i < rows; i++)
            x_rows[i] = x + i * LS_PANEL;
        LS_UNROLL
        for (size_t v = 0; v < LS_TILE_VECTORS; v += LS_PANEL_VECTORS)
            ls_fetch_ahead(ahead + v / LS_PANEL_VECTORS * block->next.along_strip);
        ahead += block->next.along_depth;
        const size_t steps = ls_min(left, LS_PANEL);
        if (LS_UNROLLS_STEPS && rows * vectors == LS_TILE_SIZE && steps == LS_PANEL) {
            LS_UNROLL
            for (size_t k = 0; k < LS_PANEL; k++)
                ls_tile_step(sums, x_rows, k, &strip, k * LS_PANEL, rows, vectors);
        } else {
            for (size_t k = 0; k < steps; k++)
                ls_tile_step(sums, x_rows, k, &strip, k * LS_PANEL, rows, vectors);
        }
        weights.data += steps * LS_PANEL;
        left -= steps;
    }

    if (block->depth.first + block->depth.count == job->depth) {
        if (block->probe) ls_tile_probe(block->probe, sums, rows, vectors);
        ls_epilogue(job, row, block->column, sums, rows, vectors);
    }
    ls_tile_store(out, sums, rows, vectors);
}

static inline void multiply_block(const pass *block)
{
    const ls_block *out = &block->job->out;
    const size_t vectors = ls_tile_vectors(out->columns - block->column);
    for (size_t row = 0, rows = 0, index = 0; row < out->rows; row += rows, index++) {
        rows = ls_tile_rows(out->rows - row);
        LS_WITH_SHAPE(rows, vectors, multiply_tile, block, row, index)
    }
}

static inline lookahead look_at(ls_view weights, bool transposed, size_t k, size_t column)
{
    const size_t square = sizeof(float[LS_PANEL][LS_PANEL]), panel = weights.stride * sizeof(float);
    if (transposed)
        return (lookahead){.start = (uintptr_t)ls_view_at(weights, column, k),
                           .along_depth = panel,
                           .along_strip = square};
    return (lookahead){.start = (uintptr_t)ls_view_at(weights, k, column),
                       .along_depth = square,
                       .along_strip = panel};
}

static inline lookahead block_after(const pass *block)
{
    const ls_matmul *job = block->job;
    const size_t k = block->depth.first + block->depth.count,
                 column = block->column + LS_TILE_COLUMNS;
    if (column < job->out.columns)
        return look_at(job->weights, job->transposed, block->depth.first, column);
    if (k < job->depth) return look_at(job->weights, job->transposed, k, 0);
    if (job->next_weights.data) return look_at(job->next_weights, false, 0, 0);
    return (lookahead){.start = (uintptr_t)block->weights.data, .along_depth = 0, .along_strip = 0};
}

#endif
