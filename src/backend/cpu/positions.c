/* Runs the ops that move values among a row's positions. A convolution is a matrix product with
 * its windows, of which only as many are copied out at a time as stay in L2. */
#include "backend/cpu/planner.h"

static ls_images images(const ls_tile_context *ctx, const ls_tensor *tensor)
{
    return ls_images_of(ls_tile_of(ctx, tensor), tensor);
}

static ls_windows windows_of(const ls_tile_context *ctx, const ls_tensor *op,
                             const ls_tensor *input, const ls_tensor *output)
{
    return (ls_windows){images(ctx, input), images(ctx, output), op->window};
}

static size_t patches_at_once(const ls_tensor *kernel)
{
    enum { VALUES = 48 * 1024, STEP = 12, MOST = 16 * STEP };
    return ls_min(MOST, ls_max(VALUES / kernel->rows / STEP, 1) * STEP);
}

size_t ls_patches_size(const ls_tensor *op)
{
    if (op->op == LS_OP_CONVOLVE_SUM)
        return ls_panel_count(LS_FIXED_TILE) * ls_panel_stride(LS_SUMMED_PATCHES);
    if (op->op != LS_OP_CONVOLVE && op->op != LS_OP_CONVOLVE_BACK) return 0;
    const ls_tensor *kernel = op->operands[1];
    return ls_panel_count(kernel->rows) * ls_panel_stride(patches_at_once(kernel));
}

static ls_patches patches_from(const ls_tile_context *ctx, const ls_tensor *kernel, size_t first,
                               size_t total)
{
    const size_t most = patches_at_once(kernel);
    return (ls_patches){.block = {.view = ls_view_over(ctx->workspace->patches, most),
                                  .rows = ls_min(most, total - first),
                                  .columns = kernel->rows},
                        .first_row = first};
}

static void convolve(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_tensor *op = instruction->tensor, *kernel = op->operands[1];
    const ls_windows windows = windows_of(ctx, op, op->operands[0], instruction->result);
    ls_matmul job = {.weights = ls_whole_of(ctx, kernel),
                     .depth = kernel->rows,
                     .scratch = ctx->workspace->product_scratch,
                     .relu = instruction->relu};
    if (instruction->bias) job.bias = ls_tile_of(ctx, instruction->bias);
    const size_t total = ctx->rows.count * ls_positions(op);
    for (size_t done = 0; done < total; done += job.out.rows) {
        const ls_patches patches = patches_from(ctx, kernel, done, total);
        ctx->plan->kernels->gather_patches(&windows, patches);
        job.x = patches.block.view;
        job.out =
            (ls_block){ls_view_from(windows.output.view, done, 0), patches.block.rows, op->columns};
        ctx->plan->products.matmul(&job);
    }
}

static void convolve_back(const ls_tile_context *ctx, const ls_tensor *op)
{
    const ls_kernels *kernels = ctx->plan->kernels;
    const ls_tensor *dy = op->operands[0], *kernel = op->operands[1];
    const ls_windows windows = windows_of(ctx, op, op, dy);
    ls_matmul job = {.weights = ls_view_over(ctx->workspace->turned_kernel, kernel->columns),
                     .depth = kernel->columns,
                     .scratch = ctx->workspace->product_scratch};
    kernels->transpose((ls_images){job.weights, 1, kernel->columns, kernel->rows},
                       ls_whole_of(ctx, kernel), 1);
    ls_clear_panels(windows.input.view, ctx->rows.count * ls_positions(op),
                    (ls_range){0, op->columns});
    const size_t total = ctx->rows.count * ls_positions(dy);
    for (size_t done = 0; done < total; done += job.out.rows) {
        const ls_patches patches = patches_from(ctx, kernel, done, total);
        job.x = ls_view_from(windows.output.view, done, 0);
        job.out = patches.block;
        ctx->plan->products.matmul(&job);
        kernels->add_patches(&windows, patches);
    }
}

/* A small product would spend more on looking for zeros than it could save. */
static void multiply(const ls_tile_context *ctx, const ls_tensor *op)
{
    const ls_view a = ls_tile_of(ctx, op->operands[0]), b = ls_tile_of(ctx, op->operands[1]),
                  out = ls_tile_of(ctx, op);
    ls_matmul job = {.out = {.rows = op->width, .columns = op->columns},
                     .depth = op->operands[0]->columns,
                     .skipping = op->width * op->columns < 8192 ? LS_SKIP_NONE : LS_SKIP_BEST,
                     .scratch = ctx->workspace->product_scratch};
    for (size_t i = 0; i < ctx->rows.count * ls_height(op); i++) {
        job.out.view = ls_view_from(out, i * op->width, 0);
        job.x = ls_view_from(a, i * op->width, 0);
        job.weights = ls_view_from(b, i * job.depth, 0);
        ctx->plan->kernels->matmul(&job);
    }
}

static void pool(const ls_tile_context *ctx, const ls_tensor *op)
{
    const ls_tensor *x = op->operands[0];
    const bool back = op->op == LS_OP_SUM_POOL_BACK || op->op == LS_OP_MAX_POOL_BACK;
    const ls_windows windows = windows_of(ctx, op, back ? op : x, back ? x : op);
    const ls_windows values = op->op == LS_OP_MAX_POOL_BACK
                                  ? windows_of(ctx, op, op->operands[2], op->operands[1])
                                  : windows;
    ctx->plan->kernels->pool(op->op, &windows, &values, ctx->rows.count);
}

void ls_run_position_op(const ls_tile_context *ctx, const ls_instruction *instruction)
{
    const ls_kernels *kernels = ctx->plan->kernels;
    const ls_tensor *op = instruction->tensor;
    const ls_images x = images(ctx, op->operands[0]), out = images(ctx, instruction->result);
    const size_t count = ctx->rows.count;
    switch (op->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        LS_CASES(LS_SOURCE_OPS)
        LS_CASES(LS_ROW_OPS) LS_CASES(LS_SUM_OPS) LS_CASES(LS_WRITE_OPS) break;
    case LS_OP_RESHAPE: kernels->reshape(out, x, count); break;
    case LS_OP_TRANSPOSE:
        (op->index == 1 ? kernels->transpose : kernels->swap_positions)(out, x.view, count);
        break;
    case LS_OP_PRODUCT: multiply(ctx, op); break;
    case LS_OP_TRIANGLE: kernels->triangle(out.view, x, count, false); break;
    case LS_OP_TRIANGLE_BACK:
        ls_clear_panels(out.view, count * out.width, (ls_range){0, out.columns});
        kernels->triangle(x.view, out, count, true);
        break;
    case LS_OP_CONVOLVE: convolve(ctx, instruction); break;
    case LS_OP_CONVOLVE_BACK: convolve_back(ctx, op); break;
    case LS_OP_SUM_POOL:
    case LS_OP_SUM_POOL_BACK:
    case LS_OP_MAX_POOL:
    case LS_OP_MAX_POOL_BACK: pool(ctx, op); break;
    }
}
