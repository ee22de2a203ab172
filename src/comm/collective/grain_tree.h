/* The top of the fixed tree over grains: how the sums of aligned blocks join into the total. */
#ifndef LS_COMM_COLLECTIVE_GRAIN_TREE_H
#define LS_COMM_COLLECTIVE_GRAIN_TREE_H

#include "base/numbers.h"

/* Values are summed and sent in whole cache lines. */
enum { LS_LINE_FLOATS = 16 };

/* Term `right` is added to term `left`, which then stands for both. */
typedef struct ls_join {
    size_t left, right;
} ls_join;

/* Writes the count - 1 joins of blocks that lie side by side, given the first grain of each. */
void ls_tree_joins(const size_t *firsts, size_t count, ls_join *joins);

/* Sums at least one term, and overwrites them all. `total` may be one of them. */
void ls_tree_sum(float *const *terms, const ls_join *joins, size_t count, size_t lines,
                 float *total);

/* `sum` may be either operand. */
void ls_add_lines(const float *left, const float *right, size_t lines, float *sum);

#endif
