/* The CPU's dropout masks, bit for bit: the generator of base/math/random.h, on tensors of words.
 */
#include "backend/pjrt/lower/lowering.h"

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

static hlo_value draw_mask(ls_lowering *in, const ls_dropout *dropout, size_t columns)
{
    enum { DRAWS = LS_DROPOUT_SPAN / LS_VIRTUAL_LANES };
    const size_t rows = in->lowered->rows, spans = ls_ceil_div(columns, LS_DROPOUT_SPAN);
    const hlo_type calls = HLO_STACK(HLO_U32, rows, spans, LS_VIRTUAL_LANES);
    words position;
    position.v[0] = hlo_times(ls_hlo_iota(in->hlo, calls, 1), LS_VIRTUAL_LANES);
    position.v[0] = hlo_add(position.v[0], ls_hlo_iota(in->hlo, calls, 2));
    position.v[1] = ls_lower_word(in, LS_WORD_FIRST_ROW, HLO_U32);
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
hlo_value ls_lower_dropout(ls_lowering *in, const ls_tensor *dropout)
{
    const ls_dropout rule = ls_dropout_at(dropout, in->lowered->program->seed, 0);
    hlo_value *mask = &in->masks[dropout->index];
    if (!mask->hlo) *mask = draw_mask(in, &rule, dropout->columns);
    return hlo_keep(*mask, hlo_times(ls_lower_whole(in, dropout->operands[0]), (double)rule.scale));
}
