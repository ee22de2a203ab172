/* The ops that sum across a row, on 16 virtual lanes. */
#include "backend/reference/cell.h"
#include "base/math/functions.h"

/* A row, with what its terms subtract and then multiply by. */
typedef struct line {
    const cell *at;
    float offset, scale;
} line;

typedef float term(const line *row, size_t column);

static size_t columns_of(const cell *at)
{
    return at->tensor->operands[0]->columns;
}

static float sum_across(const line *row, term *term_at)
{
    float lanes[LS_VIRTUAL_LANES] = {0};
    for (size_t column = 0; column < columns_of(row->at); column++)
        lanes[column % LS_VIRTUAL_LANES] += term_at(row, column);
    for (size_t half = LS_VIRTUAL_LANES / 2; half > 0; half /= 2)
        for (size_t lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

static float first(const line *row, size_t column)
{
    return operand(row->at, 0, row->at->row, column);
}

static float last(const line *row, size_t column)
{
    const float value = operand(row->at, row->at->tensor->operand_count - 1, row->at->row, column);
    return (value - row->offset) * row->scale;
}

static float square(const line *row, size_t column)
{
    return last(row, column) * last(row, column);
}

static float product(const line *row, size_t column)
{
    return first(row, column) * last(row, column);
}

float ls_reference_sum(const cell *at)
{
    return sum_across(&(line){at, 0, 1}, first);
}

float ls_reference_squares(const cell *at)
{
    return sum_across(&(line){at, 0, 1}, square);
}

/* Whether a softmax counts this column of the cell's row. Other ops count all. */
static bool is_seen(const cell *at, size_t column)
{
    const ls_tensor *op = at->tensor;
    if (op->op != LS_OP_SOFTMAX) return true;
    if (op->index == 1 && column > at->row % op->width) return false;
    if (op->operand_count == 1) return true;
    const size_t row = ls_has_positions(op->operands[1]) ? at->row : at->row / ls_positions(op);
    return operand(at, 1, row, column) != 0;
}

static float exponential(const line *row, size_t column)
{
    return is_seen(row->at, column) ? ls_exp(first(row, column) - row->offset) : 0;
}

float ls_reference_softmax(const cell *at)
{
    if (!is_seen(at, at->column)) return 0;
    line row = {at, -INFINITY, 1};
    for (size_t column = 0; column < columns_of(at); column++)
        if (is_seen(at, column) && first(&row, column) > row.offset)
            row.offset = first(&row, column);
    const float sum = sum_across(&row, exponential);
    if (at->tensor->op == LS_OP_SOFTMAX) return exponential(&row, at->column) / sum;
    if (at->tensor->op == LS_OP_LOG_SUM_EXP) return ls_log(sum) + row.offset;
    const size_t true_class = (size_t)ids_of(at, 1, at->row)[0];
    if (true_class >= columns_of(at)) return NAN;
    return ls_log(sum) + (row.offset - first(&row, true_class));
}

float ls_reference_softmax_back(const cell *at)
{
    const line row = {at, 0, 1};
    return last(&row, at->column) * (first(&row, at->column) - sum_across(&row, product));
}

float ls_reference_normalize(const cell *at)
{
    const float count = (float)columns_of(at);
    line row = {at, 0, 1};
    row.offset = sum_across(&row, last) / count;
    row.scale = 1 / sqrtf(sum_across(&row, square) / count + at->tensor->value);
    if (at->tensor->op == LS_OP_NORMALIZE) return last(&row, at->column);
    const float mean = sum_across(&row, first) / count, along = sum_across(&row, product) / count;
    return (first(&row, at->column) - mean - last(&row, at->column) * along) * row.scale;
}
