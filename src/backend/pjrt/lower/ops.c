/* Each op as StableHLO, by the formulas of backend/elementwise.h and backend/reference, and what it
 * makes of the rows that pad a batch. */
#include "backend/pjrt/lower/lowering.h"
#include "base/math/functions.h"

/* The CPU's dropout masks, bit for bit: the generator of base/math/random.h, on tensors of words.
 */

typedef struct words {
    hlo_value v[4];
} words;

static hlo_value shifted(const char *op, hlo_value x, unsigned bits)
{
    return ls_hlo_binary(op, x, hlo_like(x, bits));
}

static void mix(hlo_value *a, hlo_value *b, unsigned bits)
{
    *a = hlo_add(*a, *b);
    const hlo_value high = shifted("shift_left", *b, bits);
    const hlo_value rotated =
        ls_hlo_binary("or", high, shifted("shift_right_logical", *b, 32 - bits));
    *b = ls_hlo_binary("xor", rotated, *a);
}

static void add_key(words *x, const uint32_t schedule[5], uint32_t turn)
{
    for (uint32_t i = 0; i < 4; i++)
        x->v[i] = hlo_plus(x->v[i], (uint32_t)(schedule[(turn + i) % 5] + (i == 3 ? turn : 0)));
}

static words threefry(ls_random_key key, words x)
{
    static const unsigned rotations[8][2] = {{R_32x4_0_0, R_32x4_0_1}, {R_32x4_1_0, R_32x4_1_1},
                                             {R_32x4_2_0, R_32x4_2_1}, {R_32x4_3_0, R_32x4_3_1},
                                             {R_32x4_4_0, R_32x4_4_1}, {R_32x4_5_0, R_32x4_5_1},
                                             {R_32x4_6_0, R_32x4_6_1}, {R_32x4_7_0, R_32x4_7_1}};
    const uint32_t schedule[] = {key.v[0], key.v[1], key.v[2], key.v[3],
                                 SKEIN_KS_PARITY32 ^ key.v[0] ^ key.v[1] ^ key.v[2] ^ key.v[3]};
    add_key(&x, schedule, 0);
    for (uint32_t round = 0; round < LS_RANDOM_ROUNDS; round++) {
        mix(&x.v[0], &x.v[round % 2 ? 3 : 1], rotations[round % 8][0]);
        mix(&x.v[2], &x.v[round % 2 ? 1 : 3], rotations[round % 8][1]);
        if (round % 4 == 3) add_key(&x, schedule, round / 4 + 1);
    }
    return x;
}

static hlo_value draw_mask(ls_lowering *in, const ls_dropout *dropout, const ls_tensor *x)
{
    enum { DRAWS = LS_DROPOUT_SPAN / LS_VIRTUAL_LANES };
    const size_t columns = x->columns, rows = in->lowered->rows * ls_positions(x),
                 spans = ls_ceil_div(columns, LS_DROPOUT_SPAN);
    const hlo_type calls = HLO_STACK(HLO_U32, rows, spans, LS_VIRTUAL_LANES);
    words position;
    position.v[0] = hlo_times(ls_hlo_iota(in->hlo, calls, 1), LS_VIRTUAL_LANES);
    position.v[0] = hlo_add(position.v[0], ls_hlo_iota(in->hlo, calls, 2));
    position.v[1] =
        hlo_times(ls_lower_word(in, LS_WORD_FIRST_ROW, HLO_U32), (double)ls_positions(x));
    position.v[1] = hlo_add(position.v[1], ls_hlo_iota(in->hlo, calls, 0));
    position.v[2] = ls_lower_word(in, LS_WORD_STEP_LOW, HLO_U32);
    position.v[3] = ls_lower_word(in, LS_WORD_STEP_HIGH, HLO_U32);
    const words drawn = threefry(dropout->key, position);

    hlo_value kept[DRAWS];
    for (unsigned draw = 0; draw < DRAWS; draw++) {
        const hlo_value word = drawn.v[draw / 2];
        const hlo_value half = draw % 2 ? shifted("shift_right_logical", word, 16)
                                        : hlo_and(word, hlo_like(word, 0xffff));
        kept[draw] = hlo_is(half, "GE", dropout->threshold);
    }
    const hlo_value all = ls_hlo_reshape(ls_hlo_concat(kept, DRAWS, 2),
                                         HLO_MATRIX(HLO_BOOL, rows, spans * LS_DROPOUT_SPAN));
    return ls_hlo_slice(all, 1, 0, columns);
}

