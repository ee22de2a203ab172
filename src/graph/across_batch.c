/* Ops that see every row of the global batch. A sum over rows against the identity brings the rows
 * together, so they need no collective of their own, and cost little where zeros are skipped. */
#include "graph/ops.h"

ls_tensor *ls_graph_batch_identity(ls_graph *graph, size_t batch_size)
{
    if (ls_graph_check(graph, NULL) != LS_OK) return NULL;
    if (graph->identity && graph->identity->columns == batch_size) return graph->identity;
    ls_tensor *row = LS_ADD_OP(graph, .op = LS_OP_ROW_NUMBER, .index = batch_size);
    ls_tensor *column = LS_ADD_OP(graph, .op = LS_OP_COLUMN_NUMBER, .columns = batch_size);
    return graph->identity = ls_graph_equal(graph, row, column);
}

ls_tensor *ls_graph_batch_products(ls_graph *graph, ls_tensor *a, ls_tensor *b, size_t batch_size)
{
    const char *name = "batch products";
    if (!ls_graph_accepts_rows(graph, name, a) || !ls_graph_accepts_rows(graph, name, b))
        return NULL;
    if (ls_has_positions(b) || a->columns != b->columns)
        return ls_graph_mismatch(graph, name, a, b);
    ls_tensor *identity = ls_graph_batch_identity(graph, batch_size);
    return ls_graph_matmul(graph, a,
                           LS_ADD_OP(graph, .op = LS_OP_OUTER_SUM, LS_OPERANDS(b, identity)));
}

/* With no product, which bf16 would round. */
ls_tensor *ls_graph_batch_values(ls_graph *graph, ls_tensor *column, size_t batch_size)
{
    if (!ls_graph_accepts_rows(graph, "batch values", column)) return NULL;
    if (ls_has_positions(column) || column->columns != 1)
        return ls_graph_refuse(graph, "batch values: it takes one column, not %s",
                               ls_shape_of(column).text);
    ls_tensor *identity = ls_graph_batch_identity(graph, batch_size);
    return ls_graph_sum_rows(graph, ls_graph_keep(graph, column, identity));
}
