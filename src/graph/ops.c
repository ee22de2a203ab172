#include "graph/ops.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

typedef struct shape_text {
    char text[48];
} shape_text;

static shape_text shape_of(const ls_tensor *tensor)
{
    shape_text shape;
    if (tensor->rows == LS_BATCH)
        (void)snprintf(shape.text, sizeof shape.text, "[batch, %zu]", tensor->columns);
    else
        (void)snprintf(shape.text, sizeof shape.text, "[%zu, %zu]", tensor->rows, tensor->columns);
    return shape;
}

typedef enum need { NUMBERS, ROWS, FIXED, IDS, TABLE, VARIABLE } need;

static bool meets(const ls_tensor *tensor, need wanted)
{
    const bool numbers = ls_holds_numbers(tensor);
    switch (wanted) {
    case NUMBERS: return numbers;
    case ROWS: return numbers && tensor->rows == LS_BATCH;
    case FIXED: return numbers && tensor->rows != LS_BATCH;
    case IDS: return tensor->op == LS_OP_IDS;
    case TABLE: return ls_is_table(tensor);
    case VARIABLE: return tensor->op == LS_OP_VARIABLE;
    }
    return false;
}

static bool accept(ls_graph *graph, const char *op, const ls_tensor *tensor, need wanted)
{
    static const char *const descriptions[] = {[NUMBERS] = "numbers, not ids or a table",
                                               [ROWS] =
                                                   "numbers with a row for each row of the batch",
                                               [FIXED] = "numbers with a fixed count of rows",
                                               [IDS] = "ids",
                                               [TABLE] = "a table",
                                               [VARIABLE] = "a variable"};
    if (!tensor || tensor->graph != graph)
        (void)ls_graph_refuse(graph, "%s: an operand is NULL or belongs to another graph", op);
    else if (!meets(tensor, wanted))
        (void)ls_graph_refuse(graph, "%s: the operand of shape %s must be %s", op,
                              shape_of(tensor).text, descriptions[wanted]);
    else
        return true;
    return false;
}

static ls_tensor *mismatch(ls_graph *graph, const char *op, const ls_tensor *a, const ls_tensor *b)
{
    return ls_graph_refuse(graph, "%s: shapes %s and %s do not fit", op, shape_of(a).text,
                           shape_of(b).text);
}

/* `b`, or both operands, may be NULL. */
static ls_tensor *add_op(ls_graph *graph, ls_op op, size_t rows, size_t columns, ls_tensor *a,
                         ls_tensor *b)
{
    ls_tensor *operands[] = {a, b};
    return ls_graph_add_tensor(graph, (ls_tensor){.op = op,
                                                  .rows = rows,
                                                  .columns = columns,
                                                  .operands = operands,
                                                  .operand_count = b ? 2 : a != NULL});
}

static ls_tensor *add_feed(ls_graph *graph, ls_op op, size_t columns)
{
    if (!graph) return NULL;
    if (graph->feeds_closed)
        return ls_graph_refuse(
            graph, "a model_fn takes its inputs from ls_network_feature, not from the graph");
    ls_tensor *feed = add_op(graph, op, LS_BATCH, columns, NULL, NULL);
    if (feed) feed->index = graph->feed_count++;
    return feed;
}

ls_tensor *ls_graph_input(ls_graph *graph, size_t columns)
{
    return add_feed(graph, LS_OP_INPUT, columns);
}

ls_tensor *ls_graph_ids(ls_graph *graph, size_t longest_list)
{
    return add_feed(graph, LS_OP_IDS, longest_list);
}

static ls_tensor *add_scalar(ls_graph *graph, ls_op op, float value)
{
    return ls_graph_add_tensor(graph,
                               (ls_tensor){.op = op, .rows = 1, .columns = 1, .value = value});
}

ls_tensor *ls_graph_constant(ls_graph *graph, float value)
{
    return add_scalar(graph, LS_OP_CONSTANT, value);
}

ls_tensor *ls_graph_row_count(ls_graph *graph)
{
    return add_scalar(graph, LS_OP_ROW_COUNT, 0);
}

ls_tensor *ls_graph_average_rate(ls_graph *graph, float least)
{
    return add_scalar(graph, LS_OP_AVERAGE_RATE, least);
}

ls_tensor *ls_graph_unary(ls_graph *graph, ls_op op, ls_tensor *x)
{
    assert(op >= LS_OP_BROADCAST && op < LS_OP_ADD);
    if (!accept(graph, "element-wise function", x, NUMBERS)) return NULL;
    return add_op(graph, op, x->rows, x->columns, x, NULL);
}