/* A gradient has the stream of its forward op, and so its mask. */
static hlo_value lower_dropout(ls_lowering *in, const ls_tensor *dropout)
{
    const ls_dropout rule = ls_dropout_at(dropout, in->lowered->program->seed, 0);
    hlo_value *mask = &in->masks[dropout->index];
    if (!mask->hlo) *mask = draw_mask(in, &rule, dropout);
    return hlo_keep(*mask, hlo_times(ls_lower_whole(in, dropout->operands[0]), (double)rule.scale));
}

static hlo_value operand(ls_lowering *in, const ls_tensor *tensor, size_t which)
{
    return ls_lower_whole(in, tensor->operands[which]);
}

static hlo_value negate(hlo_value x)
{
    return ls_hlo_unary("negate", x);
}

static hlo_value exponential(hlo_value x)
{
    return ls_hlo_unary("exponential", x);
}

static hlo_value one_minus(hlo_value x)
{
    return hlo_subtract(hlo_like(x, 1), x);
}

static hlo_value relu(hlo_value x)
{
    return hlo_clear(hlo_is(x, "LT", 0), x);
}

static hlo_value normal_density(hlo_value x)
{
    return hlo_times(exponential(hlo_times(hlo_multiply(x, x), -0.5)), (double)LS_NORMAL_PEAK);
}

/* StableHLO has no erf, so this is the CPU's fit. */
static hlo_value normal_probability(hlo_value x)
{
    static const float fit[] = {LS_NORMAL_TAIL_FIT};
    const hlo_value t =
        hlo_divide(hlo_like(x, 1),
                   hlo_plus(hlo_times(ls_hlo_unary("abs", x), (double)LS_NORMAL_TAIL_SLOPE), 1));
    hlo_value sum = hlo_like(x, (double)fit[0]);
    for (size_t i = 1; i < LS_COUNT(fit); i++)
        sum = hlo_plus(hlo_multiply(sum, t), (double)fit[i]);
    const hlo_value tail = hlo_multiply(hlo_multiply(normal_density(x), t), sum);
    return ls_hlo_select(hlo_is(x, "LT", 0), tail, one_minus(tail));
}

static hlo_value sigmoid_loss(hlo_value logits, hlo_value labels)
{
    const hlo_value excess =
        ls_hlo_unary("log_plus_one", exponential(negate(ls_hlo_unary("abs", logits))));
    const hlo_value hinge = relu(logits);
    return hlo_add(hlo_subtract(hinge, hlo_multiply(logits, labels)), excess);
}

static hlo_value gelu_slope(hlo_value x)
{
    const hlo_value probability = normal_probability(x);
    return hlo_add(hlo_multiply(x, normal_density(x)), probability);
}

static hlo_value elementwise(ls_op op, hlo_value a, hlo_value b)
{
    switch (op) {
        LS_CASES(LS_NON_ELEMENTWISE_OPS) break;
    case LS_OP_BROADCAST: return a;
    case LS_OP_NEGATE: return negate(a);
    case LS_OP_SQRT: return hlo_sqrt(a);
    case LS_OP_EXP: return exponential(a);
    case LS_OP_LOG: return ls_hlo_unary("log", a);
    case LS_OP_RELU: return relu(a);
    case LS_OP_GELU: return hlo_multiply(a, normal_probability(a));
    case LS_OP_TANH: return ls_hlo_unary("tanh", a);
    case LS_OP_SIGMOID: return ls_hlo_unary("logistic", a);
    case LS_OP_ADD: return hlo_add(a, b);
    case LS_OP_SUBTRACT: return hlo_subtract(a, b);
    case LS_OP_MULTIPLY: return hlo_multiply(a, b);
    case LS_OP_DIVIDE: return hlo_divide(a, b);
    case LS_OP_SIGMOID_LOSS: return sigmoid_loss(a, b);
    case LS_OP_GREATER: return ls_hlo_convert(ls_hlo_compare(a, "GT", b), HLO_F32);
    case LS_OP_EQUAL: return ls_hlo_convert(ls_hlo_compare(a, "EQ", b), HLO_F32);
    case LS_OP_KEEP: return hlo_clear(hlo_is(b, "EQ", 0), a);
    case LS_OP_CLEAR: return hlo_keep(hlo_is(b, "EQ", 0), a);
    case LS_OP_RELU_GRAD: return hlo_keep(hlo_is(b, "GT", 0), a);
    case LS_OP_GELU_GRAD: return hlo_multiply(a, gelu_slope(b));
    case LS_OP_TANH_GRAD: return hlo_multiply(a, one_minus(hlo_multiply(b, b)));
    case LS_OP_SIGMOID_GRAD: return hlo_multiply(a, hlo_multiply(b, one_minus(b)));
    }
    return (hlo_value){0};
}

