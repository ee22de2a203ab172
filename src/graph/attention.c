/* Attention, composed of products within a row. */
#include <math.h>

#include "graph/ops.h"

/* [positions, heads × width] as [heads, positions, width]. */
static ls_tensor *split_heads(ls_graph *graph, ls_tensor *x, size_t heads)
{
    if (!x) return NULL;
    const size_t length = ls_width(x), share = x->columns / heads;
    if (heads == 1) return ls_graph_reshape_to(graph, x, 0, length, share);
    if (length == 1) return ls_graph_reshape_to(graph, x, heads, 1, share);
    return ls_graph_transpose(graph, ls_graph_reshape_to(graph, x, length, heads, share), 0, 1);
}

static bool accept(ls_graph *graph, const ls_tensor *queries, const ls_tensor *keys,
                   const ls_tensor *values, const ls_tensor *mask, size_t heads)
{
    const char *name = "attention";
    if (!ls_graph_accepts_rows(graph, name, queries) || !ls_graph_accepts_rows(graph, name, keys) ||
        !ls_graph_accepts_rows(graph, name, values))
        return false;
    if (queries->height > 0 || ls_tensor_rank(keys) != 2 || keys->columns != queries->columns)
        (void)ls_graph_mismatch(graph, name, queries, keys);
    else if (!ls_same_positions(keys, values))
        (void)ls_graph_mismatch(graph, name, keys, values);
    else if (mask && (mask->columns != keys->width || mask->height > 0 ||
                      (mask->width > 1 && mask->width != queries->width)))
        (void)ls_graph_mismatch(graph, name, keys, mask);
    else if (heads == 0 || keys->columns % heads != 0 || values->columns % heads != 0)
        (void)ls_graph_refuse(graph, "%s: %zu heads cannot share the columns of %s and %s equally",
                              name, heads, ls_shape_of(keys).text, ls_shape_of(values).text);
    return ls_graph_check(graph, NULL) == LS_OK;
}

ls_tensor *ls_graph_attend(ls_graph *graph, ls_tensor *queries, ls_tensor *keys, ls_tensor *values,
                           ls_tensor *mask, size_t heads, bool causal)
{
    if (!accept(graph, queries, keys, values, mask, heads)) return NULL;
    const size_t width = keys->columns / heads;
    ls_tensor *scale = ls_graph_constant(graph, 1 / sqrtf((float)width));
    ls_tensor *asking = split_heads(graph, ls_graph_multiply(graph, queries, scale), heads);
    ls_tensor *answering = ls_graph_transpose_last(graph, split_heads(graph, keys, heads));
    ls_tensor *shares =
        ls_graph_masked_softmax(graph, ls_graph_product(graph, asking, answering), mask, causal);
    ls_tensor *mixed = ls_graph_product(graph, shares, split_heads(graph, values, heads));
    if (heads > 1 && queries->width > 1) mixed = ls_graph_transpose(graph, mixed, 0, 1);
    return ls_graph_reshape_to(graph, mixed, 0, queries->width, values->columns);
}

static ls_tensor *project(ls_graph *graph, const char *name, ls_tensor *x, size_t units)
{
    ls_graph_enter(graph, "%s", name);
    x = ls_graph_dense(graph, x, units);
    ls_graph_leave(graph);
    return x;
}

ls_tensor *ls_graph_attention(ls_graph *graph, ls_tensor *x, ls_tensor *context, ls_tensor *mask,
                              size_t heads, bool causal)
{
    if (!ls_graph_accepts_rows(graph, "attention", x) ||
        !ls_graph_accepts_rows(graph, "attention", context))
        return NULL;
    if (ls_tensor_rank(context) != 2)
        return ls_graph_refuse(graph,
                               "attention: the context must be [batch, length, columns], not %s",
                               ls_shape_of(context).text);
    if (x->height > 0) return ls_graph_mismatch(graph, "attention", x, context);
    ls_tensor *queries = project(graph, "query", x, x->columns);
    ls_tensor *keys = project(graph, "key", context, x->columns);
    ls_tensor *values = project(graph, "value", context, x->columns);
    ls_tensor *mixed = ls_graph_attend(graph, queries, keys, values, mask, heads, causal);
    return project(graph, "output", mixed, x->columns);
}
