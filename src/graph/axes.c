/* The builders that rearrange the axes of a row. */
#include "graph/ops.h"

ls_tensor *ls_graph_reshape_to(ls_graph *graph, ls_tensor *x, size_t height, size_t width,
                               size_t columns)
{
    if (!ls_graph_accepts_numbers(graph, "reshape", x)) return NULL;
    if (x->rows == 1) x = ls_graph_broadcast(graph, x, LS_BATCH, x->columns);
    if (x && x->op == LS_OP_RESHAPE && (x->height != height || x->width != width) &&
        ls_positions(x) * x->columns == ls_max(height, 1) * ls_max(width, 1) * columns)
        x = x->operands[0]; /* one move in place of two */
    return LS_ADD_OP(graph, .op = LS_OP_RESHAPE, LS_OPERANDS(x), .height = height, .width = width,
                     .columns = columns);
}

ls_tensor *ls_graph_reshape(ls_graph *graph, ls_tensor *x, const size_t *shape, size_t rank)
{
    if (!shape || rank == 0 || rank > LS_MOST_AXES)
        return ls_graph_refuse(graph, "reshape: a row has 1 to %d axes, not %zu", LS_MOST_AXES,
                               shape ? rank : 0);
    for (size_t axis = 0; axis < rank; axis++)
        if (shape[axis] == 0) return ls_graph_refuse(graph, "reshape: axis %zu is empty", axis);
    return ls_graph_reshape_to(graph, x, rank > 2 ? shape[0] : 0, rank > 1 ? shape[rank - 2] : 0,
                               shape[rank - 1]);
}

ls_tensor *ls_graph_flatten(ls_graph *graph, ls_tensor *x)
{
    if (!ls_graph_accepts_numbers(graph, "flatten", x)) return NULL;
    return ls_has_positions(x) ? ls_graph_reshape_to(graph, x, 0, 0, ls_positions(x) * x->columns)
                               : x;
}

static bool has_axis(ls_graph *graph, const char *op, const ls_tensor *x, size_t axis)
{
    if (!ls_graph_accepts_rows(graph, op, x)) return false;
    if (axis < ls_tensor_rank(x)) return true;
    (void)ls_graph_refuse(graph, "%s: a row of %s has no axis %zu", op, ls_shape_of(x).text, axis);
    return false;
}

static ls_tensor *swap(ls_graph *graph, ls_tensor *x, bool last)
{
    if (x && x->op == LS_OP_TRANSPOSE && x->index == last) return x->operands[0];
    return LS_ADD_OP(graph, .op = LS_OP_TRANSPOSE, LS_OPERANDS(x), .index = last);
}

ls_tensor *ls_graph_transpose_last(ls_graph *graph, ls_tensor *x)
{
    return swap(graph, x, true);
}

ls_tensor *ls_graph_transpose(ls_graph *graph, ls_tensor *x, size_t axis, size_t other_axis)
{
    const size_t low = ls_min(axis, other_axis), high = ls_max(axis, other_axis);
    if (!has_axis(graph, "transpose", x, high)) return NULL;
    if (low == high) return x;
    if (high == low + 1) return swap(graph, x, high + 1 == ls_tensor_rank(x));
    return swap(graph, swap(graph, swap(graph, x, false), true), false);
}

/* The axis and those after it as columns, among which its slices are runs. */
static ls_tensor *as_columns(ls_graph *graph, ls_tensor *x, size_t axis)
{
    if (axis + 1 == ls_tensor_rank(x)) return x;
    return axis == 0 ? ls_graph_flatten(graph, x)
                     : ls_graph_reshape_to(graph, x, 0, x->height, x->width * x->columns);
}

/* Gives such columns the shape of `like`, but for the size of that axis. */
static ls_tensor *from_columns(ls_graph *graph, ls_tensor *columns, const ls_tensor *like,
                               size_t axis, size_t size)
{
    size_t shape[LS_MOST_AXES];
    for (size_t i = 0; i < LS_MOST_AXES; i++)
        shape[i] = i == axis ? size : ls_tensor_size(like, i);
    return ls_graph_reshape(graph, columns, shape, ls_tensor_rank(like));
}

ls_tensor *ls_graph_slice_along(ls_graph *graph, ls_tensor *x, size_t axis, size_t first,
                                size_t count)
{
    if (!has_axis(graph, "slice", x, axis)) return NULL;
    const size_t size = ls_tensor_size(x, axis);
    if (count == 0 || first > size || count > size - first)
        return ls_graph_refuse(graph, "slice: axis %zu of %s has no %zu places from place %zu",
                               axis, ls_shape_of(x).text, count, first);
    ls_tensor *columns = as_columns(graph, x, axis);
    const size_t each = ls_tensor_columns(columns) / size;
    return from_columns(graph, ls_graph_slice(graph, columns, first * each, count * each), x, axis,
                        count);
}

ls_tensor *ls_graph_concat_along(ls_graph *graph, ls_tensor *const *parts, size_t count,
                                 size_t axis)
{
    if (!graph || !parts || count == 0) return ls_graph_concat(graph, NULL, 0);
    ls_tensor **columns = LS_NEW(&graph->arena, ls_tensor *, count);
    size_t size = 0;
    for (size_t i = 0; columns && i < count; i++) {
        if (!has_axis(graph, "concat", parts[i], axis)) return NULL;
        for (size_t other = 0; other < LS_MOST_AXES; other++)
            if (other != axis && ls_tensor_size(parts[i], other) != ls_tensor_size(*parts, other))
                return ls_graph_mismatch(graph, "concat", *parts, parts[i]);
        size += ls_tensor_size(parts[i], axis);
        columns[i] = as_columns(graph, parts[i], axis);
    }
    return from_columns(graph, ls_graph_concat(graph, columns, count), *parts, axis, size);
}

ls_tensor *ls_graph_product(ls_graph *graph, ls_tensor *a, ls_tensor *b)
{
    return LS_ADD_OP(graph, .op = LS_OP_PRODUCT, LS_OPERANDS(a, b));
}

ls_tensor *ls_graph_lower_triangle(ls_graph *graph, ls_tensor *x)
{
    return LS_ADD_OP(graph, .op = LS_OP_TRIANGLE, LS_OPERANDS(x));
}