static ls_row_padding padding_of(const ls_lowering *in, const ls_tensor *tensor)
{
    if (tensor->rows != LS_BATCH) return LS_PADDED_FINITELY;
    return tensor->op == LS_OP_INPUT ? LS_PADDED_WITH_ZEROS : in->tensors[tensor->number].padding;
}

static ls_row_padding least_of_operands(const ls_lowering *in, const ls_tensor *tensor)
{
    ls_row_padding least = LS_PADDED_WITH_ZEROS;
    for (size_t i = 0; i < tensor->operand_count; i++)
        least = (ls_row_padding)ls_min(least, padding_of(in, tensor->operands[i]));
    return least;
}

/* LS_PADDED_ANYHOW is always right, and may cost a pass to clear the rows. */
static ls_row_padding infer_padding(const ls_lowering *in, const ls_tensor *tensor)
{
    switch (tensor->op) {
    case LS_OP_LOOKUP:
    case LS_OP_COMBINE:
    case LS_OP_SEQUENCE:
    case LS_OP_INDICATOR: return LS_PADDED_WITH_ZEROS; /* its ids are absent */
    case LS_OP_MATMUL:
    case LS_OP_MATMUL_BACK:
    case LS_OP_KEEP:
    case LS_OP_CLEAR:
    case LS_OP_RESHAPE:
    case LS_OP_TRANSPOSE:
    case LS_OP_TRIANGLE:
    case LS_OP_TRIANGLE_BACK:
    case LS_OP_CONVOLVE:
    case LS_OP_CONVOLVE_BACK:
    case LS_OP_SUM_POOL:
    case LS_OP_SUM_POOL_BACK:
    case LS_OP_MAX_POOL:
    case LS_OP_MAX_POOL_BACK:
    case LS_OP_RELU_GRAD: return padding_of(in, tensor->operands[0]);
    case LS_OP_RELU:
    case LS_OP_GELU:
    case LS_OP_TANH:
    case LS_OP_DROPOUT:
    case LS_OP_SLICE:
    case LS_OP_CONCAT:
    case LS_OP_ADD:
    case LS_OP_SUBTRACT:
    case LS_OP_PRODUCT:
    case LS_OP_MULTIPLY: return least_of_operands(in, tensor);
    case LS_OP_BROADCAST:
    case LS_OP_NEGATE:
    case LS_OP_SQRT:
    case LS_OP_EXP:
    case LS_OP_LOG:
    case LS_OP_SIGMOID:
    case LS_OP_DIVIDE:
    case LS_OP_SIGMOID_LOSS:
    case LS_OP_GELU_GRAD:
    case LS_OP_TANH_GRAD:
    case LS_OP_SIGMOID_GRAD:
    case LS_OP_GREATER:
    case LS_OP_EQUAL:
    case LS_OP_SEQUENCE_GRAD:
    case LS_OP_ID_VALUES:
    case LS_OP_LOG_SUM_EXP:
    case LS_OP_SOFTMAX_GRAD:
    case LS_OP_NORMALIZE:
    case LS_OP_NORMALIZE_GRAD:
    case LS_OP_COMBINE_GRAD:
    case LS_OP_LIST_SIZE:
    case LS_OP_SOFTMAX:
    case LS_OP_SOFTMAX_LOSS:
    case LS_OP_SUM_COLUMNS:
        LS_CASES(LS_SOURCE_OPS) LS_CASES(LS_SUM_OPS) LS_CASES(LS_WRITE_OPS) break;
    }
    return LS_PADDED_ANYHOW;
}

