/* Convolution and pooling. */
#include <math.h>

#include "graph/ops.h"

/* The windows along one axis. */
typedef struct span {
    size_t count, before;
} span;

static span span_of(size_t input, size_t size, size_t stride, ls_padding padding)
{
    if (padding == LS_PADDING_VALID) return (span){(input - size) / stride + 1, 0};
    const size_t count = ls_ceil_div(input, stride), reach = (count - 1) * stride + size;
    return (span){count, (ls_max(reach, input) - input) / 2};
}

/* Fills in the positions and the window of an op on `x`, or keeps a mistake. */
static bool slide(ls_graph *graph, const char *name, const ls_tensor *x, size_t rank,
                  const size_t size[2], size_t stride, ls_padding padding, ls_tensor *op)
{
    enum { LARGEST = 1 << 24 };
    if (!ls_graph_accepts_rows(graph, name, x)) return false;
    if (ls_tensor_rank(x) != rank)
        (void)ls_graph_refuse(graph, "%s: it takes [batch, %s, channels], not %s; reshape it", name,
                              rank == 2 ? "length" : "height, width", ls_shape_of(x).text);
    else if (ls_min(ls_min(size[0], size[1]), stride) == 0 ||
             ls_max(ls_max(size[0], size[1]), stride) > LARGEST ||
             size[0] * size[1] > LARGEST / x->columns || (unsigned)padding > LS_PADDING_SAME)
        (void)ls_graph_refuse(graph,
                              "%s: it needs a stride, a padding, and a window of 1 to %d values",
                              name, LARGEST);
    else if (padding == LS_PADDING_VALID && (size[0] > ls_height(x) || size[1] > x->width))
        (void)ls_graph_refuse(graph, "%s: a window of %zu by %zu does not fit in %s", name, size[0],
                              size[1], ls_shape_of(x).text);
    if (stride == 0 || ls_graph_check(graph, NULL) != LS_OK) return false;
    const span down = span_of(ls_height(x), size[0], stride, padding),
               across = span_of(x->width, size[1], stride, padding);
    *op = (ls_tensor){.height = rank == 3 ? down.count : 0,
                      .width = across.count,
                      .window = {.height = (uint32_t)size[0],
                                 .width = (uint32_t)size[1],
                                 .stride = (uint32_t)stride,
                                 .top = (uint32_t)down.before,
                                 .left = (uint32_t)across.before}};
    return true;
}

static ls_tensor *over_windows(ls_graph *graph, ls_op op, const ls_tensor *windows, ls_tensor *x,
                               ls_tensor *kernel)
{
    return LS_ADD_OP(graph, .op = op, .operands = (ls_tensor *[]){x, kernel},
                     .operand_count = op == LS_OP_CONVOLVE ? 2 : 1, LS_SHAPE_OF(windows),
                     .window = windows->window);
}

static ls_tensor *convolution(ls_graph *graph, ls_tensor *x, size_t rank, size_t filters,
                              const size_t size[2], size_t stride, ls_padding padding)
{
    ls_tensor windows;
    if (!slide(graph, "convolution", x, rank, size, stride, padding, &windows)) return NULL;
    const ls_layer_weights weights =
        ls_graph_layer_weights(graph, ls_window_area(windows.window), x->columns, filters);
    return ls_graph_add(graph, over_windows(graph, LS_OP_CONVOLVE, &windows, x, weights.kernel),
                        weights.bias);
}

ls_tensor *ls_graph_conv_1d(ls_graph *graph, ls_tensor *x, size_t filters, size_t size,
                            size_t stride, ls_padding padding)
{
    return convolution(graph, x, 2, filters, (size_t[]){1, size}, stride, padding);
}

ls_tensor *ls_graph_conv_2d(ls_graph *graph, ls_tensor *x, size_t filters, size_t height,
                            size_t width, size_t stride, ls_padding padding)
{
    return convolution(graph, x, 3, filters, (size_t[]){height, width}, stride, padding);
}