static bool stretches(size_t from, size_t to)
{
    return from == to || from == 1;
}

ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b)
{
    const char *name = "element-wise arithmetic";
    assert(op >= LS_OP_ADD && ls_op_is_elementwise(op));
    if (!accept(graph, name, a, NUMBERS) || !accept(graph, name, b, NUMBERS)) return NULL;
    const size_t rows = a->rows == 1 ? b->rows : a->rows;
    const size_t columns = a->columns == 1 ? b->columns : a->columns;
    if (!stretches(b->rows, rows) || !stretches(b->columns, columns))
        return mismatch(graph, name, a, b);
    return add_op(graph, op, rows, columns, a, b);
}

ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns)
{
    if (!accept(graph, "broadcast", x, NUMBERS)) return NULL;
    if (x->rows == rows && x->columns == columns) return x;
    if (!stretches(x->rows, rows) || !stretches(x->columns, columns))
        return mismatch(graph, "broadcast", x, &(ls_tensor){.rows = rows, .columns = columns});
    return add_op(graph, LS_OP_BROADCAST, rows, columns, x, NULL);
}

ls_tensor *ls_graph_matmul(ls_graph *graph, ls_tensor *x, ls_tensor *matrix)
{
    if (!accept(graph, "matmul", x, ROWS) || !accept(graph, "matmul", matrix, FIXED)) return NULL;
    if (x->columns != matrix->rows) return mismatch(graph, "matmul", x, matrix);
    return add_op(graph, LS_OP_MATMUL, LS_BATCH, matrix->columns, x, matrix);
}

ls_tensor *ls_graph_concat(ls_graph *graph, ls_tensor *const *parts, size_t count)
{
    if (!parts || count == 0) return ls_graph_refuse(graph, "concat: there is nothing to join");
    size_t columns = 0;
    for (size_t i = 0; i < count; i++) {
        if (!accept(graph, "concat", parts[i], ROWS)) return NULL;
        columns += parts[i]->columns;
    }
    if (count == 1) return parts[0];
    return ls_graph_add_tensor(graph, (ls_tensor){.op = LS_OP_CONCAT,
                                                  .rows = LS_BATCH,
                                                  .columns = columns,
                                                  .operands = parts,
                                                  .operand_count = count});
}

ls_tensor *ls_graph_slice(ls_graph *graph, ls_tensor *x, size_t first, size_t columns)
{
    if (!accept(graph, "slice", x, ROWS)) return NULL;
    if (first > x->columns || columns > x->columns - first)
        return ls_graph_refuse(graph, "slice: %zu columns from column %zu lie outside %s", columns,
                               first, shape_of(x).text);
    if (columns == x->columns) return x;
    ls_tensor *slice = add_op(graph, LS_OP_SLICE, LS_BATCH, columns, x, NULL);
    if (slice) slice->index = first;
    return slice;
}

ls_tensor *ls_graph_dropout(ls_graph *graph, ls_tensor *x, float rate)
{
    if (!accept(graph, "dropout", x, ROWS)) return NULL;
    if (!(rate >= 0 && rate < 1))
        return ls_graph_refuse(graph, "dropout: the rate must be from 0 to below 1, not %g",
                               (double)rate);
    if (rate == 0 || !graph->training) return x;
    ls_tensor *dropped = add_op(graph, LS_OP_DROPOUT, LS_BATCH, x->columns, x, NULL);
    if (!dropped) return NULL;
    dropped->value = rate;
    dropped->index = graph->dropout_count++;
    return dropped;
}

ls_tensor *ls_graph_lookup(ls_graph *graph, ls_tensor *table, ls_tensor *ids)
{
    if (!accept(graph, "lookup", table, TABLE) || !accept(graph, "lookup", ids, IDS)) return NULL;
    return add_op(graph, LS_OP_LOOKUP, LS_BATCH, table->columns, table, ids);
}

static bool accept_weights(ls_graph *graph, const char *op, const ls_tensor *ids,
                           const ls_tensor *weights)
{
    if (!accept(graph, op, ids, IDS) || !accept(graph, op, weights, ROWS)) return false;
    if (weights->columns == ids->columns) return true;
    (void)ls_graph_refuse(graph, "%s: ids of shape %s need weights of that shape, not %s", op,
                          shape_of(ids).text, shape_of(weights).text);
    return false;
}

/* The operands start with the table, the ids and the weights. */
static ls_tensor *add_combining(ls_graph *graph, ls_tensor tensor)
{
    ls_tensor *const *operands = tensor.operands;
    if (!accept(graph, "combine", operands[0], TABLE) ||
        !accept_weights(graph, "combine", operands[1], operands[2]))
        return NULL;
    if (tensor.index > LS_COMBINE_SQRTN) return ls_graph_refuse(graph, "combine: unknown combiner");
    if (!(tensor.value >= 0 && isfinite(tensor.value)))
        return ls_graph_refuse(graph, "combine: max_norm must be 0 or a length, not %g",
                               (double)tensor.value);
    tensor.rows = LS_BATCH;
    tensor.columns = tensor.op == LS_OP_COMBINE ? operands[0]->columns
                                                : operands[1]->columns * ls_term_spacing(&tensor);
    return ls_graph_add_tensor(graph, tensor);
}

ls_tensor *ls_graph_weighted_lookup(ls_graph *graph, ls_tensor *table, ls_tensor *ids,
                                    ls_tensor *weights, ls_combiner combiner, float max_norm)
{
    ls_tensor *operands[] = {table, ids, weights};
    return add_combining(graph, (ls_tensor){.op = LS_OP_COMBINE,
                                            .operands = operands,
                                            .operand_count = LS_COUNT(operands),
                                            .index = combiner,
                                            .value = max_norm});
}