/* Sums over the batch need zeros there. The cleared value replaces the tensor, since nothing wants
 * its padding. */
static void require_padding(ls_lowering *in, const ls_tensor *tensor, ls_row_padding least)
{
    if (padding_of(in, tensor) >= least) return;
    const hlo_value whole = ls_lower_whole(in, tensor);
    const hlo_value is_real = ls_lower_repeat(ls_lower_is_real(in), ls_positions(tensor));
    in->tensors[tensor->number] =
        (ls_lowered){.whole = hlo_keep(is_real, whole), .padding = LS_PADDED_WITH_ZEROS};
}

/* Transposing the operands here gains nothing over naming their axes. */
static hlo_value product(const ls_lowering *in, hlo_value a, unsigned a_axis, hlo_value b,
                         unsigned b_axis)
{
    const hlo_kind kind = in->lowered->program->bf16 ? HLO_BF16 : HLO_F32;
    a = ls_hlo_convert(a, kind);
    return ls_hlo_product(a, a_axis, ls_hlo_convert(b, kind), b_axis);
}

/* Keeps XLA from spreading a matrix's split to the batch's tensors, which it would then move by
 * collectives that fail to compile beside several replicas. */
static hlo_value unsplit(const ls_lowering *in, hlo_value rows)
{
    return in->lowered->layout.spmd ? ls_hlo_replicated(rows) : rows;
}

/* Over several cores, each gives its own columns. */
static void multiply(ls_lowering *in, const ls_tensor *tensor, ls_lowered *out)
{
    const ls_tensor *matrix = tensor->operands[1];
    const hlo_value x = operand(in, tensor, 0);
    if (ls_shares_variable(in, matrix))
        out->share = product(in, x, 1, ls_lower_share(in, matrix), 0);
    else
        out->whole = unsplit(in, product(in, x, 1, ls_lower_whole(in, matrix), 0));
}

/* Over several cores, each gives what came back through its own columns. */
static hlo_value multiply_back(ls_lowering *in, const ls_tensor *tensor)
{
    const bool shared = ls_shares_variable(in, tensor->operands[1]);
    /* Cleared here, it stays clear for the sums of the layers below. */
    require_padding(in, tensor->operands[0], LS_PADDED_WITH_ZEROS);
    hlo_value (*const use)(ls_lowering *, const ls_tensor *) =
        shared ? ls_lower_share : ls_lower_whole;
    const hlo_value dy = unsplit(in, use(in, tensor->operands[0]));
    const hlo_value dx = product(in, dy, 1, use(in, tensor->operands[1]), 1);
    return shared ? ls_hlo_all_reduce(dx, ls_across_cores(in)) : dx;
}

static void sum_outer_products(ls_lowering *in, const ls_tensor *tensor, ls_lowered *out)
{
    const bool shared = ls_shares_columns(in, tensor->columns);
    require_padding(in, tensor->operands[0], LS_PADDED_FINITELY);
    require_padding(in, tensor->operands[1], LS_PADDED_WITH_ZEROS);
    const hlo_value x = operand(in, tensor, 0);
    const hlo_value dy =
        unsplit(in, (shared ? ls_lower_share : ls_lower_whole)(in, tensor->operands[1]));
    *(shared ? &out->share : &out->whole) =
        ls_hlo_all_reduce(product(in, x, 0, dy, 0), ls_across_replicas(in));
}

static hlo_value sum_windows(ls_lowering *in, const ls_tensor *tensor)
{
    require_padding(in, tensor->operands[0], LS_PADDED_FINITELY);
    require_padding(in, tensor->operands[1], LS_PADDED_WITH_ZEROS);
    return ls_hlo_all_reduce(ls_lower_convolution(in, tensor), ls_across_replicas(in));
}

