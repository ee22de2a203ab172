/* xᵀ y in float32, with only the terms whose x is not zero. To skip the zeros of y, it computes yᵀ
 * x and transposes that. It takes the batch a leaf at a time: one grain of 64 rows, or two smaller
 * ones. Each column of x becomes a mask of the leaf's rows in which it is not zero. */
#include "backend/cpu/kernels/products.h"
#include "backend/cpu/kernels/transpose.h"
#include "backend/cpu/kernels/tree.h"

enum {
    HALF = LS_MASK_BITS / 2,
    LEVEL_SIZE = LS_FIXED_TILE * LS_FIXED_TILE / LS_LANES,
    LINE = sizeof(float[LS_PANEL])
};

_Static_assert((int)LS_LARGEST_GRAIN == (int)LS_MASK_BITS, "a mask covers a grain, or two");

/* Goes through the job's upcoming views, a panel after another. */
typedef struct claims {
    const ls_outer_sum *job;
    size_t at_once, panels_left;
    uintptr_t next, end; /* in the current panel; both 0 once all are done */
} claims;

/* One strip of the result, over one leaf. */
typedef struct pass {
    ls_block out;
    ls_view x, y; /* from the leaf's first row */
    const float *baseline;
    size_t leaf, rows, half_rows;
    bool last, two_grains;
    size_t column;
    ls_vf *stack;
    uint32_t masks[2][LS_FIXED_TILE];  /* for each half of the leaf, by column of x */
    ls_vf y_sums[2][LS_STRIP_VECTORS]; /* of each grain, if there is a baseline */
    claims upcoming;
    ls_vf probe;
} pass;

LS_INLINE void claim_next_panel(claims *all)
{
    const ls_outer_sum *job = all->job;
    all->next = all->end = 0;
    if (all->panels_left == 0) return;
    const size_t index = --all->panels_left, count = job->upcoming.count;
    all->next =
        (uintptr_t)ls_view_at(job->upcoming.views[index % count], 0, index / count * LS_PANEL);
    all->end = all->next + job->out.rows * LINE;
}

LS_INLINE void claim_some(claims *all)
{
    if (all->next == 0) return;
    for (size_t i = 0; i < all->at_once; i += 2, all->next += 2 * (size_t)LINE) {
        ls_claim_ahead(all->next);
        ls_claim_ahead(all->next + LINE);
    }
    if (all->next >= all->end) claim_next_panel(all);
}

LS_INLINE void mask_columns(uint32_t *masks, const float *x, const float *baseline, size_t rows)
{
    enum { WAYS = LS_PANEL_VECTORS > 1 ? 1 : 2 };
    ls_vu bits[WAYS][LS_PANEL_VECTORS];
    ls_vf zeros[LS_PANEL_VECTORS];
    memset(bits, 0, sizeof bits);
    for (size_t v = 0; v < LS_PANEL_VECTORS; v++)
        zeros[v] = baseline ? ls_vf_load(baseline + v * LS_LANES) : ls_vf_splat(0);
    LS_UNROLL
    for (size_t row = 0; row < HALF; row++) {
        if (row >= rows) break;
        LS_UNROLL
        for (size_t v = 0; v < LS_PANEL_VECTORS; v++)
            bits[row % WAYS][v] =
                ls_vu_mark_differing(bits[row % WAYS][v], (ls_vu){0} + (1U << row),
                                     ls_vf_load(x + row * LS_PANEL + v * LS_LANES), zeros[v]);
    }
    LS_UNROLL
    for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
        const ls_vu all = bits[0][v] | bits[WAYS - 1][v];
        memcpy(masks + v * LS_LANES, &all, sizeof all);
    }
}

/* In one panel of x. */
static void find_nonzeros(pass *part, size_t column)
{
    const float *baseline = part->baseline ? part->baseline + column : NULL;
    for (size_t half = 0; half < 2; half++) {
        const size_t first = ls_min(half * part->half_rows, part->rows),
                     rows = ls_min(part->half_rows, part->rows - first);
        const float *x = ls_view_at(part->x, first, column);
        if (rows == HALF)
            mask_columns(&part->masks[half][column], x, baseline, HALF);
        else
            mask_columns(&part->masks[half][column], x, baseline, rows);
    }
}

