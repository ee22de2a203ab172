/* The shape rules of graph/op_table.h, and the builders that go through them. */
#include "graph/ops.h"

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

typedef enum kind { ANYTHING, NUMBERS, ROWS, FIXED, IDS, TABLE, TABLE_GRADIENT, VARIABLE } kind;

/* NULL if the tensor is of that kind, and otherwise what it should be. */
static const char *lacks(const ls_tensor *tensor, kind wanted)
{
    const bool numbers = ls_holds_numbers(tensor), by_rows = tensor->rows == LS_BATCH;
    switch (wanted) {
    case ANYTHING: break;
    case NUMBERS: return numbers ? NULL : "numbers, not ids or a table";
    case ROWS: return numbers && by_rows ? NULL : "numbers with a row for each row of the batch";
    case FIXED: return numbers && !by_rows ? NULL : "numbers with a fixed count of rows";
    case IDS: return tensor->op == LS_OP_IDS ? NULL : "ids";
    case TABLE: return ls_is_table(tensor) ? NULL : "a table";
    case TABLE_GRADIENT: return tensor->op == LS_OP_SCATTER_SUM ? NULL : "the gradient of a table";
    case VARIABLE: return tensor->op == LS_OP_VARIABLE ? NULL : "a variable";
    }
    return NULL;
}

static bool accept(ls_graph *graph, const char *op, const ls_tensor *tensor, kind wanted)
{
    if (!tensor || tensor->graph != graph)
        (void)ls_graph_refuse(graph, "%s: an operand is NULL or belongs to another graph", op);
    else if (lacks(tensor, wanted))
        (void)ls_graph_refuse(graph, "%s: the operand of shape %s must be %s", op,
                              shape_of(tensor).text, lacks(tensor, wanted));
    else
        return true;
    return false;
}

static ls_tensor *mismatch(ls_graph *graph, const char *op, const ls_tensor *a, const ls_tensor *b)
{
    return ls_graph_refuse(graph, "%s: shapes %s and %s do not fit", op, shape_of(a).text,
                           shape_of(b).text);
}

/* A shape rule gets `y` with operands of the right kinds. It checks the rest, since a graph may
 * come from a peer, and adds the tensor. */
typedef ls_tensor *shape_rule(ls_graph *graph, ls_tensor y);

static ls_tensor *shaped(ls_graph *graph, ls_tensor y, size_t rows, size_t columns)
{
    y.rows = rows;
    y.columns = columns;
    return ls_graph_add_tensor(graph, y);
}

static ls_tensor *feed_shape(ls_graph *graph, ls_tensor y)
{
    if (graph->feeds_closed)
        return ls_graph_refuse(
            graph, "a model_fn takes its inputs from ls_network_feature, not from the graph");
    ls_tensor *feed = shaped(graph, y, LS_BATCH, y.columns);
    if (feed) feed->index = graph->feed_count++;
    return feed;
}

static ls_tensor *scalar_shape(ls_graph *graph, ls_tensor y)
{
    return shaped(graph, y, 1, 1);
}

static ls_tensor *column_shape(ls_graph *graph, ls_tensor y)
{
    return shaped(graph, y, y.operands[0]->rows, 1);
}

static ls_tensor *same_shape(ls_graph *graph, ls_tensor y)
{
    return shaped(graph, y, y.operands[0]->rows, y.operands[0]->columns);
}

static bool stretches(const ls_tensor *x, size_t rows, size_t columns)
{
    return (x->rows == rows || x->rows == 1) && (x->columns == columns || x->columns == 1);
}

static ls_tensor *broadcast_shape(ls_graph *graph, ls_tensor y)
{
    return stretches(y.operands[0], y.rows, y.columns)
               ? ls_graph_add_tensor(graph, y)
               : mismatch(graph, "broadcast", y.operands[0], &y);
}

static const char function[] = "element-wise function", arithmetic[] = "element-wise arithmetic";

static ls_tensor *binary_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *a = y.operands[0], *b = y.operands[1];
    const size_t rows = a->rows == 1 ? b->rows : a->rows;
    const size_t columns = a->columns == 1 ? b->columns : a->columns;
    return stretches(b, rows, columns) ? shaped(graph, y, rows, columns)
                                       : mismatch(graph, arithmetic, a, b);
}

static ls_tensor *matmul_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *x = y.operands[0], *matrix = y.operands[1];
    const bool back = y.op == LS_OP_MATMUL_BACK;
    if (x->columns != (back ? matrix->columns : matrix->rows))
        return mismatch(graph, "matmul", x, matrix);
    return shaped(graph, y, LS_BATCH, back ? matrix->rows : matrix->columns);
}

