/* Dense sums over rows, such as the gradients of weights. Where rows have positions, each grain is
 * summed as if its positions were a batch with the largest grains, and then the grains are joined.
 */
#include "backend/cpu/planner.h"

/* The grain tree, with a tile for each sum. Unfinished left subtrees wait on a stack. */
typedef struct tree {
    const ls_kernels *kernels;
    ls_block out;
    float *stack;
    size_t leaves, depth;
} tree;

static size_t subtree_size(void)
{
    return ls_panel_count(LS_FIXED_TILE) * ls_panel_stride(LS_FIXED_TILE);
}

size_t ls_subtrees_size(const ls_plan *plan, const ls_tensor *op)
{
    const bool sums =
        op->op == LS_OP_SUM_ROWS || op->op == LS_OP_OUTER_SUM || op->op == LS_OP_CONVOLVE_SUM;
    if (!sums) return 0;
    const ls_tensor *terms = op->operands[op->operand_count - 1];
    if (!ls_has_positions(terms) && op->op != LS_OP_CONVOLVE_SUM) return 0;
    const size_t levels =
        ls_ceil_log2(plan->program.batch_size) + ls_ceil_log2(ls_positions(terms)) + 2;
    return levels * subtree_size();
}

static ls_block level(const tree *sums, size_t depth)
{
    ls_block place = sums->out;
    if (depth > 0)
        place.view = ls_view_over(sums->stack + (depth - 1) * subtree_size(), place.rows);
    return place;
}

static void join_last_two(tree *sums)
{
    const ls_block right = level(sums, --sums->depth), left = level(sums, sums->depth - 1);
    sums->kernels->elementwise(LS_OP_ADD, left, (ls_operand){.view = left.view},
                               (ls_operand){.view = right.view});
}

/* Takes the leaf that was written at level(sums, sums->depth). */
static void add_leaf(tree *sums)
{
    sums->depth++;
    for (size_t index = sums->leaves++; index % 2 == 1; index /= 2)
        join_last_two(sums);
}

static void finish(tree *sums)
{
    while (sums->depth > 1)
        join_last_two(sums);
}

/* The part of an outer sum's baseline that belongs to the tile, or NULL if that is all zeros. */
static const float *baseline_of(const ls_tile_context *ctx, const ls_tensor *sum)
{
    const float *baseline = ls_baseline_of(&ctx->plan->program, sum);
    for (size_t i = 0; baseline && i < ctx->rows.count; i++)
        if (baseline[ctx->rows.first + i] != 0) return baseline + ctx->rows.first;
    return NULL;
}

static ls_view gather_patches(const ls_tile_context *ctx, const ls_tensor *sum, ls_range rows)
{
    const ls_tensor *x = sum->operands[0];
    const ls_windows windows = {.input = ls_images_of(ls_whole_of(ctx, x), x),
                                .output = ls_images_of((ls_view){0}, sum->operands[1]),
                                .window = sum->window};
    const ls_block patches = {.view = ls_view_over(ctx->workspace->patches, rows.count),
                              .rows = rows.count,
                              .columns = ctx->rows.count};
    ctx->plan->kernels->gather_patches(&windows,
                                       (ls_patches){patches, rows.first, ctx->rows.first});
    return patches.view;
}

/* Here each position is a row. */
static void sum_rows(const ls_tile_context *ctx, const ls_tensor *sum, ls_range rows,
                     size_t grain_rows, ls_block out, ls_upcoming upcoming)
{
    const ls_grains grains = {.rows = rows.count, .grain_rows = grain_rows};
    const ls_view y = ls_view_from(ls_whole_of(ctx, sum->operands[sum->operand_count - 1]),
                                   rows.first, ctx->columns.first);
    if (sum->op == LS_OP_SUM_ROWS) {
        ctx->plan->kernels->sum_rows(out, y, grains);
        return;
    }
    const ls_view x =
        sum->op == LS_OP_CONVOLVE_SUM
            ? gather_patches(ctx, sum, rows)
            : ls_view_from(ls_whole_of(ctx, sum->operands[0]), rows.first, ctx->rows.first);
    ctx->plan->products.outer_sum(&(ls_outer_sum){.out = out,
                                                  .x = x,
                                                  .y = y,
                                                  .grains = grains,
                                                  .baseline = baseline_of(ctx, sum),
                                                  .scratch = ctx->workspace->product_scratch,
                                                  .upcoming = upcoming});
}

/* Makes the next leaf of `grains`. */
static void sum_positions(const ls_tile_context *ctx, const ls_tensor *sum, ls_range positions,
                          const tree *grains)
{
    const size_t at_once = sum->op == LS_OP_CONVOLVE_SUM ? LS_SUMMED_PATCHES : positions.count;
    tree parts = {.kernels = grains->kernels,
                  .out = level(grains, grains->depth),
                  .stack = grains->stack + grains->depth * subtree_size()};
    for (size_t done = 0; done < positions.count; done += at_once) {
        sum_rows(ctx, sum,
                 (ls_range){positions.first + done, ls_min(at_once, positions.count - done)},
                 LS_LARGEST_GRAIN, level(&parts, parts.depth), (ls_upcoming){0});
        add_leaf(&parts);
    }
    finish(&parts);
}

void ls_sum_over_rows(const ls_tile_context *ctx, const ls_tensor *sum, ls_range rows, ls_block out,
                      ls_upcoming upcoming)
{
    const ls_tensor *terms = sum->operands[sum->operand_count - 1];
    const size_t each = ls_positions(terms),
                 grain_rows = ls_grain_rows(terms->rows == LS_BATCH ? ctx->plan->program.batch_size
                                                                    : terms->rows);
    if (each == 1 && sum->op != LS_OP_CONVOLVE_SUM) {
        sum_rows(ctx, sum, rows, grain_rows, out, upcoming);
        return;
    }
    tree grains = {.kernels = ctx->plan->kernels, .out = out, .stack = ctx->workspace->subtrees};
    for (size_t done = 0; done < rows.count; done += grain_rows) {
        const size_t count = ls_min(grain_rows, rows.count - done);
        sum_positions(ctx, sum, (ls_range){(rows.first + done) * each, count * each}, &grains);
        add_leaf(&grains);
    }
    finish(&grains);
}