static hlo_value sum_rows(ls_lowering *in, const ls_tensor *tensor)
{
    if (tensor->operands[0]->rows != LS_BATCH) return ls_hlo_sum(operand(in, tensor, 0), 0);
    require_padding(in, tensor->operands[0], LS_PADDED_WITH_ZEROS);
    /* As a product, which XLA does faster than a sum down the columns. */
    const size_t rows = in->lowered->rows * ls_positions(tensor->operands[0]);
    const hlo_value ones = ls_hlo_fill(in->hlo, HLO_MATRIX(HLO_F32, 1, rows), 1);
    return ls_hlo_all_reduce(ls_hlo_product(ones, 1, operand(in, tensor, 0), 0),
                             ls_across_replicas(in));
}

static hlo_value concatenate(ls_lowering *in, const ls_tensor *tensor)
{
    hlo_value *parts = LS_NEW(&in->arena, hlo_value, tensor->operand_count);
    if (!parts) return ls_hlo_declare(in->hlo, ls_lower_type(in, tensor));
    for (size_t i = 0; i < tensor->operand_count; i++)
        parts[i] = operand(in, tensor, i);
    return ls_hlo_concat(parts, tensor->operand_count, 1);
}

/* The columns that a softmax counts; no value if it counts all. */
static hlo_value seen_by(ls_lowering *in, const ls_tensor *tensor)
{
    hlo_value seen = {0};
    if (tensor->op != LS_OP_SOFTMAX) return seen;
    if (tensor->operand_count > 1)
        seen = ls_lower_repeat(hlo_is(operand(in, tensor, 1), "NE", 0),
                               ls_positions(tensor) / ls_positions(tensor->operands[1]));
    if (tensor->index == 0) return seen;
    const hlo_type type =
        HLO_STACK(HLO_I32, in->lowered->rows * ls_height(tensor), tensor->width, tensor->columns);
    const hlo_value position = ls_hlo_iota(in->hlo, type, 1);
    const hlo_value earlier = ls_hlo_reshape(
        ls_hlo_compare(ls_hlo_iota(in->hlo, type, 2), "LE", position), ls_lower_type(in, tensor));
    return seen.hlo ? hlo_and(seen, earlier) : earlier;
}

static hlo_value softmax(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_value seen = seen_by(in, tensor);
    hlo_value logits = operand(in, tensor, 0);
    if (seen.hlo) logits = ls_hlo_select(seen, logits, hlo_like(logits, -(double)INFINITY));
    const hlo_value maximum = ls_hlo_maximum(logits, 1);
    const hlo_value shifted = hlo_subtract(logits, maximum);
    const hlo_value powers = exponential(shifted);
    const hlo_value sum = ls_hlo_sum(powers, 1);
    if (seen.hlo) return hlo_keep(seen, hlo_divide(powers, sum));
    if (tensor->op == LS_OP_SOFTMAX) return hlo_divide(powers, sum);
    if (tensor->op == LS_OP_LOG_SUM_EXP) return hlo_add(ls_hlo_unary("log", sum), maximum);
    const hlo_value true_class = ls_lower_ids(in, tensor->operands[1], NULL);
    const hlo_value is_true = ls_hlo_compare(
        ls_hlo_iota(in->hlo, hlo_with_kind(logits.type, HLO_I32), 1), "EQ", true_class);
    const hlo_value picked = ls_hlo_sum(hlo_keep(is_true, shifted), 1);
    const hlo_value loss = hlo_subtract(ls_hlo_unary("log", sum), picked);
    const hlo_value known = ls_lower_is_below(true_class, tensor->operands[0]->columns);
    return ls_hlo_select(known, loss, hlo_like(loss, (double)NAN));
}

static hlo_value softmax_back(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_value dy = operand(in, tensor, 0), y = operand(in, tensor, 1);
    return hlo_multiply(y, hlo_subtract(dy, ls_hlo_sum(hlo_multiply(dy, y), 1)));
}

static hlo_value mean_of(hlo_value x)
{
    return hlo_times(ls_hlo_sum(x, 1), 1 / (double)x.type.dims[1]);
}

