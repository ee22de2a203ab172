/* The shape rules of graph/op_table.h, through which every op is added. */
#include "graph/ops.h"

#include <math.h>

typedef enum kind {
    ANYTHING,
    NUMBERS,
    ROWS,
    FLAT,
    FIXED,
    IDS,
    TABLE,
    TABLE_GRADIENT,
    VARIABLE
} kind;

/* NULL if the tensor is of that kind, and otherwise what it should be. */
static const char *lacks(const ls_tensor *tensor, kind wanted)
{
    const bool numbers = ls_holds_numbers(tensor), by_rows = tensor->rows == LS_BATCH;
    switch (wanted) {
    case ANYTHING: break;
    case NUMBERS: return numbers ? NULL : "numbers, not ids or a table";
    case FLAT:
        if (ls_has_positions(tensor)) return "rows of one axis; flatten or pool it";
        /* fall through */
    case ROWS:
        if (numbers && tensor->rows == 1)
            return "numbers with a row for each row of the batch; reshape it, which repeats it";
        return numbers && by_rows ? NULL : "numbers with a row for each row of the batch";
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
                              ls_shape_of(tensor).text, lacks(tensor, wanted));
    else
        return true;
    return false;
}

bool ls_graph_accepts_numbers(ls_graph *graph, const char *op, const ls_tensor *tensor)
{
    return accept(graph, op, tensor, NUMBERS);
}

bool ls_graph_accepts_rows(ls_graph *graph, const char *op, const ls_tensor *tensor)
{
    return accept(graph, op, tensor, ROWS);
}

bool ls_graph_accepts_variable(ls_graph *graph, const char *op, const ls_tensor *tensor)
{
    return accept(graph, op, tensor, VARIABLE);
}

ls_tensor *ls_graph_mismatch(ls_graph *graph, const char *op, const ls_tensor *a,
                             const ls_tensor *b)
{
    return ls_graph_refuse(graph, "%s: shapes %s and %s do not fit", op, ls_shape_of(a).text,
                           ls_shape_of(b).text);
}

/* A shape rule gets `y` with operands of the right kinds. It checks the rest, since a graph may
 * come from a peer, and adds the tensor. */
typedef ls_tensor *shape_rule(ls_graph *graph, ls_tensor y);

static ls_tensor *with_positions(ls_graph *graph, ls_tensor y, const ls_tensor *like,
                                 size_t columns)
{
    y.rows = like->rows;
    y.height = like->height;
    y.width = like->width;
    y.columns = columns;
    return ls_graph_add_tensor(graph, y);
}

static ls_tensor *shaped(ls_graph *graph, ls_tensor y, size_t rows, size_t columns)
{
    return with_positions(graph, y, &(ls_tensor){.rows = rows}, columns);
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

static ls_tensor *number_shape(ls_graph *graph, ls_tensor y)
{
    return y.op == LS_OP_ROW_NUMBER ? shaped(graph, y, LS_BATCH, 1)
                                    : shaped(graph, y, 1, y.columns);
}

static ls_tensor *column_shape(ls_graph *graph, ls_tensor y)
{
    return with_positions(graph, y, y.operands[0], 1);
}

static ls_tensor *same_shape(ls_graph *graph, ls_tensor y)
{
    return with_positions(graph, y, y.operands[0], y.operands[0]->columns);
}

static ls_tensor *twin_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *a = y.operands[0], *b = y.operands[1];
    return ls_same_positions(a, b) && a->columns == b->columns
               ? same_shape(graph, y)
               : ls_graph_mismatch(graph, ls_op_name(y.op), a, b);
}

static bool stretches(const ls_tensor *x, const ls_tensor *like, size_t columns)
{
    return (x->rows == 1 || (x->rows == like->rows && ls_same_positions(x, like))) &&
           (x->columns == columns || x->columns == 1);
}

static ls_tensor *broadcast_shape(ls_graph *graph, ls_tensor y)
{
    return stretches(y.operands[0], &y, y.columns)
               ? ls_graph_add_tensor(graph, y)
               : ls_graph_mismatch(graph, "broadcast", y.operands[0], &y);
}

static ls_tensor *binary_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *a = y.operands[0], *b = y.operands[1], *like = a->rows == 1 ? b : a;
    const size_t columns = a->columns == 1 ? b->columns : a->columns;
    return stretches(b, like, columns) ? with_positions(graph, y, like, columns)
                                       : ls_graph_mismatch(graph, ls_op_name(y.op), a, b);
}

static ls_tensor *matmul_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *x = y.operands[0], *matrix = y.operands[1];
    const bool back = y.op == LS_OP_MATMUL_BACK;
    if (x->columns != (back ? matrix->columns : matrix->rows))
        return ls_graph_mismatch(graph, "matmul", x, matrix);
    return with_positions(graph, y, x, back ? matrix->rows : matrix->columns);
}

