/* The ops that move values among a row's positions. They see their operands as images. */
#include <math.h>

#include "backend/pjrt/lower/lowering.h"

static hlo_type images_type(const ls_lowering *in, const ls_tensor *tensor)
{
    return (hlo_type){
        HLO_F32, 4, {in->lowered->rows, ls_height(tensor), ls_width(tensor), tensor->columns}};
}

static hlo_value images(ls_lowering *in, const ls_tensor *tensor)
{
    return ls_hlo_reshape(ls_lower_whole(in, tensor), images_type(in, tensor));
}

static hlo_value stack(ls_lowering *in, const ls_tensor *tensor)
{
    return ls_hlo_reshape(
        ls_lower_whole(in, tensor),
        HLO_STACK(HLO_F32, in->lowered->rows * ls_height(tensor), tensor->width, tensor->columns));
}

/* What makes the input just as large as its windows reach. */
static hlo_padding padding_of(ls_window window, const ls_tensor *input, const ls_tensor *output)
{
    const size_t down = (ls_height(output) - 1) * window.stride + window.height,
                 across = (ls_width(output) - 1) * window.stride + window.width;
    return (hlo_padding){.before = {window.top, window.left},
                         .after = {(int64_t)down - (int64_t)(ls_height(input) + window.top),
                                   (int64_t)across - (int64_t)(ls_width(input) + window.left)}};
}

/* What gives a gradient one window, at a stride of 1, for each position of the input. */
static hlo_padding padding_back(ls_window window, const ls_tensor *input, const ls_tensor *output)
{
    hlo_padding padding = padding_of(window, input, output);
    const int64_t reach[] = {window.height - 1, window.width - 1};
    for (size_t axis = 0; axis < 2; axis++) {
        padding.before[axis] = reach[axis] - padding.before[axis];
        padding.after[axis] = reach[axis] - padding.after[axis];
    }
    padding.between = window.stride - 1;
    return padding;
}

hlo_value ls_lower_convolution(ls_lowering *in, const ls_tensor *op)
{
    const ls_window window = op->window;
    const ls_tensor *a = op->operands[0], *b = op->operands[1];
    const bool back = op->op == LS_OP_CONVOLVE_BACK, sums = op->op == LS_OP_CONVOLVE_SUM;
    const ls_tensor *input = back ? op : a, *output = back ? a : sums ? b : op;
    const hlo_type kernel = {
        HLO_F32, 4, {window.height, window.width, input->columns, output->columns}};
    const hlo_convolution how = {.axes = back   ? "[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]"
                                         : sums ? "[f, 0, 1, b]x[i, 0, 1, o]->[0, 1, b, f]"
                                                : "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]",
                                 .padding =
                                     (back ? padding_back : padding_of)(window, input, output),
                                 .stride = back || sums ? 1 : window.stride,
                                 .kernel_dilation = sums ? window.stride : 1,
                                 .reverses = back,
                                 .result = sums ? kernel : images_type(in, op)};
    const hlo_kind kind = in->lowered->program->bf16 ? HLO_BF16 : HLO_F32;
    const hlo_value first = ls_hlo_convert(images(in, a), kind);
    const hlo_value second = sums ? images(in, b) : ls_hlo_reshape(ls_lower_whole(in, b), kernel);
    return ls_hlo_reshape(ls_hlo_convolve(first, ls_hlo_convert(second, kind), &how),
                          ls_lower_type(in, op));
}

static hlo_value pool(ls_lowering *in, const ls_tensor *op)
{
    const ls_tensor *x = op->operands[0];
    const bool largest = op->op == LS_OP_MAX_POOL;
    hlo_value values = images(in, x);
    if (!largest && ls_sums_whole_axes(op->window, x, op)) {
        if (op->window.height > 1) values = ls_hlo_sum(values, 1);
        return op->window.width > 1 ? ls_hlo_sum(values, 2) : values;
    }
    values = ls_hlo_pad(values, padding_of(op->window, x, op), largest ? -(double)INFINITY : 0);
    return ls_hlo_pool(values, (hlo_window){op->window.height, op->window.width, op->window.stride},
                       largest);
}

