#include "backend/elementwise.h"
#include "backend/cpu/kernels/tile.h"

/* Walks down one panel of an operand. */
typedef struct reader {
    const float *at;
    size_t step;
} reader;

LS_INLINE reader reader_at(const ls_operand *operand, size_t column)
{
    return (reader){.at = ls_view_at(operand->view, 0, operand->one_column ? 0 : column),
                    .step = operand->one_row ? 0 : LS_PANEL};
}

LS_INLINE ls_vf value_of(reader from, size_t lane, bool splat)
{
    return splat ? ls_vf_splat(*from.at) : ls_vf_load(from.at + lane);
}

/* It takes each cache line once, as a tall tile does not stay in L1. */
LS_INLINE void map_panels(ls_op op, const ls_block *out, const ls_operand *a, const ls_operand *b,
                          bool splats_a, bool splats_b)
{
    const size_t rows = out->rows;
    for (size_t column = 0; column < out->columns; column += LS_PANEL) {
        reader first = reader_at(a, column), second = reader_at(b, column);
        float *to = ls_view_at(out->view, 0, column);
        const size_t lanes = out->columns - column;
        for (size_t row = 0; row < rows; row++, first.at += first.step, second.at += second.step) {
#pragma GCC unroll 2
            for (size_t lane = 0; lane < LS_PANEL; lane += LS_LANES) {
                if (lane >= lanes) break;
                ls_vf_store(to + row * LS_PANEL + lane,
                            ls_elementwise_formula(op, value_of(first, lane, splats_a),
                                                   value_of(second, lane, splats_b)));
            }
        }
    }
}

LS_INLINE void map(ls_op op, const ls_block *out, const ls_operand *a, const ls_operand *b)
{
    if (a->one_column || b->one_column)
        map_panels(op, out, a, b, a->one_column, b->one_column);
    else
        map_panels(op, out, a, b, false, false);
}

/* A loop of its own for each op. */
#define MAP(op, ...) \
    case op: map(op, &out, &a, &b); break;

void LS_FOR_ISA(ls_elementwise)(ls_op op, ls_block out, ls_operand a, ls_operand b)
{
    switch (op) {
        LS_ELEMENTWISE_OPS(MAP)
        LS_CASES(LS_NON_ELEMENTWISE_OPS) break;
    }
}