LS_INLINE void sum_y(pass *part, size_t vectors)
{
    const ls_panels y = ls_panels_of(ls_view_from(part->y, 0, part->column), vectors);
    for (size_t grain = 0, row = 0; grain < 2; grain++) {
        ls_vf sums[LS_STRIP_VECTORS];
        ls_tile_clear(sums, vectors);
        const size_t end =
            part->two_grains ? ls_min(row + part->half_rows, part->rows) : part->rows;
        for (; row < end; row++)
            ls_strip_add(sums, ls_vf_splat(1), y, row, vectors);
        ls_tree_leave(part->y_sums[grain], sums, vectors);
    }
}

/* `y_sum` is NULL unless there is a baseline. */
LS_INLINE void sum_grain(ls_vf *sums, uint64_t mask, const float *x, ls_panels y, ls_vf base,
                         const ls_vf *y_sum, size_t vectors)
{
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] = y_sum ? base * y_sum[v] : ls_vf_splat(0);
    for (; LS_USUALLY(mask); mask &= mask - 1) {
        const size_t row = ls_lowest_bit(mask);
        const ls_vf factor = ls_vf_splat(x[row * LS_PANEL]);
        ls_strip_add(sums, y_sum ? factor - base : factor, y, row, vectors);
    }
}

/* Each column of x fetches a few lines of what comes next, most of which other cores wrote. */
LS_INLINE void fetch_operands(const pass *part, ls_panels y, uintptr_t next_x, size_t i,
                              size_t vectors)
{
    enum { LINES = LS_MASK_BITS / LS_PANEL };
    if (!part->last && i < part->rows) {
        uintptr_t ahead = (uintptr_t)y.first + (part->rows + i) * LINE;
        LS_UNROLL
        for (size_t v = 0; v < vectors; v += LS_PANEL_VECTORS, ahead += y.to[1])
            ls_fetch_ahead(ahead);
    }
    if (part->column > 0) return;
    LS_UNROLL
    for (size_t line = 0; line < LINES; line++)
        ls_fetch_ahead(next_x + (i % LS_PANEL * LINES + line) * LINE);
}

LS_INLINE void sum_columns(pass *part, size_t first, bool has_baseline, size_t vectors)
{
    const size_t end = ls_min(first + LS_PANEL, part->out.rows);
    const float *x = ls_view_at(part->x, 0, first);
    const uintptr_t next_x = end < part->out.rows ? (uintptr_t)(x + part->x.stride)
                                                  : (uintptr_t)part->x.data + part->rows * LINE;
    const ls_panels y = ls_panels_of(ls_view_from(part->y, 0, part->column), vectors);
    for (size_t i = first; i < end; i++, x++) {
        ls_free_registers();
        fetch_operands(part, y, next_x, i, vectors);
        claim_some(&part->upcoming);
        const uint64_t early = part->masks[0][i],
                       late = (uint64_t)part->masks[1][i] << part->half_rows;
        const ls_vf base = ls_vf_splat(has_baseline ? part->baseline[i] : 0);
        ls_vf sums[LS_STRIP_VECTORS];
        if (part->two_grains) {
            ls_vf before[LS_STRIP_VECTORS];
            sum_grain(before, early, x, y, base, has_baseline ? part->y_sums[0] : NULL, vectors);
            sum_grain(sums, late, x, y, base, has_baseline ? part->y_sums[1] : NULL, vectors);
            LS_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] = before[v] + sums[v];
        } else {
            sum_grain(sums, early | late, x, y, base, has_baseline ? part->y_sums[0] : NULL,
                      vectors);
        }

        ls_free_registers();
        ls_vf *stack = part->stack + part->column / LS_LANES * LS_FIXED_TILE + i * vectors;
        ls_vf *place = ls_tree_join(stack, LEVEL_SIZE, sums, vectors, part->leaf, part->last);
        if (part->last) {
            ls_tile_probe(&part->probe, sums, vectors, 1);
            ls_tile_clear_zero_signs(sums, vectors);
            ls_tile_store(ls_view_from(part->out.view, i, part->column), sums, 1, vectors);
        } else {
            ls_tree_leave(place, sums, vectors);
        }
    }
}

