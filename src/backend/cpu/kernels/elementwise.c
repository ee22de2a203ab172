#include "backend/elementwise.h"
#include "backend/cpu/kernels/tile.h"

/* Walks down one vector's width of an operand. */
typedef struct reader {
    const float *at;
    size_t step;
    bool splat;
} reader;

LS_INLINE reader reader_at(const ls_operand *operand, size_t column)
{
    return (reader){.at = ls_view_at(operand->view, 0, operand->one_column ? 0 : column),
                    .step = operand->one_row ? 0 : LS_PANEL,
                    .splat = operand->one_column};
}

LS_INLINE ls_vf read_next(reader *from)
{
    const float *at = from->at;
    from->at += from->step;
    return from->splat ? ls_vf_splat(*at) : ls_vf_load(at);
}

LS_INLINE void map(ls_op op, const ls_block *out, const ls_operand *a, const ls_operand *b)
{
    const size_t rows = out->rows;
    for (size_t column = 0; column < out->columns; column += LS_LANES) {
        reader first = reader_at(a, column), second = reader_at(b, column);
        float *to = ls_view_at(out->view, 0, column);
        for (size_t row = 0; row < rows; row++)
            ls_vf_store(to + row * LS_PANEL,
                        ls_elementwise_formula(op, read_next(&first), read_next(&second)));
    }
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
