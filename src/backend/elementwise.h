/* The formula of each element-wise op, which fixes its bits. The kernels compile it for vectors,
 * and the reference for one float. tests/backend/test_rules.c checks it against libm. */
#ifndef LS_BACKEND_ELEMENTWISE_H
#define LS_BACKEND_ELEMENTWISE_H

#include "base/math/functions.h"
#include "graph/op_table.h"

/* An op of one operand ignores `b`. */
LS_INLINE ls_vf ls_elementwise_formula(ls_op op, ls_vf a, ls_vf b)
{
    switch (op) {
        LS_CASES(LS_NON_ELEMENTWISE_OPS) break;
    case LS_OP_BROADCAST: return a;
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
    case LS_OP_GREATER: return ls_vf_keep(a > b, ls_vf_splat(1));
    case LS_OP_EQUAL: return ls_vf_keep(a == b, ls_vf_splat(1));
    case LS_OP_KEEP: return ls_vf_keep(b != 0.0F, a);
    case LS_OP_CLEAR: return ls_vf_keep(b == 0.0F, a);
    case LS_OP_RELU_GRAD: return ls_vf_keep(b > 0.0F, a);
    case LS_OP_GELU_GRAD: return a * ls_vf_fma(b, ls_normal_density(b), ls_normal_probability(b));
    case LS_OP_TANH_GRAD: return a * ls_vf_fma(-b, b, ls_vf_splat(1));
    case LS_OP_SIGMOID_GRAD: return a * (b * (1.0F - b));
    }
    return ls_vf_splat(NAN);
}

#endif