/* Apart from its callers, so that their values take none of its registers. */
__attribute__((noinline)) static void sum_panel(pass *part, size_t first, size_t panels)
{
    if (part->baseline) {
        LS_WITH_PANELS(panels, sum_columns, part, first, true)
    } else {
        LS_WITH_PANELS(panels, sum_columns, part, first, false)
    }
}

static void sum_leaf(pass *part)
{
    for (part->column = 0; part->column < part->out.columns;) {
        const size_t panels = ls_strip_panels(part->out.columns - part->column);
        if (part->baseline) LS_WITH_PANELS(panels, sum_y, part)
        for (size_t i = 0; i < part->out.rows; i += LS_PANEL) {
            if (part->column == 0) find_nonzeros(part, i);
            sum_panel(part, i, panels);
        }
        part->column += panels * LS_PANEL;
    }
}

/* `out`, `x` and `y` take the place of the job's. */
// NOLINTNEXTLINE(readability-non-const-parameter): the scratch is written through the pass
static bool sum_leaves(const ls_outer_sum *job, ls_block out, ls_view x, ls_view y, float *scratch)
{
    const ls_grains grains = job->grains;
    pass part = {.out = out,
                 .baseline = job->baseline,
                 .half_rows = ls_min(grains.grain_rows, HALF),
                 .two_grains = grains.grain_rows <= HALF,
                 .stack = (ls_vf *)scratch};
    const size_t turns = ls_ceil_div(grains.rows, 2 * part.half_rows) * out.rows *
                         ls_strip_count(out.columns),
                 panels = job->upcoming.count * ls_panel_count(job->out.columns);
    part.upcoming = (claims){
        .job = job, .at_once = ls_ceil_div(panels * job->out.rows, turns), .panels_left = panels};
    claim_next_panel(&part.upcoming);
    for (size_t row = 0; row < grains.rows; row += part.rows, part.leaf++) {
        part.rows = ls_min(2 * part.half_rows, grains.rows - row);
        part.last = row + part.rows == grains.rows;
        part.x = ls_view_from(x, row, 0);
        part.y = ls_view_from(y, row, 0);
        sum_leaf(&part);
    }
    return ls_vf_has_nan(part.probe);
}

/* The result has no room below its last row, and its padding gets zeros, not what scratch held. */
static void transpose_back(ls_block out, ls_view turned)
{
    const size_t padding = ls_round_up(out.columns, LS_PANEL) - out.columns;
    for (size_t row = 0; row < out.rows; row += LS_PANEL)
        memset(ls_view_at(turned, out.columns, row), 0, padding * sizeof(float[LS_PANEL]));
    for (size_t column = 0; column < out.columns + padding; column += LS_LANES) {
        for (size_t row = 0; row < out.rows; row += LS_LANES) {
            // NOLINTNEXTLINE(readability-suspicious-call-argument): that is what transposing is
            const float *from = ls_view_at(turned, column, row);
            transpose_corner(ls_view_at(out.view, row, column), from, LS_LANES, out.rows - row);
        }
    }
}

bool LS_FOR_ISA(ls_outer_sum_sparse)(const ls_outer_sum *job, ls_skipping skipping)
{
    if (skipping == LS_SKIP_X) return sum_leaves(job, job->out, job->x, job->y, job->scratch);
    const ls_block turned = {.view = ls_view_over(job->scratch, job->out.columns),
                             .rows = job->out.columns,
                             .columns = job->out.rows};
    float *stack = job->scratch + LS_FIXED_TILE / LS_PANEL * ls_panel_stride(LS_FIXED_TILE);
    const bool suspect = sum_leaves(job, turned, job->y, job->x, stack);
    transpose_back(job->out, turned.view);
    return suspect;
}
