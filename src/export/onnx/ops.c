#include "export/onnx/ops.h"

#include <math.h>

#include "backend/param_store.h"
#include "export/onnx/positions.h"
#include "graph/training_ops.h"

static const char *operand(const ls_onnx_translation *self, const ls_tensor *tensor, size_t which)
{
    return self->values[tensor->operands[which]->number];
}

static const char *number(ls_onnx *onnx, double value)
{
    return ls_onnx_scalar(onnx, LS_ONNX_FLOAT, value);
}

static const char *constant(ls_onnx *onnx, float value)
{
    void *place = NULL;
    const char *name = ls_onnx_constant(onnx, LS_ONNX_FLOAT, (const size_t[]){1, 1}, 2, &place);
    if (place) *(float *)place = value;
    return name;
}

/* ONNX counts a negative index from the end, so one more row of zeros in a table serves the id -1.
 */
static ls_status variable(const ls_onnx_translation *self, const ls_tensor *tensor,
                          const char **out, ls_error *err)
{
    const ls_variable_buffer *buffer = NULL;
    LS_TRY(ls_weights_match(self->weights, tensor->variable, &buffer, err));
    const size_t shape[] = {tensor->rows + ls_is_table(tensor), tensor->columns};
    void *values = NULL;
    *out = ls_onnx_constant(self->onnx, LS_ONNX_FLOAT, shape, 2, &values);
    return values ? ls_variable_buffer_get(buffer, buffer->variable->serving_part,
                                           (ls_range){0, tensor->rows}, values, err)
                  : LS_OK;
}

/* The ids, with -1 for any from `limit` on, as a model_fn may make a table that is too short. */
static const char *ids_below(const ls_onnx_translation *self, const ls_tensor *ids, size_t limit)
{
    ls_onnx *onnx = self->onnx;
    const char *all = self->values[ids->number];
    if (self->features->transforms[ids->index].id_count <= limit) return all;
    const char *known =
        LS_ONNX(onnx, "Less", all, ls_onnx_scalar(onnx, LS_ONNX_INT64, (double)limit));
    return LS_ONNX(onnx, "Where", known, all, ls_onnx_scalar(onnx, LS_ONNX_INT64, -1));
}

/* 1 for each id that is there, and 0 for padding. */
static const char *present_mask(ls_onnx *onnx, const char *ids)
{
    const char *present = LS_ONNX(onnx, "Greater", ids, ls_onnx_scalar(onnx, LS_ONNX_INT64, -1));
    return ls_onnx_cast(onnx, present, LS_ONNX_FLOAT);
}

/* Each id's weight, and 0 for padding. Weights that are all one number fit lists of any length. */
static const char *weights_for(const ls_onnx_translation *self, const char *ids,
                               const ls_tensor *weights)
{
    if (weights->op == LS_OP_BROADCAST) weights = weights->operands[0];
    return LS_ONNX(self->onnx, "Mul", present_mask(self->onnx, ids), self->values[weights->number]);
}

static const char *length(ls_onnx *onnx, const char *x, int64_t axis, bool keeps_axis)
{
    return LS_ONNX(onnx, "Sqrt", ls_onnx_sum(onnx, LS_ONNX(onnx, "Mul", x, x), axis, keeps_axis));
}

static const char *combine(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    const char *rows = LS_ONNX(onnx, "Gather", operand(self, tensor, 0), ids);
    const char *shares = weights_for(self, ids, tensor->operands[2]);
    if (tensor->index != LS_COMBINE_SUM) {
        shares = LS_ONNX(onnx, "Relu", shares);
        const char *total = tensor->index == LS_COMBINE_MEAN ? ls_onnx_sum(onnx, shares, 1, true)
                                                             : length(onnx, shares, 1, true);
        const char *empty = LS_ONNX(onnx, "Equal", total, number(onnx, 0));
        total = LS_ONNX(onnx, "Where", empty, number(onnx, 1), total);
        shares = LS_ONNX(onnx, "Div", shares, total);
    }
    if (tensor->value != 0) {
        const char *most = number(onnx, (double)tensor->value);
        const char *longer = LS_ONNX(onnx, "Max", length(onnx, rows, 2, false), most);
        shares = LS_ONNX(onnx, "Mul", shares, LS_ONNX(onnx, "Div", most, longer));
    }
    shares = LS_ONNX(onnx, "Unsqueeze", shares, LS_ONNX_INTEGERS(onnx, 2));
    return ls_onnx_sum(onnx, LS_ONNX(onnx, "Mul", rows, shares), 1, false);
}

static const char *lookup(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    return ls_onnx_sum(onnx, LS_ONNX(onnx, "Gather", operand(self, tensor, 0), ids), 1, false);
}

