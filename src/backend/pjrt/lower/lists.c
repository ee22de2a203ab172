/* The ops that take lists of ids. Their stacks are [row, place in the list, column]. */
#include "backend/pjrt/lower/lowering.h"

/* [row, place], as a stack with one column. */
static hlo_value by_place(hlo_value matrix)
{
    return ls_hlo_reshape(matrix, HLO_STACK(HLO_F32, matrix.type.dims[0], matrix.type.dims[1], 1));
}

/* [row, column], as a stack with one place. */
static hlo_value for_every_place(hlo_value matrix)
{
    return ls_hlo_reshape(matrix, HLO_STACK(HLO_F32, matrix.type.dims[0], 1, matrix.type.dims[1]));
}

static hlo_value sum_places(hlo_value stack)
{
    return ls_hlo_reshape(ls_hlo_sum(stack, 1),
                          HLO_MATRIX(HLO_F32, stack.type.dims[0], stack.type.dims[2]));
}

static hlo_value as_column(hlo_value ids)
{
    return ls_hlo_reshape(ids, HLO_MATRIX(HLO_I32, hlo_size(ids.type), 1));
}

/* Which ids count, for a lookup or a combiner or its gradient. */
static hlo_value present_mask(ls_lowering *in, const ls_tensor *op, hlo_value ids,
                              size_t table_rows)
{
    const hlo_value known = ls_lower_is_below(ids, table_rows);
    const bool weighs = op->op == LS_OP_COMBINE || op->op == LS_OP_COMBINE_GRAD;
    if (!weighs || op->index == LS_COMBINE_SUM) return known;
    const hlo_value weightless = hlo_is(ls_lower_whole(in, op->operands[2]), "LE", 0);
    return hlo_and(known, ls_hlo_unary("not", weightless));
}

typedef struct listed {
    hlo_value present, rows; /* an absent id's row is zeros */
} listed;

/* Those at the ls_sequence_places of each list, with -1 for any that is absent. */
static hlo_value sequence_ids(hlo_value ids, size_t size, size_t length)
{
    ls_hlo *hlo = ids.hlo;
    const size_t rows = ids.type.dims[0], width = ids.type.dims[1];
    const hlo_value known = ls_lower_is_below(ids, size);
    const hlo_value ends = hlo_plus(ls_hlo_iota(hlo, HLO_MATRIX(HLO_F32, rows, width), 1), 1);
    const hlo_value end = ls_hlo_convert(ls_hlo_maximum(hlo_keep(known, ends), 1), HLO_I32);
    const hlo_value excess = hlo_plus(end, -(double)length);
    const hlo_value first = ls_hlo_binary("maximum", excess, hlo_like(excess, 0));
    const hlo_type type = HLO_MATRIX(HLO_I32, rows, length);
    const hlo_value places = hlo_add(first, ls_hlo_iota(hlo, type, 1));
    const hlo_value starts = hlo_times(ls_hlo_iota(hlo, type, 0), (double)width);
    const hlo_value all = as_column(ls_hlo_select(known, ids, hlo_like(ids, -1)));
    const hlo_value taken =
        ls_hlo_reshape(ls_hlo_gather(all, as_column(hlo_add(starts, places))), type);
    const hlo_value inside = ls_hlo_compare(places, "LT", end);
    return ls_hlo_select(inside, taken, hlo_like(taken, -1));
}

static listed look_up(ls_lowering *in, const ls_tensor *op)
{
    const hlo_value table = ls_lower_whole(in, op->operands[0]);
    hlo_value ids = ls_lower_ids(in, op->operands[1], op->operands[0]);
    if (op->op == LS_OP_SEQUENCE) ids = sequence_ids(ids, table.type.dims[0], op->width);
    const hlo_value present = by_place(present_mask(in, op, ids, table.type.dims[0]));
    const hlo_value rows =
        ls_hlo_reshape(ls_hlo_gather(table, as_column(ids)),
                       HLO_STACK(HLO_F32, ids.type.dims[0], ids.type.dims[1], table.type.dims[1]));
    return (listed){.present = present, .rows = hlo_keep(present, rows)};
}

hlo_value ls_lower_lookup(ls_lowering *in, const ls_tensor *op)
{
    return sum_places(look_up(in, op).rows);
}

hlo_value ls_lower_sequence(ls_lowering *in, const ls_tensor *op)
{
    const hlo_value rows =
        op->op == LS_OP_SEQUENCE ? look_up(in, op).rows : ls_lower_whole(in, op->operands[2]);
    return ls_hlo_reshape(rows, ls_lower_type(in, op));
}

hlo_value ls_lower_id_values(ls_lowering *in, const ls_tensor *op)
{
    const hlo_value ids = ls_lower_ids(in, op->operands[0], NULL);
    return ls_hlo_convert(sequence_ids(ids, op->index, op->columns), HLO_F32);
}

