#include "backend/cpu/kernels/tile.h"

_Static_assert((int)LS_PANEL == (int)LS_VIRTUAL_LANES, "one draw covers one row of a panel");

typedef struct span_words {
    uint32_t words[4][LS_VIRTUAL_LANES];
} span_words;

/* The compiler vectorises this loop, with a generator in each lane. */
LS_INLINE void draw_span(span_words *span, const ls_dropout *dropout, size_t row, size_t index)
{
#pragma GCC unroll 1
    for (uint32_t lane = 0; lane < LS_VIRTUAL_LANES; lane++) {
        const ls_random_words words =
            ls_dropout_words(dropout, (uint32_t)row, (uint32_t)index, lane);
        LS_UNROLL
        for (size_t i = 0; i < 4; i++)
            span->words[i][lane] = words.v[i];
    }
}

void LS_FOR_ISA(ls_dropout)(ls_block out, ls_view x, const ls_dropout *dropout, size_t first_row)
{
    const ls_dropout local = *dropout;
    for (size_t start = 0; start < out.columns; start += LS_DROPOUT_SPAN) {
        const size_t panels = ls_panel_count(ls_min(LS_DROPOUT_SPAN, out.columns - start));
        for (size_t row = 0; row < out.rows; row++) {
            /* Other cores have read the result of the last step, for their weights' gradients. */
            const uintptr_t ahead =
                (uintptr_t)ls_view_at(out.view, row, start) + sizeof(float[8][LS_PANEL]);
            for (size_t panel = 0; panel < panels; panel++)
                ls_claim_ahead(ahead + panel * out.view.stride * sizeof(float));
            span_words span;
            draw_span(&span, &local, first_row + row, start / LS_DROPOUT_SPAN);
            const float *from = ls_view_at(x, row, start);
            float *to = ls_view_at(out.view, row, start);
            for (size_t panel = 0; panel < panels; panel++) {
                LS_UNROLL
                for (size_t lane = 0; lane < LS_PANEL; lane += LS_LANES) {
                    ls_vu words;
                    memcpy(&words, &span.words[panel / 2][lane], sizeof words);
                    const ls_vi draws = (ls_vi)(words >> (uint32_t)(panel % 2 * 16) & 0xffffU);
                    const ls_vf scaled = ls_vf_load(from + panel * x.stride + lane) * local.scale;
                    ls_vf_store(to + panel * out.view.stride + lane,
                                ls_vf_keep(draws >= (int32_t)local.threshold, scaled));
                }
            }
        }
    }
}