static hlo_value normalize(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_value x = operand(in, tensor, tensor->operand_count - 1);
    const hlo_value centred = hlo_subtract(x, mean_of(x));
    const hlo_value deviation =
        hlo_sqrt(hlo_plus(mean_of(hlo_multiply(centred, centred)), (double)tensor->value));
    const hlo_value y = hlo_divide(centred, deviation);
    if (tensor->op == LS_OP_NORMALIZE) return y;
    const hlo_value dy = operand(in, tensor, 0);
    const hlo_value along = hlo_multiply(y, mean_of(hlo_multiply(dy, y)));
    return hlo_divide(hlo_subtract(hlo_subtract(dy, mean_of(dy)), along), deviation);
}

static hlo_value table_squares(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_value sums = ls_lower_table_sums(in, tensor->operands[0]).sums;
    return ls_hlo_sum(ls_hlo_sum(hlo_multiply(sums, sums), 1), 0);
}

static hlo_value map(ls_lowering *in, const ls_tensor *tensor)
{
    const hlo_value a = operand(in, tensor, 0), b = operand(in, tensor, tensor->operand_count - 1);
    return ls_hlo_stretch(elementwise(tensor->op, a, b), ls_lower_type(in, tensor));
}

void ls_lower_op(ls_lowering *in, const ls_tensor *tensor)
{
    ls_lowered *out = &in->tensors[tensor->number];
    switch (tensor->op) {
        LS_CASES(LS_SOURCE_OPS) return; /* made when first wanted */
        LS_CASES(LS_ELEMENTWISE_OPS)
        out->whole = map(in, tensor);
        break;
    case LS_OP_MATMUL: multiply(in, tensor, out); break;
    case LS_OP_MATMUL_BACK: out->whole = multiply_back(in, tensor); break;
    case LS_OP_CONCAT: out->whole = concatenate(in, tensor); break;
    case LS_OP_SLICE:
        out->whole = ls_hlo_slice(operand(in, tensor, 0), 1, tensor->index, tensor->columns);
        break;
    case LS_OP_DROPOUT: out->whole = lower_dropout(in, tensor); break;
    case LS_OP_LOOKUP: out->whole = ls_lower_lookup(in, tensor); break;
    case LS_OP_COMBINE:
    case LS_OP_COMBINE_GRAD: out->whole = ls_lower_combine(in, tensor); break;
    case LS_OP_LIST_SIZE: out->whole = ls_lower_list_size(in, tensor); break;
    case LS_OP_INDICATOR: out->whole = ls_lower_indicator(in, tensor); break;
    case LS_OP_SEQUENCE:
    case LS_OP_SEQUENCE_GRAD: out->whole = ls_lower_sequence(in, tensor); break;
    case LS_OP_ID_VALUES:
        out->whole = ls_lower_id_values(in, tensor);
        break;
        LS_CASES(LS_POSITION_OPS)
        out->whole = ls_lower_position_op(in, tensor);
        break;
    case LS_OP_SOFTMAX_GRAD: out->whole = softmax_back(in, tensor); break;
    case LS_OP_NORMALIZE:
    case LS_OP_NORMALIZE_GRAD: out->whole = normalize(in, tensor); break;
    case LS_OP_CONVOLVE_SUM: out->whole = sum_windows(in, tensor); break;
    case LS_OP_LOG_SUM_EXP:
    case LS_OP_SOFTMAX:
    case LS_OP_SOFTMAX_LOSS: out->whole = softmax(in, tensor); break;
    case LS_OP_SUM_COLUMNS: out->whole = ls_hlo_sum(operand(in, tensor, 0), 1); break;
    case LS_OP_SUM_ROWS: out->whole = sum_rows(in, tensor); break;
    case LS_OP_OUTER_SUM: sum_outer_products(in, tensor, out); break;
    case LS_OP_SCATTER_SUM: ls_lower_scatter(in, tensor); break;
    case LS_OP_TABLE_SQUARES: out->whole = table_squares(in, tensor); break;
    case LS_OP_ASSIGN:
    case LS_OP_APPLY:
        if (!ls_hands_writes_over(in->lowered)) ls_lower_write(in, tensor);
        break;
    }
    out->padding = infer_padding(in, tensor);
}
