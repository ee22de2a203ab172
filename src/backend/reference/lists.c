#include <math.h>

#include "backend/reference/cell.h"

static float looked_up(const cell *at)
{
    partial sum = {0, false};
    for (size_t i = 0; i < at->tensor->operands[1]->columns; i++) {
        const size_t id = (size_t)ids_of(at, 1, at->row)[i];
        if (id >= at->tensor->operands[0]->rows) continue;
        const float value = operand(at, 0, id, at->column);
        sum = (partial){sum.any ? sum.sum + value : value, true};
    }
    return sum.sum;
}

static float list_size(const cell *at)
{
    size_t count = 0;
    for (size_t i = 0; i < at->tensor->operands[0]->columns; i++) {
        const int32_t id = ids_of(at, 0, at->row)[i];
        count += id >= 0 && (size_t)id < at->tensor->index;
    }
    return (float)ls_max(count, 1);
}

static float indicated(const cell *at)
{
    float sum = 0;
    for (size_t i = 0; i < at->tensor->operands[0]->columns; i++)
        if ((size_t)ids_of(at, 0, at->row)[i] == at->column)
            sum += at->tensor->operand_count > 1 ? operand(at, 1, at->row, i) : 1;
    return sum;
}

/* These take a cell of a COMBINE or of its gradient, and a place of that row's list. */
static bool is_present(const cell *at, size_t place)
{
    return (size_t)ids_of(at, 1, at->row)[place] < at->tensor->operands[0]->rows &&
           ls_combines_weight(at->tensor, operand(at, 2, at->row, place));
}

static float entry(const cell *at, size_t place, size_t column)
{
    return operand(at, 0, (size_t)ids_of(at, 1, at->row)[place], column);
}

static float squared_length(const cell *at, size_t place)
{
    float sum = 0;
    for (size_t column = 0; column < at->tensor->operands[0]->columns; column++)
        sum += entry(at, place, column) * entry(at, place, column);
    return sum;
}

static bool is_cut(const cell *at, size_t place)
{
    return at->tensor->value != 0 && sqrtf(squared_length(at, place)) > at->tensor->value;
}

static float factor(const cell *at, size_t place)
{
    const size_t combiner = at->tensor->index;
    float total = 0;
    for (size_t i = 0; combiner != LS_COMBINE_SUM && i < at->tensor->operands[1]->columns; i++) {
        const float weight = operand(at, 2, at->row, i);
        if (is_present(at, i)) total += combiner == LS_COMBINE_MEAN ? weight : weight * weight;
    }
    float share = operand(at, 2, at->row, place);
    if (total != 0) share /= combiner == LS_COMBINE_MEAN ? total : sqrtf(total);
    if (is_cut(at, place)) share *= at->tensor->value / sqrtf(squared_length(at, place));
    return share;
}

static float combined(const cell *at)
{
    float sum = 0;
    for (size_t i = 0; i < at->tensor->operands[1]->columns; i++)
        if (is_present(at, i)) sum += factor(at, i) * entry(at, i, at->column);
    return sum;
}

static float term(const cell *at)
{
    const size_t width = at->tensor->operands[0]->columns, spacing = ls_term_spacing(at->tensor);
    const size_t place = at->column / spacing, column = at->column % spacing;
    if (column >= width || !is_present(at, place)) return 0;
    float along = 0;
    if (is_cut(at, place)) {
        for (size_t k = 0; k < width; k++)
            along += entry(at, place, k) * operand(at, 3, at->row, k);
        along /= squared_length(at, place);
    }
    return factor(at, place) * (operand(at, 3, at->row, column) - along * entry(at, place, column));
}

float ls_reference_list(const cell *at)
{
    switch (at->tensor->op) {
    case LS_OP_LOOKUP: return looked_up(at);
    case LS_OP_COMBINE: return combined(at);
    case LS_OP_COMBINE_GRAD: return term(at);
    case LS_OP_LIST_SIZE: return list_size(at);
    default: return indicated(at);
    }
}

void ls_reference_scatter_row(const cell *at, size_t row, partial *grain)
{
    for (size_t pair = 0; pair < at->tensor->operand_count; pair += 2) {
        const cell terms = {
            .run = at->run, .tensor = at->tensor->operands[pair + 1], .row = row, .column = 0};
        const size_t spacing = ls_term_spacing(terms.tensor);
        for (size_t i = 0; i < at->tensor->operands[pair]->columns; i++)
            if ((size_t)ids_of(at, pair, row)[i] == at->row &&
                (spacing == 0 || is_present(&terms, i)))
                *grain = (partial){
                    grain->sum + operand(at, pair + 1, row, i * spacing + at->column), true};
    }
}
