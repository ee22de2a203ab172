/* x W and x Wᵀ in float32, with every term. */
#include "backend/cpu/kernels/matmul_block.h"
#include "backend/cpu/kernels/products.h"
#include "backend/cpu/kernels/transpose.h"

/* A block of one strip of the weights stays in L1 while every tile of rows uses it. */
enum { DEPTH_BLOCK = LS_LANES == 16 ? 128 : 272 };

/* A tile of one row has too few sums to hide the latency of its FMAs, so a lone row takes wider
 * strips while they fit. Gives the columns that it has done. */
static size_t multiply_lone_row(const ls_matmul *job, ls_vf *probe)
{
    enum { VECTORS = 8, COLUMNS = VECTORS * LS_LANES };
    size_t column = 0;
    for (; column + COLUMNS <= job->out.columns; column += COLUMNS) {
        const ls_view weights = {ls_view_at(job->weights, 0, column), job->weights.stride};
        const pass block = {.job = job,
                            .column = column,
                            .depth = {0, job->depth},
                            .steps = job->depth,
                            .x = job->x,
                            .weights = weights,
                            .next = {.start = (uintptr_t)weights.data},
                            .probe = probe};
        multiply_tile(&block, 0, 0, 1, VECTORS);
    }
    return column;
}

static ls_view weights_of(const pass *block)
{
    const ls_matmul *job = block->job;
    const size_t column = block->column, k = block->depth.first;
    if (!job->transposed)
        return (ls_view){ls_view_at(job->weights, k, column), job->weights.stride};
    return transpose(job->scratch, ls_view_from(job->weights, column, k),
                     ls_min(LS_TILE_COLUMNS, job->out.columns - column), block->depth.count);
}

bool LS_FOR_ISA(ls_matmul_dense)(const ls_matmul *job)
{
    ls_vf probe = ls_vf_splat(0);
    const size_t blocks = ls_ceil_div(job->depth, DEPTH_BLOCK);
    const size_t block_depth = ls_round_up(ls_ceil_div(job->depth, blocks), LS_PANEL);
    const size_t done = job->out.rows == 1 && !job->transposed ? multiply_lone_row(job, &probe) : 0;
    /* The depth is the outer loop, so that its block of x stays in L2 for all the strips. The other
     * order gains nothing. */
    for (size_t k = 0; k < job->depth; k += block_depth) {
        for (size_t column = done; column < job->out.columns; column += LS_TILE_COLUMNS) {
            const size_t depth = ls_min(block_depth, job->depth - k);
            pass block = {.job = job,
                          .column = column,
                          .depth = {k, depth},
                          .steps = depth,
                          .x = ls_view_from(job->x, 0, k),
                          .probe = &probe};
            block.weights = weights_of(&block);
            block.next = block_after(&block);
            multiply_block(&block);
        }
    }
    return ls_vf_has_nan(probe);
}