static hlo_value shares_of(ls_lowering *in, const ls_tensor *op, hlo_value present)
{
    const hlo_value weights = hlo_keep(present, by_place(ls_lower_whole(in, op->operands[2])));
    if (op->index == LS_COMBINE_SUM) return weights;
    const hlo_value total = op->index == LS_COMBINE_MEAN
                                ? ls_hlo_sum(weights, 1)
                                : hlo_sqrt(ls_hlo_sum(hlo_multiply(weights, weights), 1));
    const hlo_value empty = hlo_is(total, "EQ", 0);
    return hlo_divide(weights, ls_hlo_select(empty, hlo_like(total, 1), total));
}

hlo_value ls_lower_combine(ls_lowering *in, const ls_tensor *op)
{
    const listed list = look_up(in, op);
    hlo_value factor = shares_of(in, op, list.present), squares = {0}, cut = {0};
    if (op->value != 0) {
        squares = ls_hlo_sum(hlo_multiply(list.rows, list.rows), 2);
        const hlo_value length = hlo_sqrt(squares);
        cut = hlo_is(length, "GT", (double)op->value);
        const hlo_value shortened = hlo_divide(hlo_times(factor, (double)op->value), length);
        factor = ls_hlo_select(cut, shortened, factor);
    }
    if (op->op == LS_OP_COMBINE) return sum_places(hlo_multiply(factor, list.rows));

    hlo_value dy = for_every_place(ls_lower_whole(in, op->operands[3]));
    if (cut.hlo) { /* a row that was cut keeps its length, so what lies along it is taken out */
        const hlo_value along = hlo_divide(ls_hlo_sum(hlo_multiply(list.rows, dy), 2), squares);
        dy = hlo_subtract(dy, hlo_multiply(hlo_keep(cut, along), list.rows));
    }
    return ls_hlo_reshape(hlo_multiply(factor, dy), ls_lower_type(in, op));
}

hlo_value ls_lower_list_size(ls_lowering *in, const ls_tensor *op)
{
    const hlo_value known = ls_lower_is_below(ls_lower_ids(in, op->operands[0], NULL), op->index);
    const hlo_value count = ls_hlo_sum(ls_hlo_convert(known, HLO_F32), 1);
    return ls_hlo_binary("maximum", count, hlo_like(count, 1));
}

hlo_value ls_lower_indicator(ls_lowering *in, const ls_tensor *op)
{
    const hlo_value ids = by_place(ls_lower_ids(in, op->operands[0], NULL));
    const hlo_type stack = HLO_STACK(HLO_I32, ids.type.dims[0], ids.type.dims[1], op->columns);
    const hlo_value hits = ls_hlo_compare(ls_hlo_iota(in->hlo, stack, 2), "EQ", ids);
    if (op->operand_count == 1) return sum_places(ls_hlo_convert(hits, HLO_F32));
    return sum_places(hlo_keep(hits, by_place(ls_lower_whole(in, op->operands[1]))));
}

/* Only lists the terms, in the order of their rows, with -1 for the ids that do not count. */
void ls_lower_scatter(ls_lowering *in, const ls_tensor *scatter)
{
    const ls_tensor *table = ls_lowered_table_of(in->lowered, scatter);
    const size_t pairs = scatter->operand_count / 2, rows = in->lowered->rows,
                 count = rows * ls_ids_per_row(scatter);
    ls_lowered *out = &in->tensors[scatter->number];
    const hlo_type all_terms = HLO_MATRIX(HLO_F32, count, scatter->columns);
    hlo_value *ids = LS_NEW(&in->arena, hlo_value, 2 * pairs);
    if (!ids) {
        out->whole = ls_hlo_declare(in->hlo, all_terms);
        out->ids = ls_hlo_declare(in->hlo, HLO_MATRIX(HLO_I32, count, 1));
        return;
    }
    hlo_value *terms = ids + pairs;
    for (size_t i = 0; i < pairs; i++) {
        const ls_tensor *list = scatter->operands[2 * i], *gradient = scatter->operands[2 * i + 1];
        const bool own_terms = ls_term_spacing(gradient) > 0;
        const size_t length = ls_term_count(list, gradient),
                     size = ls_lowered_table_rows(in->lowered, table);
        const hlo_type stack = HLO_STACK(HLO_F32, rows, length, scatter->columns);
        hlo_value fed = ls_lower_ids(in, list, table);
        if (gradient->op == LS_OP_SEQUENCE_GRAD) fed = sequence_ids(fed, size, length);
        const hlo_value present = present_mask(in, own_terms ? gradient : scatter, fed, size);
        ids[i] = ls_hlo_select(present, fed, hlo_like(fed, -1));
        terms[i] = ls_lower_whole(in, gradient);
        terms[i] = own_terms ? ls_hlo_reshape(terms[i], stack)
                             : ls_hlo_stretch(for_every_place(terms[i]), stack);
    }
    out->ids = as_column(ls_hlo_concat(ids, pairs, 1));
    out->whole = ls_hlo_reshape(ls_hlo_concat(terms, pairs, 1), all_terms);
}