static const char *sequence(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char *ids = ids_below(self, tensor->operands[1], tensor->operands[0]->rows);
    return LS_ONNX(self->onnx, "Gather", operand(self, tensor, 0),
                   ls_onnx_sequence_ids(self->onnx, ids, tensor->width));
}

static const char *id_values(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char *ids = ids_below(self, tensor->operands[0], tensor->index);
    return ls_onnx_cast(self->onnx, ls_onnx_sequence_ids(self->onnx, ids, tensor->columns),
                        LS_ONNX_FLOAT);
}

static const char *list_size(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[0], tensor->index);
    const char *count = ls_onnx_sum(onnx, present_mask(onnx, ids), 1, true);
    return LS_ONNX(onnx, "Max", count, number(onnx, 1));
}

/* Padding adds 0 to the last column. */
static const char *indicator(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    const char *ids = ids_below(self, tensor->operands[0], tensor->columns);
    const char *zeros =
        LS_ONNX(onnx, "ConstantOfShape", ls_onnx_shape_like(onnx, ids, tensor->columns));
    const char *weights = tensor->operand_count > 1 ? weights_for(self, ids, tensor->operands[1])
                                                    : present_mask(onnx, ids);
    const char *counts = LS_ONNX(onnx, "ScatterElements", zeros, ids, weights);
    ls_onnx_set_int(onnx, "axis", 1);
    ls_onnx_set_text(onnx, "reduction", "add");
    return counts;
}

static const char *concat(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    const char **parts = LS_NEW(&self->onnx->arena, const char *, tensor->operand_count);
    if (!parts) return NULL;
    for (size_t i = 0; i < tensor->operand_count; i++)
        parts[i] = operand(self, tensor, i);
    return ls_onnx_concat(self->onnx, parts, tensor->operand_count, -1);
}

static const char *broadcast(const ls_onnx_translation *self, const ls_tensor *tensor)
{
    ls_onnx *onnx = self->onnx;
    if (tensor->rows == LS_BATCH)
        return ls_onnx_expand(onnx, operand(self, tensor, 0), tensor, self->any_input);
    return LS_ONNX(onnx, "Expand", operand(self, tensor, 0),
                   LS_ONNX_INTEGERS(onnx, (int64_t)tensor->rows, (int64_t)tensor->columns));
}

static const char *gelu(ls_onnx *onnx, const char *x)
{
    const char *error = LS_ONNX(onnx, "Erf", LS_ONNX(onnx, "Mul", x, number(onnx, M_SQRT1_2)));
    const char *twice = LS_ONNX(onnx, "Mul", x, LS_ONNX(onnx, "Add", error, number(onnx, 1)));
    return LS_ONNX(onnx, "Mul", twice, number(onnx, 0.5));
}

static const char *sigmoid_loss(ls_onnx *onnx, const char *logits, const char *labels)
{
    const char *soft = LS_ONNX(onnx, "Softplus", logits);
    return LS_ONNX(onnx, "Sub", soft, LS_ONNX(onnx, "Mul", logits, labels));
}

static const char *keep(ls_onnx *onnx, const char *x, const char *condition, bool if_zero)
{
    const char *zero = number(onnx, 0), *is_zero = LS_ONNX(onnx, "Equal", condition, zero);
    return LS_ONNX(onnx, "Where", is_zero, if_zero ? x : zero, if_zero ? zero : x);
}

static const char *mean_of(ls_onnx *onnx, const char *x)
{
    x = LS_ONNX(onnx, "ReduceMean", x);
    LS_ONNX_SET_INTS(onnx, "axes", -1);
    return x;
}

static const char *normalize(ls_onnx *onnx, const ls_tensor *tensor, const char *x)
{
    const char *centred = LS_ONNX(onnx, "Sub", x, mean_of(onnx, x));
    const char *variance = mean_of(onnx, LS_ONNX(onnx, "Mul", centred, centred));
    variance = LS_ONNX(onnx, "Add", variance, number(onnx, (double)tensor->value));
    return LS_ONNX(onnx, "Div", centred, LS_ONNX(onnx, "Sqrt", variance));
}

static ls_status refuse_op(const ls_tensor *tensor, ls_error *err)
{
    return ls_fail(err, LS_UNSUPPORTED,
                   "the model's predictions use an op, '%s', that has no form in ONNX; "
                   "export it as safetensors",
                   ls_op_name(tensor->op));
}

static const char *softmax_loss(ls_onnx *onnx, const char *logits, const char *ids)
{
    const char *log = LS_ONNX(onnx, "GatherElements", LS_ONNX(onnx, "LogSoftmax", logits), ids);
    ls_onnx_set_int(onnx, "axis", 1);
    return LS_ONNX(onnx, "Neg", log);
}