/* `counts` is NULL where every window is full, or else has a column that is 1 for what counts. */
static ls_tensor *pool(ls_graph *graph, ls_tensor *x, ls_pooling pooling, const ls_tensor *windows,
                       ls_tensor *counts)
{
    if ((unsigned)pooling > LS_POOL_SUM) return ls_graph_refuse(graph, "pool: unknown pooling");
    /* The same values, with fewer for the ReLU and its gradient. */
    if (pooling == LS_POOL_MAX && x && x->op == LS_OP_RELU)
        return ls_graph_relu(graph,
                             over_windows(graph, LS_OP_MAX_POOL, windows, x->operands[0], NULL));
    if (pooling == LS_POOL_MAX) return over_windows(graph, LS_OP_MAX_POOL, windows, x, NULL);
    ls_tensor *sum = over_windows(graph, LS_OP_SUM_POOL, windows, x, NULL);
    if (pooling == LS_POOL_SUM) return sum;
    if (!counts) return ls_graph_mean_of(graph, sum, ls_window_area(windows->window));
    ls_tensor *count = over_windows(graph, LS_OP_SUM_POOL, windows, counts, NULL);
    ls_tensor *empty = ls_graph_equal(graph, count, ls_graph_constant(graph, 0));
    return ls_graph_divide(graph, sum, ls_graph_add(graph, count, empty));
}

static ls_tensor *pool_windows(ls_graph *graph, ls_tensor *x, size_t rank, ls_pooling pooling,
                               const size_t size[2], size_t stride, ls_padding padding)
{
    ls_tensor windows;
    if (!slide(graph, "pool", x, rank, size, stride, padding, &windows)) return NULL;
    ls_tensor column = *x, *ones = NULL;
    column.columns = 1;
    if (padding == LS_PADDING_SAME && pooling == LS_POOL_MEAN)
        ones = ls_graph_broadcast_like(graph, ls_graph_constant(graph, 1), &column);
    return pool(graph, x, pooling, &windows, ones);
}

ls_tensor *ls_graph_pool_1d(ls_graph *graph, ls_tensor *x, ls_pooling pooling, size_t size,
                            size_t stride, ls_padding padding)
{
    return pool_windows(graph, x, 2, pooling, (size_t[]){1, size}, stride, padding);
}

ls_tensor *ls_graph_pool_2d(ls_graph *graph, ls_tensor *x, ls_pooling pooling, size_t height,
                            size_t width, size_t stride, ls_padding padding)
{
    return pool_windows(graph, x, 3, pooling, (size_t[]){height, width}, stride, padding);
}

ls_tensor *ls_graph_pool(ls_graph *graph, ls_tensor *x, ls_pooling pooling, ls_tensor *mask)
{
    if (!ls_graph_accepts_rows(graph, "pool", x)) return NULL;
    const ls_tensor all = {
        .window = {.height = (uint32_t)ls_height(x), .width = (uint32_t)ls_width(x), .stride = 1}};
    if (!mask) return pool(graph, x, pooling, &all, NULL);
    if (!ls_graph_accepts_rows(graph, "pool", mask)) return NULL;
    if (ls_positions(mask) * mask->columns != ls_positions(x))
        return ls_graph_mismatch(graph, "pool", x, mask);
    ls_tensor *counts = ls_graph_keep(graph, ls_graph_constant(graph, 1), mask);
    counts = ls_graph_reshape_to(graph, counts, x->height, x->width, 1);
    if (pooling != LS_POOL_MAX)
        return pool(graph, ls_graph_keep(graph, x, counts), pooling, &all, counts);
    ls_tensor *seen = ls_graph_select(graph, counts, x, ls_graph_constant(graph, -INFINITY));
    ls_tensor *largest = pool(graph, seen, pooling, &all, NULL);
    return ls_graph_keep(graph, largest, pool(graph, counts, pooling, &all, NULL));
}
