/* The builders of single ops. */
#include "graph/ops.h"

ls_tensor *ls_graph_input(ls_graph *graph, size_t columns)
{
    return LS_ADD_OP(graph, .op = LS_OP_INPUT, .columns = columns);
}

ls_tensor *ls_graph_ids(ls_graph *graph, size_t longest_list)
{
    return LS_ADD_OP(graph, .op = LS_OP_IDS, .columns = longest_list);
}

ls_tensor *ls_graph_constant(ls_graph *graph, float value)
{
    return LS_ADD_OP(graph, .op = LS_OP_CONSTANT, .value = value);
}

ls_tensor *ls_graph_unary(ls_graph *graph, ls_op op, ls_tensor *x)
{
    if (!ls_graph_accepts_numbers(graph, ls_op_name(op), x)) return NULL;
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(x), LS_SHAPE_OF(x));
}

static bool sizes_fit(size_t a, size_t b)
{
    return a == b || a == 1 || b == 1;
}

/* Repeats each axis of positions that is shorter than that of `like`. */
static ls_tensor *repeat(ls_graph *graph, ls_tensor *x, const ls_tensor *like)
{
    const ls_tensor to = {.height = ls_max(x->height, like->height),
                          .width = ls_max(x->width, like->width)};
    if (ls_same_positions(x, &to)) return x;
    return LS_ADD_OP(graph, .op = LS_OP_SUM_POOL_BACK, LS_OPERANDS(x), .height = to.height,
                     .width = to.width,
                     .window = {.height = (uint32_t)(ls_height(&to) / ls_height(x)),
                                .width = (uint32_t)(ls_width(&to) / ls_width(x)),
                                .stride = 1});
}

ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b)
{
    const char *name = ls_op_name(op);
    if (!ls_graph_accepts_numbers(graph, name, a) || !ls_graph_accepts_numbers(graph, name, b))
        return NULL;
    if (a->rows != LS_BATCH || b->rows != LS_BATCH)
        return LS_ADD_OP(graph, .op = op, LS_OPERANDS(a, b));
    if (!sizes_fit(ls_height(a), ls_height(b)) || !sizes_fit(ls_width(a), ls_width(b)) ||
        !sizes_fit(a->columns, b->columns))
        return ls_graph_mismatch(graph, name, a, b);
    ls_tensor *first = repeat(graph, a, b);
    ls_tensor *second = repeat(graph, b, a);
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(first, second));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNARY_BUILDER(op, name, builder, ...)         \
    ls_tensor *builder(ls_graph *graph, ls_tensor *x) \
    {                                                 \
        return ls_graph_unary(graph, op, x);          \
    }
#define BINARY_BUILDER(op, name, builder, ...)                      \
    ls_tensor *builder(ls_graph *graph, ls_tensor *a, ls_tensor *b) \
    {                                                               \
        return ls_graph_binary(graph, op, a, b);                    \
    }
LS_UNARY_OPS(UNARY_BUILDER)
LS_BINARY_OPS(BINARY_BUILDER)
// NOLINTEND(bugprone-macro-parentheses)

ls_tensor *ls_graph_stop_gradient(ls_graph *graph, ls_tensor *x)
{
    ls_tensor *copy = ls_graph_unary(graph, LS_OP_BROADCAST, x);
    if (copy) copy->stops_gradient = true;
    return copy;
}

ls_tensor *ls_graph_select(ls_graph *graph, ls_tensor *condition, ls_tensor *a, ls_tensor *b)
{
    if (!ls_graph_accepts_numbers(graph, "select", condition) ||
        !ls_graph_accepts_numbers(graph, "select", a) ||
        !ls_graph_accepts_numbers(graph, "select", b))
        return NULL;
    ls_tensor *kept = ls_graph_keep(graph, a, condition);
    if (b->op == LS_OP_CONSTANT && b->value == 0) return kept;
    return ls_graph_add(graph, kept, ls_graph_clear(graph, b, condition));
}

ls_tensor *ls_graph_broadcast_like(ls_graph *graph, ls_tensor *x, const ls_tensor *like)
{
    if (!ls_graph_accepts_numbers(graph, "broadcast", x)) return NULL;
    if (x->rows == LS_BATCH) {
        if (!sizes_fit(ls_height(x), ls_height(like)) || !sizes_fit(ls_width(x), ls_width(like)))
            return ls_graph_mismatch(graph, "broadcast", x, like);
        x = repeat(graph, x, like);
    }
    if (x && x->rows == like->rows && ls_same_positions(x, like) && x->columns == like->columns)
        return x;
    return LS_ADD_OP(graph, .op = LS_OP_BROADCAST, LS_OPERANDS(x), LS_SHAPE_OF(like));
}

ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns)
{
    return ls_graph_broadcast_like(graph, x, &(ls_tensor){.rows = rows, .columns = columns});
}

