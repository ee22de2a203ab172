/* One value of a tensor, as the reference computes it. */
#ifndef LS_BACKEND_REFERENCE_CELL_H
#define LS_BACKEND_REFERENCE_CELL_H

#include <math.h>

#include "backend/program.h"
#include "base/math/bf16.h"

typedef struct run {
    const ls_program *program;
    const ls_batch *batch;
    float **values; /* by tensor */
    ls_arena arena;
} run;

/* Each position of a row of the batch counts as a row here. */
typedef struct cell {
    const run *run;
    const ls_tensor *tensor;
    size_t row, column;
} cell;

/* A value of operand `which`, repeated where it has one row or column. */
static inline float operand(const cell *at, size_t which, size_t row, size_t column)
{
    const ls_tensor *tensor = at->tensor->operands[which];
    return at->run->values[tensor->number][(tensor->rows == 1 ? 0 : row) * tensor->columns +
                                           (tensor->columns == 1 ? 0 : column)];
}

static inline const int32_t *ids_of(const cell *at, size_t which, size_t row)
{
    return ls_batch_row(at->run->batch, at->tensor->operands[which], row);
}

static inline float add_float_product(float a, float b, float sum)
{
    return a == 0 || b == 0 ? sum : fmaf(a, b, sum);
}

static inline float add_product(const cell *at, float a, float b, float sum)
{
    return at->run->program->bf16 ? fmaf(ls_bf16_round(a), ls_bf16_round(b), sum)
                                  : add_float_product(a, b, sum);
}

/* The terms of a product come in this order, until `i` reaches a multiple of LS_BF16_RUN. In bf16
 * that is 0, 16, 1, 17 and so on. */
static inline size_t term_of_product(const cell *at, size_t i)
{
    const size_t within = i % LS_BF16_RUN;
    return at->run->program->bf16 ? i - within + within / 2 + within % 2 * (LS_BF16_RUN / 2) : i;
}

/* across.c: the ops that sum across a row. */
float ls_reference_sum(const cell *at);
float ls_reference_squares(const cell *at);
float ls_reference_softmax(const cell *at); /* or its loss, or the logarithm of its sum */
float ls_reference_softmax_back(const cell *at);
float ls_reference_normalize(const cell *at); /* or its gradient */

/* positions.c: any of LS_POSITION_OPS. */
float ls_reference_position_op(const cell *at);

/* Value `k` of the window that a row of `output` has in operand 0. */
float ls_reference_window(const cell *at, const ls_tensor *output, size_t row, size_t k);

#endif