static hlo_value sum_pool_back(ls_lowering *in, const ls_tensor *op)
{
    const ls_tensor *dy = op->operands[0];
    if (ls_sums_whole_axes(op->window, op, dy))
        return ls_hlo_stretch(images(in, dy), images_type(in, op));
    return ls_hlo_pool(ls_hlo_pad(images(in, dy), padding_back(op->window, op, dy), 0),
                       (hlo_window){op->window.height, op->window.width, 1}, false);
}

static hlo_value max_pool_back(ls_lowering *in, const ls_tensor *op)
{
    const hlo_padding padding = padding_of(op->window, op, op->operands[0]);
    const hlo_value x = ls_hlo_pad(images(in, op->operands[2]), padding, -(double)INFINITY);
    const hlo_value dx = ls_hlo_max_pool_back(
        x, (hlo_window){op->window.height, op->window.width, op->window.stride},
        images(in, op->operands[0]));
    return ls_hlo_pad(dx,
                      (hlo_padding){.before = {-padding.before[0], -padding.before[1]},
                                    .after = {-padding.after[0], -padding.after[1]}},
                      0);
}

static hlo_value triangle(ls_lowering *in, const ls_tensor *op)
{
    const bool back = op->op == LS_OP_TRIANGLE_BACK;
    const size_t side = (back ? op : op->operands[0])->width, rows = in->lowered->rows;
    hlo_value x = ls_lower_whole(in, op->operands[0]);
    if (!back) x = ls_hlo_reshape(x, HLO_MATRIX(HLO_F32, rows, side * side));
    hlo_value *parts = LS_NEW(&in->arena, hlo_value, 2 * side);
    if (!parts) return ls_hlo_declare(in->hlo, ls_lower_type(in, op));
    size_t count = 0;
    for (size_t line = 0; line < side; line++) {
        if (line > 0)
            parts[count++] = ls_hlo_slice(x, 1, back ? line * (line - 1) / 2 : line * side, line);
        if (back) parts[count++] = ls_hlo_fill(in->hlo, HLO_MATRIX(HLO_F32, rows, side - line), 0);
    }
    return ls_hlo_concat(parts, count, 1);
}

static hlo_value compute(ls_lowering *in, const ls_tensor *op)
{
    switch (op->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        LS_CASES(LS_SOURCE_OPS)
        LS_CASES(LS_ROW_OPS) LS_CASES(LS_SUM_OPS) LS_CASES(LS_WRITE_OPS) break;
    case LS_OP_RESHAPE: return ls_lower_whole(in, op->operands[0]);
    case LS_OP_TRANSPOSE: return ls_hlo_swap(images(in, op->operands[0]), 1 + (unsigned)op->index);
    case LS_OP_PRODUCT: {
        const hlo_value a = stack(in, op->operands[0]);
        return ls_hlo_stacked_product(a, stack(in, op->operands[1]));
    }
    case LS_OP_TRIANGLE:
    case LS_OP_TRIANGLE_BACK: return triangle(in, op);
    case LS_OP_CONVOLVE:
    case LS_OP_CONVOLVE_BACK: return ls_lower_convolution(in, op);
    case LS_OP_SUM_POOL:
    case LS_OP_MAX_POOL: return pool(in, op);
    case LS_OP_SUM_POOL_BACK: return sum_pool_back(in, op);
    case LS_OP_MAX_POOL_BACK: return max_pool_back(in, op);
    }
    return (hlo_value){0};
}

hlo_value ls_lower_position_op(ls_lowering *in, const ls_tensor *op)
{
    return ls_hlo_reshape(compute(in, op), ls_lower_type(in, op));
}
