/* The three products in bf16. Each packs a block of its operands into pairs, and then runs the
 * tiles of float32 over half as many steps. A pair's members lie in the same lane of two vectors,
 * so packing shuffles nothing. */
#define LS_PAIRED
#include "backend/cpu/kernels/matmul_block.h"
#include "backend/cpu/kernels/outer_chunk.h"
#include "backend/cpu/kernels/transpose.h"

enum {
    BLOCK_STEPS = 256,
    BLOCK_DEPTH = 2 * BLOCK_STEPS,
    BLOCK_ROWS = 128,
    STRIP_ROOM = (LS_WIDEST_TILE + LS_PANEL) * (BLOCK_STEPS + LS_PANEL)
};
_Static_assert(2 * STRIP_ROOM + (BLOCK_ROWS + LS_PANEL) * BLOCK_STEPS <= LS_PRODUCT_SCRATCH,
               "two strips of weights and a block of x fit");

_Static_assert(PANELS *(CHUNK_ROWS + LS_PANEL) * LS_PANEL +
                       (LS_TREE_LEVELS - CHUNK_LEVELS) * LEVEL_SIZE * LS_LANES <=
                   LS_PRODUCT_SCRATCH,
               "a chunk's pairs fit beside the levels of the tree above a chunk");

/* Along the depth, k pairs with k + 16 in each run of 32, or with zero if that is past the end. */
static size_t steps_for(size_t depth)
{
    return depth / LS_BF16_RUN * LS_PANEL + ls_min(depth % LS_BF16_RUN, LS_PANEL);
}

static size_t depth_at(size_t step)
{
    return step / LS_PANEL * LS_BF16_RUN + step % LS_PANEL;
}

/* For a matrix whose depth runs along its rows. */
static ls_view pair_columns(float *room, ls_view from, size_t rows, size_t depth)
{
    static const float places[LS_PANEL] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const ls_view pairs = ls_view_over(room, rows);
    for (size_t step = 0; step < steps_for(depth); step += LS_PANEL) {
        const size_t k = depth_at(step), seconds = depth - ls_min(depth, k + LS_PANEL);
        const float *first = ls_view_at(from, 0, k),
                    *second = seconds ? first + from.stride : first;
        float *to = ls_view_at(pairs, 0, step);
        for (size_t i = 0; i < rows * LS_PANEL; i += LS_LANES) {
            const ls_vi exists = ls_vf_load(places + i % LS_PANEL) < (float)seconds;
            ls_vf_store(to + i, ls_bf16_pair(ls_vf_load(first + i),
                                             ls_vf_keep(exists, ls_vf_load(second + i))));
        }
    }
    return pairs;
}

/* Pairs two rows, or one with zeros if the second is NULL. */
LS_INLINE void pair_rows(ls_view to, const float *first, const float *second, size_t stride,
                         size_t columns)
{
    for (size_t v = 0; v * LS_LANES < columns; v++) {
        const size_t at = ls_vector_offset(v, stride);
        ls_vf_store(to.data + ls_vector_offset(v, to.stride),
                    ls_bf16_pair(ls_vf_load(first + at),
                                 second ? ls_vf_load(second + at) : ls_vf_splat(0)));
    }
}

static ls_view pair_weights(const pass *block)
{
    const ls_matmul *job = block->job;
    const size_t columns = ls_min(LS_TILE_COLUMNS, job->out.columns - block->column);
    const ls_range depth = block->depth;
    if (job->transposed) {
        const ls_view strip = ls_view_from(job->weights, block->column, depth.first);
        return transpose(job->scratch,
                         pair_columns(job->scratch + STRIP_ROOM, strip, columns, depth.count),
                         columns, block->steps);
    }
    const ls_view pairs = ls_view_over(job->scratch, block->steps);
    for (size_t step = 0; step < block->steps; step++) {
        const size_t k = depth_at(step);
        const float *first = ls_view_at(job->weights, depth.first + k, block->column);
        pair_rows(ls_view_from(pairs, step, 0), first,
                  k + LS_PANEL < depth.count ? first + (size_t)LS_PANEL * LS_PANEL : NULL,
                  job->weights.stride, columns);
    }
    return pairs;
}

static void multiply_rows(const ls_matmul *job)
{
    for (size_t k = 0; k < job->depth; k += BLOCK_DEPTH) {
        const size_t depth = ls_min(BLOCK_DEPTH, job->depth - k);
        const ls_view x = pair_columns(job->scratch + (size_t)2 * STRIP_ROOM,
                                       ls_view_from(job->x, 0, k), job->out.rows, depth);
        for (size_t column = 0; column < job->out.columns; column += LS_TILE_COLUMNS) {
            pass block = {.job = job,
                          .column = column,
                          .depth = {k, depth},
                          .steps = steps_for(depth),
                          .x = x};
            block.weights = pair_weights(&block);
            block.next = block_after(&block);
            multiply_block(&block);
        }
    }
}

void LS_FOR_ISA(ls_matmul_bf16)(const ls_matmul *job)
{
    for (size_t row = 0; row < job->out.rows; row += BLOCK_ROWS) {
        ls_matmul part = *job;
        part.out.view = ls_view_from(job->out.view, row, 0);
        part.out.rows = ls_min(BLOCK_ROWS, job->out.rows - row);
        part.x = ls_view_from(job->x, row, 0);
        if (job->gate.data) part.gate = ls_view_from(job->gate, row, 0);
        multiply_rows(&part);
    }
}

/* Down the batch, each row pairs with the next of its grain. */
static ls_view pair_grains(float *room, ls_view from, size_t columns, ls_grains grains)
{
    const size_t apart = ls_min(grains.grain_rows, 2);
    const ls_view pairs = ls_view_over(room, CHUNK_ROWS);
    for (size_t row = 0, step = 0; row < grains.rows; row += apart, step++) {
        const float *first = ls_view_at(from, row, 0);
        pair_rows(ls_view_from(pairs, step, 0), first,
                  apart == 2 && row + 1 < grains.rows ? first + LS_PANEL : NULL, from.stride,
                  columns);
    }
    return pairs;
}

static void sum_part(const ls_outer_sum *job, ls_vf *probe)
{
    (void)probe;
    ls_outer_sum tree = *job;
    float *y_room = job->scratch + X_PANELS * ls_panel_stride(CHUNK_ROWS);
    tree.scratch += PANELS * ls_panel_stride(CHUNK_ROWS);
    for (size_t first = 0; first < job->grains.rows; first += CHUNK_ROWS) {
        chunk part = chunk_at(&tree, first);
        const ls_grains rows = part.steps;
        const size_t apart = ls_min(rows.grain_rows, 2);
        part.x = pair_grains(job->scratch, part.x, job->out.rows, rows);
        part.y = pair_grains(y_room, part.y, job->out.columns, rows);
        part.steps = (ls_grains){.rows = ls_ceil_div(rows.rows, apart),
                                 .grain_rows = rows.grain_rows / apart};
        sum_chunk(&part);
    }
}

void LS_FOR_ISA(ls_outer_sum_bf16)(const ls_outer_sum *job)
{
    sum_parts(job, sum_part, NULL);
}
