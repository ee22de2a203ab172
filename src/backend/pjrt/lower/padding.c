#include "backend/pjrt/lower/lowering.h"

static ls_padding padding_of(const ls_lowering *in, const ls_tensor *tensor)
{
    if (tensor->rows != LS_BATCH) return LS_PADDED_FINITELY;
    return tensor->op == LS_OP_INPUT ? LS_PADDED_WITH_ZEROS : in->tensors[tensor->number].padding;
}

static ls_padding least_of_operands(const ls_lowering *in, const ls_tensor *tensor)
{
    ls_padding least = LS_PADDED_WITH_ZEROS;
    for (size_t i = 0; i < tensor->operand_count; i++)
        least = (ls_padding)ls_min(least, padding_of(in, tensor->operands[i]));
    return least;
}

static ls_padding infer(const ls_lowering *in, const ls_tensor *tensor)
{
    switch (tensor->op) {
    case LS_OP_LOOKUP:
    case LS_OP_COMBINE:
    case LS_OP_INDICATOR: return LS_PADDED_WITH_ZEROS; /* its ids are absent */
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK:
    case LS_OP_RELU_GRAD: return padding_of(in, tensor->operands[0]);
    case LS_OP_RELU:
    case LS_OP_GELU:
    case LS_OP_TANH:
    case LS_OP_DROPOUT:
    case LS_OP_SLICE:
    case LS_OP_CONCAT:
    case LS_OP_ADD:
    case LS_OP_SUBTRACT:
    case LS_OP_MULTIPLY: return least_of_operands(in, tensor);
    default: return LS_PADDED_ANYHOW;
    }
}

void ls_note_padding(ls_lowering *in, const ls_tensor *tensor)
{
    in->tensors[tensor->number].padding = infer(in, tensor);
}

/* The cleared value replaces the tensor, since nothing wants its padding. */
void ls_require_padding(ls_lowering *in, const ls_tensor *tensor, ls_padding least)
{
    if (padding_of(in, tensor) >= least) return;
    const hlo_value whole = ls_lower_whole(in, tensor);
    in->tensors[tensor->number] = (ls_lowered){.whole = hlo_keep(ls_lower_is_real(in), whole),
                                               .padding = LS_PADDED_WITH_ZEROS};
}
