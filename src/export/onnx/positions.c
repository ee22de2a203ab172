#include "export/onnx/positions.h"

#include <float.h>

/* A tensor's shape, with `rows` for its first axis. */
static const char *shape_after(ls_onnx *onnx, const char *rows, const ls_tensor *tensor)
{
    int64_t sizes[LS_MOST_AXES];
    for (size_t axis = 0; axis < LS_MOST_AXES; axis++)
        sizes[axis] = (int64_t)ls_tensor_size(tensor, axis);
    const char *both[] = {rows, ls_onnx_vector(onnx, LS_ONNX_INT64, sizes, ls_tensor_rank(tensor))};
    return ls_onnx_concat(onnx, both, 2, 0);
}

const char *ls_onnx_reshape(ls_onnx *onnx, const ls_tensor *op, const char *x)
{
    return LS_ONNX(onnx, "Reshape", x, shape_after(onnx, LS_ONNX_INTEGERS(onnx, 0), op));
}

const char *ls_onnx_expand(ls_onnx *onnx, const char *x, const ls_tensor *like, const char *rows_of)
{
    const char *rows = LS_ONNX(onnx, "Shape", rows_of);
    ls_onnx_set_int(onnx, "end", 1);
    return LS_ONNX(onnx, "Expand", x, shape_after(onnx, rows, like));
}

static const char *permute(ls_onnx *onnx, const char *x, const int64_t *order, size_t rank)
{
    x = LS_ONNX(onnx, "Transpose", x);
    ls_onnx_set_ints(onnx, "perm", order, rank);
    return x;
}

const char *ls_onnx_transpose(ls_onnx *onnx, const ls_tensor *op, const char *x)
{
    if (op->index == 1 && op->height > 0) return permute(onnx, x, (int64_t[]){0, 1, 3, 2}, 4);
    return permute(onnx, x, (int64_t[]){0, 2, 1, 3}, 1 + ls_tensor_rank(op));
}

const char *ls_onnx_triangle(ls_onnx *onnx, const ls_tensor *op, const char *x)
{
    void *values = NULL;
    const char *places = ls_onnx_constant(onnx, LS_ONNX_INT64, &op->columns, 1, &values);
    int64_t *next = values;
    const size_t side = op->operands[0]->width;
    for (size_t line = 1; next && line < side; line++)
        for (size_t column = 0; column < line; column++)
            *next++ = (int64_t)(line * side + column);
    x = LS_ONNX(onnx, "Gather", LS_ONNX(onnx, "Flatten", x), places);
    ls_onnx_set_int(onnx, "axis", 1);
    return x;
}

/* Gives `x` the rank of `like`, with a size of 1 for each axis that it lacks. */
static const char *with_rank_of(ls_onnx *onnx, const char *values, const ls_tensor *x,
                                const ls_tensor *like)
{
    const ls_tensor lifted = {.height = like->height > 0 ? ls_height(x) : 0,
                              .width = like->width > 0 ? ls_width(x) : 0,
                              .columns = x->columns};
    return ls_onnx_reshape(onnx, &lifted, values);
}

const char *ls_onnx_repeat(ls_onnx *onnx, const ls_tensor *op, const char *x)
{
    x = with_rank_of(onnx, x, op->operands[0], op);
    return LS_ONNX(onnx, "Expand", x, shape_after(onnx, LS_ONNX_INTEGERS(onnx, 1), op));
}

static int64_t padding_after(size_t input, size_t outputs, size_t size, size_t stride,
                             size_t before)
{
    return (int64_t)(ls_max((outputs - 1) * stride + size, input + before) - input - before);
}

