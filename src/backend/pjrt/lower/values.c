/* Where an op finds its operands: in its own stage, in an argument, or on the other cores. */
#include "backend/pjrt/lower/lowering.h"

hlo_value ls_lower_argument(ls_lowering *in, ls_arg_spec arg, hlo_type type)
{
    ls_buffer *arguments = &in->lowered->stages[in->stage].arguments;
    const ls_arg_spec *known = arguments->data;
    for (size_t i = 0; i < ls_arg_count(arguments); i++)
        if (known[i].kind == arg.kind && known[i].tensor == arg.tensor &&
            known[i].table == arg.table && known[i].index == arg.index)
            return known[i].value;
    arg.value = ls_hlo_declare(in->hlo, type);
    in->hlo->failed |= !ls_buffer_append(arguments, &arg, sizeof arg);
    return arg.value;
}

/* This step's layer of an argument that has one for each. */
static hlo_value layer(ls_lowering *in, ls_arg_spec arg, hlo_type type)
{
    hlo_value stack = ls_lower_argument(
        in, arg, HLO_STACK(type.kind, in->lowered->steps, type.dims[0], type.dims[1]));
    if (in->step.hlo) stack = ls_hlo_slice_at(stack, 0, in->step, 1);
    return ls_hlo_reshape(stack, type);
}

hlo_value ls_lower_number(ls_lowering *in, size_t index)
{
    const hlo_value all = layer(in, (ls_arg_spec){.kind = LS_ARG_NUMBERS},
                                HLO_MATRIX(HLO_F32, 1, in->lowered->number_count));
    return ls_hlo_reshape(ls_hlo_slice(all, 1, index, 1), HLO_SCALAR(HLO_F32));
}

hlo_value ls_lower_word(ls_lowering *in, ls_step_word word, hlo_kind kind)
{
    const hlo_value all =
        layer(in, (ls_arg_spec){.kind = LS_ARG_WORDS}, HLO_MATRIX(HLO_U32, 1, LS_WORD_COUNT));
    return ls_hlo_convert(ls_hlo_reshape(ls_hlo_slice(all, 1, word, 1), HLO_SCALAR(HLO_U32)), kind);
}

hlo_value ls_lower_is_real(ls_lowering *in)
{
    if (in->is_real.hlo) return in->is_real;
    const hlo_value row = ls_hlo_iota(in->hlo, HLO_MATRIX(HLO_I32, in->lowered->rows, 1), 0);
    return in->is_real = ls_hlo_compare(row, "LT", ls_lower_word(in, LS_WORD_REAL_ROWS, HLO_I32));
}

/* The terms of a table's gradient lie side by side, without the CPU's gaps. */
hlo_type ls_lower_type(const ls_lowering *in, const ls_tensor *tensor)
{
    const size_t spacing = ls_term_spacing(tensor);
    const size_t columns =
        spacing > 0 ? tensor->columns / spacing * tensor->operands[0]->columns : tensor->columns;
    return HLO_MATRIX(tensor->op == LS_OP_IDS ? HLO_I32 : HLO_F32,
                      tensor->rows == LS_BATCH ? in->lowered->rows * ls_positions(tensor)
                                               : tensor->rows,
                      columns);
}

hlo_value ls_lower_repeat(hlo_value rows, size_t times)
{
    const size_t count = rows.type.dims[0], columns = rows.type.dims[1];
    if (times == 1) return rows;
    const hlo_value stack = ls_hlo_reshape(rows, HLO_STACK(HLO_F32, count, 1, columns));
    return ls_hlo_reshape(ls_hlo_stretch(stack, HLO_STACK(HLO_F32, count, times, columns)),
                          HLO_MATRIX(HLO_F32, count * times, columns));
}

static hlo_type lower_part_type(const ls_lowering *in, const ls_tensor *variable)
{
    const size_t cores = ls_shares_variable(in, variable) ? in->lowered->layout.cores : 1;
    return HLO_MATRIX(HLO_F32, variable->rows, variable->columns / cores);
}

hlo_value ls_lower_part(ls_lowering *in, const ls_tensor *variable, size_t part)
{
    hlo_value *value = &in->tensors[variable->number].parts[part];
    if (!value->hlo)
        *value = ls_lower_argument(
            in, (ls_arg_spec){.kind = LS_ARG_PART, .tensor = variable, .index = part},
            lower_part_type(in, variable));
    return *value;
}