ls_status ls_onnx_translate(const ls_onnx_translation *self, const ls_tensor *tensor, ls_error *err)
{
    ls_onnx *onnx = self->onnx;
    const char **out = &self->values[tensor->number];
    const char *a = tensor->operand_count > 0 ? operand(self, tensor, 0) : NULL,
               *b = tensor->operand_count > 1 ? operand(self, tensor, 1) : NULL;
    switch (tensor->op) {
    case LS_OP_INPUT:
    case LS_OP_IDS: break;
    case LS_OP_VARIABLE: return variable(self, tensor, out, err);
    case LS_OP_CONSTANT: *out = constant(onnx, tensor->value); break;
    case LS_OP_BROADCAST: *out = broadcast(self, tensor); break;
    case LS_OP_NEGATE: *out = LS_ONNX(onnx, "Neg", a); break;
    case LS_OP_SQRT: *out = LS_ONNX(onnx, "Sqrt", a); break;
    case LS_OP_EXP: *out = LS_ONNX(onnx, "Exp", a); break;
    case LS_OP_LOG: *out = LS_ONNX(onnx, "Log", a); break;
    case LS_OP_RELU: *out = LS_ONNX(onnx, "Relu", a); break;
    case LS_OP_TANH: *out = LS_ONNX(onnx, "Tanh", a); break;
    case LS_OP_SIGMOID: *out = LS_ONNX(onnx, "Sigmoid", a); break;
    case LS_OP_GELU: *out = gelu(onnx, a); break;
    case LS_OP_ADD: *out = LS_ONNX(onnx, "Add", a, b); break;
    case LS_OP_SUBTRACT: *out = LS_ONNX(onnx, "Sub", a, b); break;
    case LS_OP_MULTIPLY: *out = LS_ONNX(onnx, "Mul", a, b); break;
    case LS_OP_DIVIDE: *out = LS_ONNX(onnx, "Div", a, b); break;
    case LS_OP_SIGMOID_LOSS: *out = sigmoid_loss(onnx, a, b); break;
    case LS_OP_GREATER:
    case LS_OP_EQUAL:
        *out = LS_ONNX(onnx, tensor->op == LS_OP_EQUAL ? "Equal" : "Greater", a, b);
        *out = ls_onnx_cast(onnx, *out, LS_ONNX_FLOAT);
        break;
    case LS_OP_KEEP:
    case LS_OP_CLEAR: *out = keep(onnx, a, b, tensor->op == LS_OP_CLEAR); break;
    case LS_OP_RESHAPE: *out = ls_onnx_reshape(onnx, tensor, a); break;
    case LS_OP_TRANSPOSE: *out = ls_onnx_transpose(onnx, tensor, a); break;
    case LS_OP_TRIANGLE: *out = ls_onnx_triangle(onnx, tensor, a); break;
    case LS_OP_CONVOLVE:
    case LS_OP_SUM_POOL:
    case LS_OP_MAX_POOL: *out = ls_onnx_windows(onnx, tensor, a, b); break;
    case LS_OP_SUM_POOL_BACK:
        if (!ls_sums_whole_axes(tensor->window, tensor, tensor->operands[0]))
            return refuse_op(tensor, err);
        *out = ls_onnx_repeat(onnx, tensor, a);
        break;
    case LS_OP_SEQUENCE: *out = sequence(self, tensor); break;
    case LS_OP_ID_VALUES: *out = id_values(self, tensor); break;
    case LS_OP_NORMALIZE: *out = normalize(onnx, tensor, a); break;
    case LS_OP_LOG_SUM_EXP:
        *out = LS_ONNX(onnx, "ReduceLogSumExp", a);
        LS_ONNX_SET_INTS(onnx, "axes", -1);
        break;
    case LS_OP_PRODUCT:
    case LS_OP_MATMUL: *out = LS_ONNX(onnx, "MatMul", a, b); break;
    case LS_OP_CONCAT: *out = concat(self, tensor); break;
    case LS_OP_SLICE:
        *out = ls_onnx_columns(onnx, a, (ls_range){tensor->index, tensor->columns});
        break;
    case LS_OP_LOOKUP: *out = lookup(self, tensor); break;
    case LS_OP_COMBINE: *out = combine(self, tensor); break;
    case LS_OP_LIST_SIZE: *out = list_size(self, tensor); break;
    case LS_OP_INDICATOR: *out = indicator(self, tensor); break;
    case LS_OP_SOFTMAX: *out = ls_onnx_softmax(onnx, tensor, a, b); break;
    case LS_OP_SOFTMAX_LOSS: *out = softmax_loss(onnx, a, b); break;
    case LS_OP_SUM_COLUMNS: *out = ls_onnx_sum(onnx, a, -1, true); break;
    case LS_OP_SUM_ROWS:
        *out = ls_onnx_sum(onnx, a, 0, true);
        break;
        LS_CASES(LS_TRAINING_OPS)
        return refuse_op(tensor, err);
    }
    return LS_OK;
}