static ls_tensor *concat_shape(ls_graph *graph, ls_tensor y)
{
    size_t columns = 0;
    for (size_t i = 0; i < y.operand_count; i++)
        columns += y.operands[i]->columns;
    return y.operand_count == 1 ? y.operands[0] : shaped(graph, y, LS_BATCH, columns);
}

static ls_tensor *slice_shape(ls_graph *graph, ls_tensor y)
{
    ls_tensor *x = y.operands[0];
    if (y.index > x->columns || y.columns > x->columns - y.index)
        return ls_graph_refuse(graph, "slice: %zu columns from column %zu lie outside %s",
                               y.columns, y.index, shape_of(x).text);
    return y.columns == x->columns ? x : shaped(graph, y, LS_BATCH, y.columns);
}

/* Its stream is the next, or for a gradient an earlier one. */
static ls_tensor *dropout_shape(ls_graph *graph, ls_tensor y)
{
    if (!(y.value >= 0 && y.value < 1))
        return ls_graph_refuse(graph, "dropout: the rate must be from 0 to below 1, not %g",
                               (double)y.value);
    if (y.index > graph->dropout_count) return ls_graph_refuse(graph, "dropout: unknown stream");
    if (y.value == 0 || !graph->training) return y.operands[0];
    graph->dropout_count += y.index == graph->dropout_count;
    return same_shape(graph, y);
}

static ls_tensor *lookup_shape(ls_graph *graph, ls_tensor y)
{
    return shaped(graph, y, LS_BATCH, y.operands[0]->columns);
}

static ls_tensor *misfit_weights(ls_graph *graph, const char *op, const ls_tensor *ids,
                                 const ls_tensor *weights)
{
    return ls_graph_refuse(graph, "%s: ids of shape %s need weights of that shape, not %s", op,
                           shape_of(ids).text, shape_of(weights).text);
}

static ls_tensor *combine_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *table = y.operands[0], *ids = y.operands[1], *weights = y.operands[2];
    if (weights->columns != ids->columns) return misfit_weights(graph, "combine", ids, weights);
    if (y.index > LS_COMBINE_SQRTN) return ls_graph_refuse(graph, "combine: unknown combiner");
    if (!(y.value >= 0 && isfinite(y.value)))
        return ls_graph_refuse(graph, "combine: max_norm must be 0 or a length, not %g",
                               (double)y.value);
    if (y.op == LS_OP_COMBINE) return lookup_shape(graph, y);
    if (y.operands[3]->columns != table->columns)
        return mismatch(graph, "combine", table, y.operands[3]);
    return shaped(graph, y, LS_BATCH, ids->columns * ls_term_spacing(&y));
}

static ls_tensor *indicator_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *ids = y.operands[0], *weights = y.operands[y.operand_count - 1];
    return weights->columns == ids->columns ? shaped(graph, y, LS_BATCH, y.columns)
                                            : misfit_weights(graph, "indicator", ids, weights);
}

static ls_tensor *softmax_loss_shape(ls_graph *graph, ls_tensor y)
{
    return y.operands[1]->columns == 1
               ? column_shape(graph, y)
               : mismatch(graph, "softmax loss", y.operands[0], y.operands[1]);
}

static ls_tensor *sum_columns_shape(ls_graph *graph, ls_tensor y)
{
    return y.operands[0]->columns == 1 ? y.operands[0] : column_shape(graph, y);
}

static ls_tensor *sum_rows_shape(ls_graph *graph, ls_tensor y)
{
    return y.operands[0]->rows == 1 ? y.operands[0] : shaped(graph, y, 1, y.operands[0]->columns);
}

static ls_tensor *outer_sum_shape(ls_graph *graph, ls_tensor y)
{
    return shaped(graph, y, y.operands[0]->columns, y.operands[1]->columns);
}

/* It comes with its table's shape. */
static ls_tensor *scatter_shape(ls_graph *graph, ls_tensor y)
{
    for (size_t pair = 0; pair < y.operand_count; pair += 2) {
        const ls_tensor *ids = y.operands[pair], *dy = y.operands[pair + 1];
        const bool fits = dy->op == LS_OP_COMBINE_GRAD
                              ? dy->operands[1] == ids && dy->operands[0]->columns == y.columns
                              : dy->columns == y.columns;
        if (!fits || y.rows == LS_BATCH) return mismatch(graph, "scatter sum", &y, dy);
    }
    return ls_graph_add_tensor(graph, y);
}

