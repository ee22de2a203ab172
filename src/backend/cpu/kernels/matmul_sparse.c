/* x W and x Wᵀ in float32, with only the terms whose x is not zero. Each row of x becomes masks of
 * its nonzeros, whose bits are walked from the lowest, so the order is the dense kernel's. Lists of
 * values and offsets are slower than masks, and packing the weights gains nothing. */
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/products.h"
#include "backend/cpu/kernels/transpose.h"

enum {
    BLOCK_MASKS = LS_FORWARD_SCRATCH / LS_MASK_BITS,
    DEEP_MASKS = 8, /* of a row */
    FETCHED_PANELS = (LS_STRIP_PANELS + 1) / 2
};

/* One strip of columns, over one block of x. */
typedef struct pass {
    const ls_matmul *job;
    ls_range rows, depth;
    size_t mask_count;           /* of a row */
    uint64_t masks[BLOCK_MASKS]; /* row by row, as are their values in the scratch */
    size_t column;
    bool first, last; /* in the depth */
    float *values;
    ls_view weights, out, gate; /* from the block's first row, in the strip */
    uintptr_t ahead;            /* the weights that come next, or 0 */
    size_t ahead_stride, ahead_steps[2];
    ls_vf probe;
} pass;

/* A copy by rows saves the inner loop from finding each value's panel, which is worth a tenth. */
LS_INLINE void mask_rows(pass *block, size_t index, const float *baseline, size_t depth)
{
    const ls_view x =
        ls_view_from(block->job->x, block->rows.first, block->depth.first + index * LS_MASK_BITS);
    float *values = block->values;
    const size_t rows = block->rows.count, apart = block->mask_count;
    for (size_t row = 0; row < rows; row++, index += apart) {
        uint64_t mask = 0;
        LS_UNROLL
        for (size_t k = 0; k < LS_MASK_BITS; k += LS_LANES) {
            if (k >= depth) break;
            ls_vf value = ls_vf_load(ls_view_at(x, row, k));
            if (baseline) value -= ls_vf_load(baseline + k);
            ls_vf_store(values + index * LS_MASK_BITS + k, value);
            mask |= (uint64_t)ls_vf_differing(value, ls_vf_splat(0)) << k;
        }
        block->masks[index] = mask & (UINT64_MAX >> (LS_MASK_BITS - depth));
    }
}

static void find_nonzeros(pass *block)
{
    const float *baseline = block->job->baseline;
    block->mask_count = ls_ceil_div(block->depth.count, LS_MASK_BITS);
    for (size_t i = 0, k = 0; i < block->mask_count; i++, k += LS_MASK_BITS) {
        const size_t depth = ls_min(LS_MASK_BITS, block->depth.count - k);
        if (baseline)
            mask_rows(block, i, baseline + block->depth.first + k, depth);
        else if (depth == LS_MASK_BITS)
            mask_rows(block, i, NULL, LS_MASK_BITS);
        else
            mask_rows(block, i, NULL, depth);
    }
}

/* Each row of x fetches a few lines of the next weights, which another core has often written. */
LS_INLINE void fetch_weights(pass *block, size_t row)
{
    uintptr_t ahead = block->ahead;
    block->ahead += block->ahead_steps[row % 2];
    LS_UNROLL
    for (size_t panel = 0; panel < FETCHED_PANELS; panel++, ahead += block->ahead_stride)
        ls_fetch_ahead(ahead);
}

LS_INLINE void fetch_row(ls_view row, size_t vectors)
{
    LS_UNROLL
    for (size_t v = 0; v < vectors; v += LS_PANEL_VECTORS)
        __builtin_prefetch(ls_walk_to(&row, v));
}