ls_tensor *ls_graph_matmul(ls_graph *graph, ls_tensor *x, ls_tensor *matrix)
{
    return LS_ADD_OP(graph, .op = LS_OP_MATMUL, LS_OPERANDS(x, matrix));
}

ls_tensor *ls_graph_concat(ls_graph *graph, ls_tensor *const *parts, size_t count)
{
    if (!parts || count == 0) return ls_graph_refuse(graph, "concat: there is nothing to join");
    return LS_ADD_OP(graph, .op = LS_OP_CONCAT, .operands = parts, .operand_count = count);
}

ls_tensor *ls_graph_slice(ls_graph *graph, ls_tensor *x, size_t first, size_t columns)
{
    return LS_ADD_OP(graph, .op = LS_OP_SLICE, LS_OPERANDS(x), .index = first, .columns = columns);
}

ls_tensor *ls_graph_dropout(ls_graph *graph, ls_tensor *x, float rate)
{
    return LS_ADD_OP(graph, .op = LS_OP_DROPOUT, LS_OPERANDS(x), .value = rate,
                     .index = graph ? graph->dropout_count : 0);
}

ls_tensor *ls_graph_lookup(ls_graph *graph, ls_tensor *table, ls_tensor *ids)
{
    return LS_ADD_OP(graph, .op = LS_OP_LOOKUP, LS_OPERANDS(table, ids));
}

ls_tensor *ls_graph_sequence(ls_graph *graph, ls_tensor *table, ls_tensor *ids, size_t length)
{
    return LS_ADD_OP(graph, .op = LS_OP_SEQUENCE, LS_OPERANDS(table, ids), .width = length);
}

ls_tensor *ls_graph_id_values(ls_graph *graph, ls_tensor *ids, size_t size, size_t length)
{
    return LS_ADD_OP(graph, .op = LS_OP_ID_VALUES, LS_OPERANDS(ids), .index = size,
                     .columns = length);
}

ls_tensor *ls_graph_sequence_mask(ls_graph *graph, ls_tensor *table, ls_tensor *ids, size_t length)
{
    if (!table || !ls_is_table(table))
        return ls_graph_refuse(graph, "sequence mask: the first operand must be a table");
    ls_tensor *values = ls_graph_id_values(graph, ids, table->rows, length);
    return ls_graph_greater(graph, values, ls_graph_constant(graph, -1));
}

ls_tensor *ls_graph_indicator(ls_graph *graph, ls_tensor *ids, ls_tensor *weights, size_t size)
{
    return LS_ADD_OP(graph, .op = LS_OP_INDICATOR, .operands = (ls_tensor *[]){ids, weights},
                     .operand_count = weights ? 2 : 1, .columns = size);
}

ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits)
{
    return LS_ADD_OP(graph, .op = LS_OP_SOFTMAX, LS_OPERANDS(logits));
}

ls_tensor *ls_graph_masked_softmax(ls_graph *graph, ls_tensor *logits, ls_tensor *mask, bool causal)
{
    if (!ls_graph_accepts_rows(graph, "masked softmax", logits)) return NULL;
    if (mask && (mask->rows != LS_BATCH || ls_has_positions(mask) || mask->columns == 1))
        mask = ls_graph_broadcast_like(graph, mask, logits);
    return LS_ADD_OP(graph, .op = LS_OP_SOFTMAX, .operands = (ls_tensor *[]){logits, mask},
                     .operand_count = mask ? 2 : 1, .index = causal);
}

ls_tensor *ls_graph_log_sum_exp(ls_graph *graph, ls_tensor *x)
{
    return LS_ADD_OP(graph, .op = LS_OP_LOG_SUM_EXP, LS_OPERANDS(x));
}

ls_tensor *ls_graph_softmax_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *classes)
{
    return LS_ADD_OP(graph, .op = LS_OP_SOFTMAX_LOSS, LS_OPERANDS(logits, classes));
}

ls_tensor *ls_graph_sum_columns(ls_graph *graph, ls_tensor *x)
{
    return LS_ADD_OP(graph, .op = LS_OP_SUM_COLUMNS, LS_OPERANDS(x));
}

ls_tensor *ls_graph_sum_rows(ls_graph *graph, ls_tensor *x)
{
    return LS_ADD_OP(graph, .op = LS_OP_SUM_ROWS, LS_OPERANDS(x));
}

ls_tensor *ls_graph_write(ls_graph *graph, ls_op op, ls_tensor *variable, ls_tensor *source,
                          ls_tensor *squared_norm)
{
    if (!ls_graph_accepts_variable(graph, ls_op_name(op), variable)) return NULL;
    return LS_ADD_OP(graph, .op = op, .operands = (ls_tensor *[]){source, squared_norm},
                     .operand_count = squared_norm ? 2 : 1, .variable = variable->variable);
}

ls_tensor *ls_graph_assign(ls_graph *graph, ls_tensor *variable, ls_tensor *value)
{
    return ls_graph_write(graph, LS_OP_ASSIGN, variable, value, NULL);
}
