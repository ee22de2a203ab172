#include "backend/reference/formulas.h"

#include "base/functions.h"

float ls_reference_elementwise(ls_op op, float a, float b)
{
    switch (op) {
    case LS_OP_NEGATE: return -a;
    case LS_OP_SQRT: return sqrtf(a);
    case LS_OP_EXP: return ls_exp(a);
    case LS_OP_LOG: return ls_log(a);
    case LS_OP_RELU: return a < 0 ? 0 : a;
    case LS_OP_GELU: return a * ls_normal_probability(a);
    case LS_OP_TANH: return ls_tanh(a);
    case LS_OP_SIGMOID: return ls_sigmoid(a);
    case LS_OP_ADD: return a + b;
    case LS_OP_SUBTRACT: return a - b;
    case LS_OP_MULTIPLY: return a * b;
    case LS_OP_DIVIDE: return a / b;
    case LS_OP_SIGMOID_LOSS: return fmaf(-a, b, a < 0 ? 0 : a) + ls_log1p(ls_exp(-fabsf(a)));
    case LS_OP_RELU_GRAD: return b > 0 ? a : 0;
    case LS_OP_GELU_GRAD: return a * fmaf(b, ls_normal_density(b), ls_normal_probability(b));
    case LS_OP_TANH_GRAD: return a * fmaf(-b, b, 1);
    case LS_OP_SIGMOID_GRAD: return a * (b * (1 - b));
    default: return a;
    }
}

static float flush(float state)
{
    return fabsf(state) < LS_SMALLEST_STATE ? 0 : state;
}

void ls_reference_update(const ls_update *update, float gradient, float *parts)
{
    if (update->shrink != 0) parts[0] = fmaf(update->shrink, parts[0], parts[0]);
    switch (update->rule) {
    case LS_SGD: parts[0] = fmaf(-update->rate, gradient, parts[0]); break;
    case LS_MOMENTUM:
        parts[1] = flush(fmaf(update->keep[0], parts[1], -update->rate * gradient));
        parts[0] += parts[1];
        break;
    case LS_ADAGRAD:
        parts[1] = fmaf(gradient, gradient, parts[1]);
        parts[0] -= update->rate * gradient / (sqrtf(parts[1]) + update->epsilon);
        break;
    case LS_ADAM:
        parts[1] = flush(fmaf(update->keep[0], parts[1], update->take[0] * gradient));
        parts[2] = flush(fmaf(update->keep[1], parts[2], update->take[1] * gradient * gradient));
        parts[0] -= update->rate * parts[1] / (sqrtf(parts[2]) + update->epsilon);
        break;
    }
}
