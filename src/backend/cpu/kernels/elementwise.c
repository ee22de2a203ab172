#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

LS_INLINE ls_vf compute(ls_op op, ls_vf a, ls_vf b)
{
    switch (op) {
    case LS_OP_NEGATE: return -a;
    case LS_OP_SQRT: return ls_vf_sqrt(a);
    case LS_OP_EXP: return ls_exp(a);
    case LS_OP_LOG: return ls_log(a);
    case LS_OP_RELU: return ls_relu(a);
    case LS_OP_GELU: return a * ls_normal_probability(a);
    case LS_OP_TANH: return ls_tanh(a);
    case LS_OP_SIGMOID: return ls_sigmoid(a);
    case LS_OP_ADD: return a + b;
    case LS_OP_SUBTRACT: return a - b;
    case LS_OP_MULTIPLY: return a * b;
    case LS_OP_DIVIDE: return a / b;
    case LS_OP_SIGMOID_LOSS: return ls_vf_fma(-a, b, ls_relu(a)) + ls_log1p(ls_exp(-ls_vf_abs(a)));
    case LS_OP_RELU_GRAD: return ls_vf_keep(b > 0.0F, a);
    case LS_OP_GELU_GRAD: return a * ls_vf_fma(b, ls_normal_density(b), ls_normal_probability(b));
    case LS_OP_TANH_GRAD: return a * ls_vf_fma(-b, b, ls_vf_splat(1));
    case LS_OP_SIGMOID_GRAD: return a * (b * (1.0F - b));
    default: return a;
    }
}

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
            ls_vf_store(to + row * LS_PANEL, compute(op, read_next(&first), read_next(&second)));
    }
}

/* A loop of its own for each op. */
#define MAP(op) \
    case op: map(op, &out, &a, &b); break

void LS_FOR_ISA(ls_elementwise)(ls_op op, ls_block out, ls_operand a, ls_operand b)
{
    switch (op) {
        MAP(LS_OP_NEGATE);
        MAP(LS_OP_SQRT);
        MAP(LS_OP_EXP);
        MAP(LS_OP_LOG);
        MAP(LS_OP_RELU);
        MAP(LS_OP_GELU);
        MAP(LS_OP_TANH);
        MAP(LS_OP_SIGMOID);
        MAP(LS_OP_ADD);
        MAP(LS_OP_SUBTRACT);
        MAP(LS_OP_MULTIPLY);
        MAP(LS_OP_DIVIDE);
        MAP(LS_OP_SIGMOID_LOSS);
        MAP(LS_OP_RELU_GRAD);
        MAP(LS_OP_GELU_GRAD);
        MAP(LS_OP_TANH_GRAD);
        MAP(LS_OP_SIGMOID_GRAD);
    default: map(LS_OP_BROADCAST, &out, &a, &b); break;
    }
}