ls_tensor *ls_graph_weighted_terms(ls_graph *graph, const ls_tensor *combine, ls_tensor *dy)
{
    ls_tensor *operands[] = {combine->operands[0], combine->operands[1], combine->operands[2], dy};
    if (!accept(graph, "combine", dy, ROWS)) return NULL;
    if (dy->columns != operands[0]->columns) return mismatch(graph, "combine", operands[0], dy);
    return add_combining(graph, (ls_tensor){.op = LS_OP_COMBINE_GRAD,
                                            .operands = operands,
                                            .operand_count = LS_COUNT(operands),
                                            .index = combine->index,
                                            .value = combine->value});
}

ls_tensor *ls_graph_list_size(ls_graph *graph, ls_tensor *ids, size_t size)
{
    if (!accept(graph, "list size", ids, IDS)) return NULL;
    ls_tensor *count = add_op(graph, LS_OP_LIST_SIZE, LS_BATCH, 1, ids, NULL);
    if (count) count->index = size;
    return count;
}

ls_tensor *ls_graph_indicator(ls_graph *graph, ls_tensor *ids, ls_tensor *weights, size_t size)
{
    if (weights ? !accept_weights(graph, "indicator", ids, weights)
                : !accept(graph, "indicator", ids, IDS))
        return NULL;
    return add_op(graph, LS_OP_INDICATOR, LS_BATCH, size, ids, weights);
}

ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits)
{
    if (!accept(graph, "softmax", logits, ROWS)) return NULL;
    return add_op(graph, LS_OP_SOFTMAX, LS_BATCH, logits->columns, logits, NULL);
}

ls_tensor *ls_graph_softmax_loss(ls_graph *graph, ls_tensor *logits, ls_tensor *classes)
{
    const char *name = "softmax loss";
    if (!accept(graph, name, logits, ROWS) || !accept(graph, name, classes, IDS)) return NULL;
    if (classes->columns != 1) return mismatch(graph, name, logits, classes);
    return add_op(graph, LS_OP_SOFTMAX_LOSS, LS_BATCH, 1, logits, classes);
}

ls_tensor *ls_graph_sum_columns(ls_graph *graph, ls_tensor *x)
{
    if (!accept(graph, "sum", x, NUMBERS)) return NULL;
    return x->columns == 1 ? x : add_op(graph, LS_OP_SUM_COLUMNS, x->rows, 1, x, NULL);
}

ls_tensor *ls_graph_sum_rows(ls_graph *graph, ls_tensor *x)
{
    if (!accept(graph, "sum", x, NUMBERS)) return NULL;
    return x->rows == 1 ? x : add_op(graph, LS_OP_SUM_ROWS, 1, x->columns, x, NULL);
}

ls_tensor *ls_graph_table_squares(ls_graph *graph, ls_tensor *gradient)
{
    if (!gradient || gradient->op != LS_OP_SCATTER_SUM)
        return ls_graph_refuse(graph, "norm: the operand must be the gradient of a table");
    return add_op(graph, LS_OP_TABLE_SQUARES, 1, 1, gradient, NULL);
}

ls_tensor *ls_graph_write(ls_graph *graph, ls_op op, ls_tensor *variable, ls_tensor *source,
                          ls_tensor *squared_norm)
{
    const char *name = op == LS_OP_ASSIGN ? "assign" : "apply";
    if (!accept(graph, name, variable, VARIABLE)) return NULL;
    if (!ls_is_table(variable)) {
        if (!accept(graph, name, source, FIXED)) return NULL;
    } else if (op == LS_OP_ASSIGN || !source || source->op != LS_OP_SCATTER_SUM) {
        return ls_graph_refuse(graph, "%s: table '%s' takes only the gradient of its lookups", name,
                               variable->variable->name);
    }
    if (source->rows != variable->rows || source->columns != variable->columns)
        return mismatch(graph, name, variable, source);
    if (squared_norm && (!meets(squared_norm, FIXED) || squared_norm->op == LS_OP_VARIABLE ||
                         squared_norm->rows != 1 || squared_norm->columns != 1))
        return ls_graph_refuse(graph, "%s: the norm must be one computed number", name);
    if (variable->variable->writer)
        return ls_graph_refuse(graph, "%s: variable '%s' is written twice in a step", name,
                               variable->variable->name);
    /* Through a copy, so that no write waits for another, even when two variables swap. */
    if (source->op == LS_OP_VARIABLE) source = ls_graph_unary(graph, LS_OP_BROADCAST, source);
    ls_tensor *write = add_op(graph, op, variable->rows, variable->columns, source, squared_norm);
    if (write) write->variable = variable->variable;
    variable->variable->writer = write;
    return write;
}

ls_tensor *ls_graph_assign(ls_graph *graph, ls_tensor *variable, ls_tensor *value)
{
    return ls_graph_write(graph, LS_OP_ASSIGN, variable, value, NULL);
}