static ls_tensor *concat_shape(ls_graph *graph, ls_tensor y)
{
    size_t columns = 0;
    for (size_t i = 0; i < y.operand_count; i++) {
        if (!ls_same_positions(y.operands[0], y.operands[i]))
            return ls_graph_mismatch(graph, "concat", y.operands[0], y.operands[i]);
        columns += y.operands[i]->columns;
    }
    return y.operand_count == 1 ? y.operands[0] : with_positions(graph, y, y.operands[0], columns);
}

static ls_tensor *slice_shape(ls_graph *graph, ls_tensor y)
{
    ls_tensor *x = y.operands[0];
    if (y.index > x->columns || y.columns > x->columns - y.index)
        return ls_graph_refuse(graph, "slice: %zu columns from column %zu lie outside %s",
                               y.columns, y.index, ls_shape_of(x).text);
    return y.columns == x->columns ? x : with_positions(graph, y, x, y.columns);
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
                           ls_shape_of(ids).text, ls_shape_of(weights).text);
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
        return ls_graph_mismatch(graph, "combine", table, y.operands[3]);
    return shaped(graph, y, LS_BATCH, ids->columns * ls_term_spacing(&y));
}

static ls_tensor *indicator_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *ids = y.operands[0], *weights = y.operands[y.operand_count - 1];
    return weights->columns == ids->columns ? shaped(graph, y, LS_BATCH, y.columns)
                                            : misfit_weights(graph, "indicator", ids, weights);
}

static ls_tensor *sequence_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *table = y.operands[0], *dy = y.operands[y.operand_count - 1];
    if (y.op == LS_OP_SEQUENCE_GRAD)
        return ls_tensor_rank(dy) == 2 && dy->columns == table->columns
                   ? shaped(graph, y, LS_BATCH, dy->width * ls_term_spacing(&y))
                   : ls_graph_mismatch(graph, "sequence", table, dy);
    if (y.width == 0) return ls_graph_refuse(graph, "sequence: the length must be at least 1");
    return with_positions(graph, y, &(ls_tensor){.rows = LS_BATCH, .width = y.width},
                          table->columns);
}

static ls_tensor *id_values_shape(ls_graph *graph, ls_tensor y)
{
    y.index = ls_min(y.index, (size_t)INT32_MAX + 1); /* or an absent id would be below it */
    return shaped(graph, y, LS_BATCH, y.columns);
}

static ls_tensor *softmax_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *x = y.operands[0], *mask = y.operands[y.operand_count - 1];
    if (mask->columns != x->columns || (ls_has_positions(mask) && !ls_same_positions(mask, x)))
        return ls_graph_mismatch(graph, "masked softmax", x, mask);
    if (y.index > (ls_has_positions(x) ? 1U : 0U))
        return ls_graph_refuse(graph, "masked softmax: logits of shape %s cannot be causal",
                               ls_shape_of(x).text);
    return same_shape(graph, y);
}

static ls_tensor *softmax_loss_shape(ls_graph *graph, ls_tensor y)
{
    return y.operands[1]->columns == 1
               ? column_shape(graph, y)
               : ls_graph_mismatch(graph, "softmax loss", y.operands[0], y.operands[1]);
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
    const ls_tensor *a = y.operands[0], *b = y.operands[1];
    return ls_same_positions(a, b) ? shaped(graph, y, a->columns, b->columns)
                                   : ls_graph_mismatch(graph, "outer sum", a, b);
}

static ls_tensor *reshape_shape(ls_graph *graph, ls_tensor y)
{
    ls_tensor *x = y.operands[0];
    y.rows = LS_BATCH;
    /* Sizes whose product overflows are refused as the tensor is added. */
    if (ls_positions(&y) * y.columns != ls_positions(x) * x->columns)
        return ls_graph_mismatch(graph, "reshape", x, &y);
    return ls_same_positions(x, &y) && x->columns == y.columns ? x : ls_graph_add_tensor(graph, y);
}

static ls_tensor *transpose_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *x = y.operands[0];
    if (y.index > 1 || ls_tensor_rank(x) + y.index < 3)
        return ls_graph_refuse(graph, "transpose: %s lacks those axes", ls_shape_of(x).text);
    const bool last = y.index == 1;
    const ls_tensor turned = {.rows = LS_BATCH,
                              .height = last ? x->height : x->width,
                              .width = last ? x->columns : x->height};
    return with_positions(graph, y, &turned, last ? x->width : x->columns);
}

