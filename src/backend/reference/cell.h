/* What the reference's files share: a step's values, and one of them being computed. */
#ifndef LS_BACKEND_REFERENCE_CELL_H
#define LS_BACKEND_REFERENCE_CELL_H

#include "backend/program.h"

typedef struct run {
    const ls_program *program;
    const ls_batch *batch;
    float **values; /* by tensor */
    ls_arena arena;
} run;

typedef struct cell {
    const run *run;
    const ls_tensor *tensor;
    size_t row, column;
} cell;

/* A sum that may have had no terms, which is not the same as a zero. */
typedef struct partial {
    float sum;
    bool any;
} partial;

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

/* The ops that take lists of ids, from LS_OP_LOOKUP to LS_OP_INDICATOR. */
float ls_reference_list(const cell *at);

/* Adds what one row of the batch gives to a cell of an LS_OP_SCATTER_SUM. */
void ls_reference_scatter_row(const cell *at, size_t row, partial *grain);

#endif