static ls_tensor *write_shape(ls_graph *graph, ls_tensor y)
{
    const char *name = ls_op_name(y.op);
    ls_variable_spec *variable = y.variable;
    ls_tensor *source = y.operands[0], *norm = y.operand_count > 1 ? y.operands[1] : NULL;
    if (!accept(graph, name, source, variable->kind == LS_VARIABLE_TABLE ? TABLE_GRADIENT : FIXED))
        return NULL;
    if (source->rows != variable->rows || source->columns != variable->columns)
        return mismatch(graph, name, variable->tensor, source);
    if (norm && (norm->op == LS_OP_VARIABLE || norm->rows != 1 || norm->columns != 1))
        return ls_graph_refuse(graph, "%s: the norm must be one computed number", name);
    if (variable->writer)
        return ls_graph_refuse(graph, "%s: variable '%s' is written twice in a step", name,
                               variable->name);
    /* Through a copy, so that no write waits for another, even when two variables swap. */
    if (source->op == LS_OP_VARIABLE) source = ls_graph_unary(graph, LS_OP_BROADCAST, source);
    y.operands = (ls_tensor *[]){source, norm};
    return variable->writer = shaped(graph, y, variable->rows, variable->columns);
}

#define MANY SIZE_MAX
#define ROW(op, op_name, gradient, rule, fewest_operands, most_operands, ...) \
    [op] = {.name = (op_name),                                                \
            .shape = (rule),                                                  \
            .fewest = (fewest_operands),                                      \
            .most = (most_operands),                                          \
            .kinds = {__VA_ARGS__}},
#define UNARY_ROW(op, name, ...) ROW(op, name, , same_shape, 1, 1, NUMBERS)
#define BINARY_ROW(op, name, ...) ROW(op, name, , binary_shape, 2, 2, NUMBERS, NUMBERS)

static const struct signature {
    const char *name;
    shape_rule *shape;
    size_t fewest, most;
    kind kinds[4];
} signatures[] = {LS_UNARY_OPS(UNARY_ROW) LS_BINARY_OPS(BINARY_ROW) LS_BROADCAST_OPS(ROW)
                      LS_NON_ELEMENTWISE_OPS(ROW)};

const char *ls_op_name(ls_op op)
{
    return signatures[op].name;
}

ls_tensor *ls_graph_add_op(ls_graph *graph, ls_tensor tensor)
{
    if (ls_graph_check(graph, NULL) != LS_OK) return NULL;
    const struct signature *op = &signatures[tensor.op];
    const size_t count = tensor.operand_count;
    const bool repeats = op->most == MANY;
    if (count < op->fewest || count > op->most || (repeats && count % op->fewest != 0))
        return ls_graph_refuse(graph, "%s: it cannot take %zu operands", op->name, count);
    for (size_t i = 0; i < count; i++)
        if (!accept(graph, op->name, tensor.operands[i], op->kinds[repeats ? i % op->fewest : i]))
            return NULL;
    return op->shape(graph, tensor);
}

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
    if (!accept(graph, function, x, NUMBERS)) return NULL;
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(x), .rows = x->rows, .columns = x->columns);
}

ls_tensor *ls_graph_binary(ls_graph *graph, ls_op op, ls_tensor *a, ls_tensor *b)
{
    if (!accept(graph, arithmetic, a, NUMBERS) || !accept(graph, arithmetic, b, NUMBERS))
        return NULL;
    return LS_ADD_OP(graph, .op = op, LS_OPERANDS(a, b));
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

ls_tensor *ls_graph_broadcast(ls_graph *graph, ls_tensor *x, size_t rows, size_t columns)
{
    if (!accept(graph, "broadcast", x, NUMBERS)) return NULL;
    if (x->rows == rows && x->columns == columns) return x;
    return LS_ADD_OP(graph, .op = LS_OP_BROADCAST, LS_OPERANDS(x), .rows = rows,
                     .columns = columns);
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

ls_tensor *ls_graph_indicator(ls_graph *graph, ls_tensor *ids, ls_tensor *weights, size_t size)
{
    return LS_ADD_OP(graph, .op = LS_OP_INDICATOR, .operands = (ls_tensor *[]){ids, weights},
                     .operand_count = weights ? 2 : 1, .columns = size);
}

ls_tensor *ls_graph_softmax(ls_graph *graph, ls_tensor *logits)
{
    return LS_ADD_OP(graph, .op = LS_OP_SOFTMAX, LS_OPERANDS(logits));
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
    if (!accept(graph, ls_op_name(op), variable, VARIABLE)) return NULL;
    return LS_ADD_OP(graph, .op = op, .operands = (ls_tensor *[]){source, squared_norm},
                     .operand_count = squared_norm ? 2 : 1, .variable = variable->variable);
}

ls_tensor *ls_graph_assign(ls_graph *graph, ls_tensor *variable, ls_tensor *value)
{
    return ls_graph_write(graph, LS_OP_ASSIGN, variable, value, NULL);
}
