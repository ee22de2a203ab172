/* The ops that move values among the positions of a row. */
#include "backend/reference/cell.h"

#define NOWHERE SIZE_MAX

typedef struct place {
    size_t row, y, x; /* the row is the batch's */
} place;

static place place_of(const ls_tensor *tensor, size_t row)
{
    const size_t position = row % ls_positions(tensor);
    return (place){row / ls_positions(tensor), position / ls_width(tensor),
                   position % ls_width(tensor)};
}

static size_t row_at(const ls_tensor *tensor, place at)
{
    return (at.row * ls_height(tensor) + at.y) * ls_width(tensor) + at.x;
}

/* The row of `input` that a place in the window of a row of `output` covers, or NOWHERE. */
static size_t covered(ls_window window, const ls_tensor *input, const ls_tensor *output, size_t row,
                      size_t tap)
{
    place at = place_of(output, row);
    at.y = at.y * window.stride + tap / window.width - window.top;
    at.x = at.x * window.stride + tap % window.width - window.left;
    return at.y < ls_height(input) && at.x < ls_width(input) ? row_at(input, at) : NOWHERE;
}

float ls_reference_window(const cell *at, const ls_tensor *output, size_t row, size_t k)
{
    const ls_tensor *input = at->tensor->operands[0];
    const size_t from = covered(at->tensor->window, input, output, row, k / input->columns);
    return from == NOWHERE ? 0 : operand(at, 0, from, k % input->columns);
}

static float reshaped(const cell *at)
{
    const size_t index = at->row * at->tensor->columns + at->column,
                 columns = at->tensor->operands[0]->columns;
    return operand(at, 0, index / columns, index % columns);
}

static float transposed(const cell *at)
{
    const ls_tensor *from = at->tensor->operands[0];
    const place to = place_of(at->tensor, at->row);
    return at->tensor->index == 1
               ? operand(at, 0, row_at(from, (place){to.row, to.y, at->column}), to.x)
               : operand(at, 0, row_at(from, (place){to.row, to.x, to.y}), at->column);
}

static float product(const cell *at)
{
    const size_t depth = at->tensor->operands[0]->columns,
                 first = at->row / at->tensor->width * depth;
    float sum = 0;
    for (size_t k = 0; k < depth; k++)
        sum = add_float_product(operand(at, 0, at->row, k), operand(at, 1, first + k, at->column),
                                sum);
    return sum + 0;
}

static float triangle(const cell *at)
{
    size_t line = 1, column = at->column;
    while (column >= line)
        column -= line++;
    return operand(at, 0, at->row * at->tensor->operands[0]->width + line, column);
}

static float triangle_back(const cell *at)
{
    const place to = place_of(at->tensor, at->row);
    return at->column < to.x ? operand(at, 0, to.row, to.x * (to.x - 1) / 2 + at->column) : 0;
}

static float convolved(const cell *at)
{
    const size_t depth = at->tensor->operands[1]->rows;
    float sum = 0;
    for (size_t i = 0; i < ls_round_up(depth, LS_BF16_RUN); i++) {
        const size_t k = term_of_product(at, i);
        if (k < depth)
            sum = add_product(at, ls_reference_window(at, at->tensor, at->row, k),
                              operand(at, 1, k, at->column), sum);
    }
    return sum + 0;
}

/* A NaN counts as the largest. */
static float pooled(const cell *at)
{
    const ls_tensor *op = at->tensor;
    const bool sums = op->op == LS_OP_SUM_POOL;
    float result = sums ? 0 : -INFINITY;
    for (size_t tap = 0; tap < ls_window_area(op->window); tap++) {
        const size_t from = covered(op->window, op->operands[0], op, at->row, tap);
        if (from == NOWHERE) continue;
        const float value = operand(at, 0, from, at->column);
        result = sums ? result + value : value > result || isnan(value) ? value : result;
    }
    return result;
}

static bool is_first_largest(const cell *at, size_t row, size_t tap)
{
    const ls_tensor *op = at->tensor;
    for (size_t each = 0; each <= tap; each++) {
        const size_t from = covered(op->window, op, op->operands[0], row, each);
        if (from != NOWHERE && operand(at, 2, from, at->column) == operand(at, 1, row, at->column))
            return each == tap;
    }
    return false;
}

/* What a row of the gradient gives to the cell, which lies at this place of its window. */
static float given_back(const cell *at, size_t row, size_t tap)
{
    const ls_tensor *op = at->tensor;
    if (op->op == LS_OP_MAX_POOL_BACK && !is_first_largest(at, row, tap)) return 0;
    if (op->op != LS_OP_CONVOLVE_BACK) return operand(at, 0, row, at->column);
    const size_t depth = op->operands[0]->columns;
    float sum = 0;
    for (size_t i = 0; i < ls_round_up(depth, LS_BF16_RUN); i++) {
        const size_t k = term_of_product(at, i);
        if (k < depth)
            sum = add_product(at, operand(at, 0, row, k),
                              operand(at, 1, tap * op->columns + at->column, k), sum);
    }
    return sum + 0;
}

/* The windows that cover a position add to it in their order. */
static float spread(const cell *at)
{
    const ls_tensor *op = at->tensor, *output = op->operands[0];
    const ls_window window = op->window;
    const place to = place_of(op, at->row);
    float sum = 0;
    for (size_t i = 0; i < ls_positions(output); i++) {
        const size_t down = to.y + window.top - i / ls_width(output) * window.stride,
                     across = to.x + window.left - i % ls_width(output) * window.stride;
        if (down < window.height && across < window.width)
            sum += given_back(at, to.row * ls_positions(output) + i, down * window.width + across);
    }
    return sum;
}

float ls_reference_position_op(const cell *at)
{
    switch (at->tensor->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        LS_CASES(LS_SOURCE_OPS)
        LS_CASES(LS_ROW_OPS) LS_CASES(LS_SUM_OPS) LS_CASES(LS_WRITE_OPS) break;
    case LS_OP_RESHAPE: return reshaped(at);
    case LS_OP_TRANSPOSE: return transposed(at);
    case LS_OP_PRODUCT: return product(at);
    case LS_OP_TRIANGLE: return triangle(at);
    case LS_OP_TRIANGLE_BACK: return triangle_back(at);
    case LS_OP_CONVOLVE: return convolved(at);
    case LS_OP_SUM_POOL:
    case LS_OP_MAX_POOL: return pooled(at);
    case LS_OP_CONVOLVE_BACK:
    case LS_OP_SUM_POOL_BACK:
    case LS_OP_MAX_POOL_BACK: return spread(at);
    }
    return NAN;
}