static ls_tensor *product_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *a = y.operands[0], *b = y.operands[1];
    return ls_has_positions(a) && a->height == b->height && a->columns == b->width
               ? with_positions(graph, y, a, b->columns)
               : ls_graph_mismatch(graph, "product", a, b);
}

static ls_tensor *triangle_shape(ls_graph *graph, ls_tensor y)
{
    const bool back = y.op == LS_OP_TRIANGLE_BACK;
    const ls_tensor *square = back ? &y : y.operands[0];
    const size_t side = square->columns, count = side * (side - 1) / 2;
    y.rows = LS_BATCH;
    if (square->height > 0 || square->width != side || side < 2)
        return ls_graph_refuse(graph, "lower triangle: %s is not a square of at least 2 by 2",
                               ls_shape_of(square).text);
    if (!back) return shaped(graph, y, LS_BATCH, count);
    return y.operands[0]->columns == count
               ? ls_graph_add_tensor(graph, y)
               : ls_graph_mismatch(graph, "lower triangle", y.operands[0], &y);
}

/* Whether every window of an axis holds some of the input, and no whole one is left out. */
static bool slides(size_t input, size_t outputs, size_t size, size_t stride, size_t before)
{
    return stride > 0 && before < size && outputs - 1 <= (input + before - 1) / stride &&
           outputs * stride + size > input + before;
}

static bool has_windows(const ls_tensor *input, const ls_tensor *output, ls_window window)
{
    enum { MOST_VALUES = 1 << 24 };
    return slides(ls_height(input), ls_height(output), window.height, window.stride, window.top) &&
           slides(ls_width(input), ls_width(output), window.width, window.stride, window.left) &&
           input->columns > 0 && ls_window_area(window) <= MOST_VALUES / input->columns;
}

static ls_tensor *window_shape(ls_graph *graph, ls_tensor y)
{
    const char *name = ls_op_name(y.op);
    const ls_tensor *x = y.operands[0], *last = y.operands[y.operand_count - 1];
    const bool convolves = y.op == LS_OP_CONVOLVE || y.op == LS_OP_CONVOLVE_BACK,
               back = y.op == LS_OP_CONVOLVE_BACK || y.op == LS_OP_SUM_POOL_BACK ||
                      y.op == LS_OP_MAX_POOL_BACK;
    y.rows = LS_BATCH;
    if (y.op != LS_OP_CONVOLVE_BACK) y.columns = convolves ? last->columns : x->columns;
    const ls_tensor *input = back ? &y : x, *output = back ? x : &y;
    if (!has_windows(input, output, y.window)) return ls_graph_mismatch(graph, name, input, output);
    if (convolves && (last->rows != ls_window_area(y.window) * input->columns ||
                      last->columns != output->columns))
        return ls_graph_mismatch(graph, name, input, last);
    for (size_t i = 1; y.op == LS_OP_MAX_POOL_BACK && i < y.operand_count; i++) {
        const ls_tensor *given = y.operands[i], *wanted = i == 1 ? output : input;
        if (!ls_same_positions(given, wanted) || given->columns != wanted->columns)
            return ls_graph_mismatch(graph, name, given, wanted);
    }
    return ls_graph_add_tensor(graph, y);
}

static ls_tensor *convolve_sum_shape(ls_graph *graph, ls_tensor y)
{
    const ls_tensor *x = y.operands[0], *dy = y.operands[1];
    return has_windows(x, dy, y.window)
               ? shaped(graph, y, ls_window_area(y.window) * x->columns, dy->columns)
               : ls_graph_mismatch(graph, ls_op_name(y.op), x, dy);
}

/* It comes with its table's shape. */
static ls_tensor *scatter_shape(ls_graph *graph, ls_tensor y)
{
    for (size_t pair = 0; pair < y.operand_count; pair += 2) {
        const ls_tensor *ids = y.operands[pair], *dy = y.operands[pair + 1];
        const bool fits = ls_term_spacing(dy) > 0
                              ? dy->operands[1] == ids && dy->operands[0]->columns == y.columns
                              : dy->columns == y.columns;
        if (!fits || y.rows == LS_BATCH) return ls_graph_mismatch(graph, "scatter sum", &y, dy);
    }
    return shaped(graph, y, y.rows, y.columns);
}

static ls_tensor *write_shape(ls_graph *graph, ls_tensor y)
{
    const char *name = ls_op_name(y.op);
    ls_variable_spec *variable = y.variable;
    ls_tensor *source = y.operands[0], *norm = y.operand_count > 1 ? y.operands[1] : NULL;
    if (!accept(graph, name, source, variable->kind == LS_VARIABLE_TABLE ? TABLE_GRADIENT : FIXED))
        return NULL;
    if (source->rows != variable->rows || source->columns != variable->columns)
        return ls_graph_mismatch(graph, name, variable->tensor, source);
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