/* ONNX has the channels first. */
const char *ls_onnx_windows(ls_onnx *onnx, const ls_tensor *op, const char *x, const char *kernel)
{
    const ls_tensor *input = op->operands[0];
    const ls_window window = op->window;
    x = with_rank_of(onnx, x, input, &(ls_tensor){.height = 1, .width = 1});
    x = permute(onnx, x, (int64_t[]){0, 3, 1, 2}, 4);
    if (op->op == LS_OP_CONVOLVE) {
        kernel = LS_ONNX(onnx, "Reshape", kernel,
                         LS_ONNX_INTEGERS(onnx, window.height, window.width,
                                          (int64_t)input->columns, (int64_t)op->columns));
        x = LS_ONNX(onnx, "Conv", x, permute(onnx, kernel, (int64_t[]){3, 2, 0, 1}, 4));
    } else {
        x = LS_ONNX(onnx, op->op == LS_OP_MAX_POOL ? "MaxPool" : "AveragePool", x);
    }
    LS_ONNX_SET_INTS(onnx, "kernel_shape", window.height, window.width);
    LS_ONNX_SET_INTS(onnx, "strides", window.stride, window.stride);
    const int64_t bottom = padding_after(ls_height(input), ls_height(op), window.height,
                                         window.stride, window.top),
                  right = padding_after(ls_width(input), ls_width(op), window.width, window.stride,
                                        window.left);
    LS_ONNX_SET_INTS(onnx, "pads", window.top, window.left, bottom, right);
    if (op->op == LS_OP_SUM_POOL) {
        ls_onnx_set_int(onnx, "count_include_pad", 1);
        x = LS_ONNX(onnx, "Mul", x,
                    ls_onnx_scalar(onnx, LS_ONNX_FLOAT, (double)ls_window_area(window)));
    }
    return ls_onnx_reshape(onnx, op, permute(onnx, x, (int64_t[]){0, 2, 3, 1}, 4));
}

static const char *integer(ls_onnx *onnx, double value)
{
    return ls_onnx_scalar(onnx, LS_ONNX_INT64, value);
}

static const char *count_up_to(ls_onnx *onnx, const char *end)
{
    const char *first = integer(onnx, 0);
    return LS_ONNX(onnx, "Range", first, end, integer(onnx, 1));
}

const char *ls_onnx_softmax(ls_onnx *onnx, const ls_tensor *op, const char *x, const char *mask)
{
    if (!mask && op->index == 0) return LS_ONNX(onnx, "Softmax", x);
    const char *zero = ls_onnx_scalar(onnx, LS_ONNX_FLOAT, 0), *hidden = NULL;
    if (mask) hidden = LS_ONNX(onnx, "Equal", with_rank_of(onnx, mask, op->operands[1], op), zero);
    if (op->index == 1) {
        const char *columns = count_up_to(onnx, integer(onnx, (double)op->columns));
        const char *positions = count_up_to(onnx, integer(onnx, (double)op->width));
        positions = LS_ONNX(onnx, "Unsqueeze", positions, LS_ONNX_INTEGERS(onnx, 1));
        const char *later = LS_ONNX(onnx, "Greater", columns, positions);
        hidden = mask ? LS_ONNX(onnx, "Or", hidden, later) : later;
    }
    x = LS_ONNX(onnx, "Where", hidden, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, -(double)FLT_MAX), x);
    return LS_ONNX(onnx, "Where", hidden, zero, LS_ONNX(onnx, "Softmax", x));
}

const char *ls_onnx_sequence_ids(ls_onnx *onnx, const char *ids, size_t length)
{
    const char *none = integer(onnx, -1), *zero = integer(onnx, 0);
    ids = LS_ONNX(onnx, "Pad", ids, LS_ONNX_INTEGERS(onnx, 0, 0, 0, (int64_t)length), none);
    const char *shape = LS_ONNX(onnx, "Shape", ids);
    const char *places = count_up_to(onnx, LS_ONNX(onnx, "Gather", shape, integer(onnx, 1)));
    const char *last =
        LS_ONNX(onnx, "ReduceMax",
                LS_ONNX(onnx, "Where", LS_ONNX(onnx, "Greater", ids, none), places, zero));
    LS_ONNX_SET_INTS(onnx, "axes", 1);
    const char *first =
        LS_ONNX(onnx, "Max", LS_ONNX(onnx, "Sub", last, integer(onnx, (double)length - 1)), zero);
    const char *taken =
        LS_ONNX(onnx, "Add", first, count_up_to(onnx, integer(onnx, (double)length)));
    ids = LS_ONNX(onnx, "GatherElements", ids, taken);
    ls_onnx_set_int(onnx, "axis", 1);
    return ids;
}