LS_INLINE void multiply_rows(pass *block, bool deep, size_t vectors)
{
    const ls_panels weights = ls_panels_of(block->weights, vectors);
    for (size_t i = 0; i < block->rows.count; i++) {
        ls_free_registers();
        ls_vf sums[LS_STRIP_VECTORS];
        if (block->first) {
            ls_tile_clear(sums, vectors);
            ls_tile_claim(ls_view_from(block->out, i, 0), 1, vectors);
        } else {
            ls_tile_load(sums, ls_view_from(block->out, i, 0), 1, vectors);
        }
        if (block->gate.data) fetch_row(ls_view_from(block->gate, i, 0), vectors);
        if (!deep && block->ahead) fetch_weights(block, i);

        const size_t count = deep ? block->mask_count : 1;
        const float *x = block->values + i * count * LS_MASK_BITS;
        ls_panels rows = weights;
        for (size_t word = 0; word < count; word++) {
            __asm__("" : "+r"(x));
            // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a row has at least one
            for (uint64_t mask = block->masks[i * count + word]; LS_USUALLY(mask);
                 mask &= mask - 1) {
                const size_t k = ls_lowest_bit(mask);
                ls_strip_add(sums, ls_vf_splat(x[k]), rows, k, vectors);
            }
            x += LS_MASK_BITS;
            rows.first += word + 1 < count ? sizeof(float[LS_MASK_BITS][LS_PANEL]) : 0;
        }

        ls_free_registers();
        if (block->last) {
            ls_tile_probe(&block->probe, sums, vectors, 1);
            ls_epilogue(block->job, block->rows.first + i, block->column, sums, 1, vectors);
        }
        ls_tile_store(ls_view_from(block->out, i, 0), sums, 1, vectors);
    }
}

/* A block of W is 64 rows of a strip, and one of Wᵀ is a strip's worth of rows in four panels. */
static void look_ahead(pass *block, size_t columns)
{
    const ls_matmul *job = block->job;
    const bool ends_row = block->column + columns == job->out.columns;
    const size_t column = ends_row ? 0 : block->column + columns,
                 k = block->depth.first + (ends_row ? block->depth.count : 0);
    const bool follows = k == job->depth, transposed = job->transposed && !follows;
    const ls_view weights =
        follows ? job->next_weights
        // NOLINTNEXTLINE(readability-suspicious-call-argument): as it is transposed
        : transposed ? ls_view_from(job->weights, column, k)
                     : ls_view_from(job->weights, k, column);
    const size_t line = sizeof(float[LS_PANEL]), stride = weights.stride * sizeof(float);
    const bool whole_rows = transposed && FETCHED_PANELS * LS_PANEL == LS_MASK_BITS;
    block->ahead = (uintptr_t)weights.data;
    block->ahead_stride = stride;
    block->ahead_steps[0] = whole_rows ? line : FETCHED_PANELS * stride;
    block->ahead_steps[1] = whole_rows ? line : line - FETCHED_PANELS * stride;
}

static void multiply_strip(pass *block, size_t columns)
{
    const ls_matmul *job = block->job;
    const size_t k = block->depth.first, panels = ls_panel_count(columns);
    block->weights = job->transposed ? transpose(job->scratch + LS_FORWARD_SCRATCH,
                                                 ls_view_from(job->weights, block->column, k),
                                                 columns, block->depth.count)
                                     : ls_view_from(job->weights, k, block->column);
    block->out = ls_view_from(job->out.view, block->rows.first, block->column);
    block->gate = block->last && job->gate.data
                      ? ls_view_from(job->gate, block->rows.first, block->column)
                      : (ls_view){0};
    look_ahead(block, columns);
    if (block->mask_count > 1) {
        LS_WITH_PANELS(panels, multiply_rows, block, true)
    } else {
        LS_WITH_PANELS(panels, multiply_rows, block, false)
    }
}

bool LS_FOR_ISA(ls_matmul_sparse)(const ls_matmul *job, float density)
{
    /* Where a block of weights would hardly be used again, a row goes deep, and keeps its sums. */
    const bool deep = !job->transposed && (density < 0.12F || job->out.rows < 8);
    const size_t masks = deep ? ls_min(DEEP_MASKS, ls_ceil_div(job->depth, LS_MASK_BITS)) : 1;
    const size_t block_depth = masks * LS_MASK_BITS, block_rows = BLOCK_MASKS / masks;
    pass block; /* not cleared, which would cost a lone row dearly */
    block.job = job;
    block.values = job->scratch;
    block.probe = ls_vf_splat(0);
    for (size_t k = 0; k < job->depth; k += block_depth) {
        block.depth = (ls_range){k, ls_min(block_depth, job->depth - k)};
        block.first = k == 0;
        block.last = k + block_depth >= job->depth;
        for (size_t row = 0; row < job->out.rows; row += block_rows) {
            block.rows = (ls_range){row, ls_min(block_rows, job->out.rows - row)};
            find_nonzeros(&block);
            for (block.column = 0; block.column < job->out.columns;) {
                const size_t left = job->out.columns - block.column,
                             columns = ls_min(left, ls_strip_panels(left) * LS_PANEL);
                multiply_strip(&block, columns);
                block.column += columns;
            }
        }
    }
    return ls_vf_has_nan(block.probe);
}