static hlo_value lower_read(ls_lowering *in, const ls_tensor *variable)
{
    const ls_program *program = in->lowered->program;
    if (ls_is_pulled(in->lowered, variable))
        return ls_lower_argument(
            in, (ls_arg_spec){.kind = LS_ARG_GATHERED_ROWS, .tensor = variable},
            HLO_MATRIX(HLO_F32, ls_lowered_table_rows(in->lowered, variable), variable->columns));
    const ls_variable_buffer *buffer = ls_weights_find(program->weights, variable->variable->name);
    return ls_lower_part(in, variable, program->serving ? buffer->variable->serving_part : 0);
}

hlo_value ls_lower_ids(ls_lowering *in, const ls_tensor *ids, const ls_tensor *table)
{
    const bool places = table && ls_is_pulled(in->lowered, table);
    return layer(in,
                 (ls_arg_spec){.kind = LS_ARG_FEED, .tensor = ids, .table = places ? table : NULL},
                 ls_lower_type(in, ids));
}

/* Each stage makes these again, so none is carried. */
static hlo_value source(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_type type = ls_lower_type(in, tensor);
    switch (tensor->op) {
        LS_CASES(LS_ELEMENTWISE_OPS)
        LS_CASES(LS_ROW_OPS)
        LS_CASES(LS_POSITION_OPS) LS_CASES(LS_SUM_OPS) LS_CASES(LS_WRITE_OPS) break;
    case LS_OP_VARIABLE:
        if (!ls_shares_variable(in, tensor)) return lower_read(in, tensor);
        return ls_hlo_all_gather(lower_read(in, tensor), 1, ls_across_cores(in));
    case LS_OP_CONSTANT: return ls_hlo_fill(in->hlo, type, (double)tensor->value);
    case LS_OP_COLUMN_NUMBER: return ls_hlo_iota(in->hlo, type, 1);
    case LS_OP_ROW_NUMBER: {
        const hlo_value first = ls_lower_word(in, LS_WORD_FIRST_ROW, HLO_F32);
        return hlo_add(first, ls_hlo_iota(in->hlo, type, 0));
    }
    case LS_OP_ROW_COUNT:
    case LS_OP_AVERAGE_RATE:
        return ls_hlo_reshape(ls_lower_number(in, in->lowered->tensor_plans[tensor->number].number),
                              type);
    case LS_OP_INPUT:
    case LS_OP_IDS: return layer(in, (ls_arg_spec){.kind = LS_ARG_FEED, .tensor = tensor}, type);
    }
    return (hlo_value){0};
}

static hlo_value carried(ls_lowering *in, const ls_tensor *tensor, size_t index, hlo_type type)
{
    in->lowered->tensor_plans[tensor->number].carried = true;
    return ls_lower_argument(
        in, (ls_arg_spec){.kind = LS_ARG_CARRIED, .tensor = tensor, .index = index}, type);
}

hlo_value ls_lower_whole(ls_lowering *in, const ls_tensor *tensor)
{
    ls_lowered *known = &in->tensors[tensor->number];
    if (known->whole.hlo) return known->whole;
    if (tensor->operand_count == 0) return known->whole = source(in, tensor);
    if (in->lowered->tensor_plans[tensor->number].stage < in->stage)
        return known->whole = carried(in, tensor, 0, ls_lower_type(in, tensor));
    return known->whole = ls_hlo_all_gather(known->share, 1, ls_across_cores(in));
}

hlo_value ls_lower_share(ls_lowering *in, const ls_tensor *tensor)
{
    ls_lowered *known = &in->tensors[tensor->number];
    if (known->share.hlo) return known->share;
    if (ls_shares_variable(in, tensor)) return lower_read(in, tensor);
    const size_t columns = tensor->columns / in->lowered->layout.cores;
    const hlo_value first = hlo_times(ls_lower_word(in, LS_WORD_CORE, HLO_I32), (double)columns);
    return known->share = ls_hlo_slice_at(ls_lower_whole(in, tensor), 1, first, columns);
}

const ls_lowered *ls_lower_terms(ls_lowering *in, const ls_tensor *scatter)
{
    ls_lowered *known = &in->tensors[scatter->number];
    if (known->ids.hlo) return known;
    const size_t count = in->lowered->tensor_plans[scatter->number].exchanged
                             ? ls_lowered_most_summed(in->lowered, scatter)
                             : in->lowered->rows * ls_ids_per_row(scatter);
    known->whole = carried(in, scatter, 0, HLO_MATRIX(HLO_F32, count, scatter->columns));
    known->ids = carried(in, scatter, 1, HLO_MATRIX(HLO_I32, count, 1));
    return known;
}
