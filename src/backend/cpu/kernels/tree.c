/* Sums over the rows of a batch. A grain adds its rows in order from +0, and grains join in a
 * binary tree over their indices. Its unfinished left subtrees wait on a stack. */
#include "backend/cpu/kernels/tile.h"

LS_INLINE void add_waiting(ls_vf *sums, const ls_vf *waiting, size_t count)
{
    LS_UNROLL
    for (size_t i = 0; i < count; i++)
        sums[i] = waiting[i] + sums[i];
}

LS_INLINE void leave_waiting(ls_vf *waiting, const ls_vf *sums, size_t count)
{
    LS_UNROLL
    for (size_t i = 0; i < count; i++)
        waiting[i] = sums[i];
}

/* A subtree waits at each level where the grain's index has a one, as in a binary counter. After
 * the last grain, `sums` holds the total. */
LS_INLINE void join_grain(ls_vf *stack, ls_vf *sums, size_t count, size_t grain, bool last)
{
    for (; last ? grain > 0 : grain % 2; grain /= 2, stack += count)
        if (grain % 2) add_waiting(sums, stack, count);
    if (!last) leave_waiting(stack, sums, count);
}

typedef struct outer_product {
    ls_view out, x, y;
    ls_grains grains;
    ls_upcoming upcoming;
} outer_product;

LS_INLINE void outer_tile(const outer_product *job, size_t row, size_t column, ls_vf *stack,
                          size_t rows, size_t vectors)
{
    const float *x[LS_TILE_ROWS];
    LS_UNROLL
    for (size_t i = 0; i < rows; i++)
        x[i] = ls_view_at(job->x, 0, row + i);
    const float *y = ls_view_at(job->y, 0, column);
    const size_t y_stride = job->y.stride;
    const size_t end = job->grains.rows * LS_PANEL, grain_size = job->grains.grain_rows * LS_PANEL;

    /* Other cores wrote most of x. The panel after the one in use is the next to be needed. */
    const uintptr_t ahead = (uintptr_t)x[rows - 1] + job->x.stride * sizeof(float);

    ls_vf sums[LS_TILE_SIZE];
    size_t at = 0, grain = 0;
    do {
        ls_tile_clear(sums, rows * vectors);
        if (grain < job->upcoming.count) {
            const ls_view next = job->upcoming.views[grain];
            ls_tile_claim(ls_view_at(next, row, column), next.stride, rows, vectors);
        }
        const size_t grain_end = ls_min(at + grain_size, end);
        do {
            ls_fetch_ahead(ahead + at * sizeof(float));
            ls_tile_step(sums, x, at, y + at, y_stride, rows, vectors);
            at += LS_PANEL;
        } while (at < grain_end);
        join_grain(stack, sums, rows * vectors, grain++, at == end);
    } while (at < end);
    ls_tile_store(ls_view_at(job->out, row, column), job->out.stride, sums, rows, vectors);
}

void LS_FOR_ISA(ls_outer_sum)(ls_block out, ls_view x, ls_view y, ls_grains grains,
                              ls_upcoming upcoming)
{
    const outer_product job = {out.view, x, y, grains, upcoming};
    ls_vf stack[LS_TREE_LEVELS * LS_TILE_SIZE];
    for (size_t column = 0; column < out.columns; column += LS_TILE_COLUMNS) {
        const size_t vectors = ls_tile_vectors(out.columns - column);
        for (size_t row = 0, rows = 0; row < out.rows; row += rows) {
            rows = ls_tile_rows(out.rows - row);
            LS_WITH_SHAPE(rows, vectors, outer_tile, &job, row, column, stack)
        }
    }
}

LS_INLINE void sum_tile(ls_view out, ls_view x, size_t column, ls_grains grains, size_t vectors)
{
    ls_vf stack[LS_TREE_LEVELS * LS_TILE_VECTORS], sums[LS_TILE_VECTORS];
    size_t row = 0, grain = 0;
    do {
        ls_tile_clear(sums, vectors);
        for (const size_t end = ls_min(row + grains.grain_rows, grains.rows); row < end; row++) {
            LS_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] += ls_vf_load(ls_view_at(x, row, column) + ls_vector_offset(v, x.stride));
        }
        join_grain(stack, sums, vectors, grain++, row == grains.rows);
    } while (row < grains.rows);
    ls_tile_store(ls_view_at(out, 0, column), out.stride, sums, 1, vectors);
}

void LS_FOR_ISA(ls_sum_rows)(ls_block out, ls_view x, ls_grains grains)
{
    for (size_t column = 0; column < out.columns; column += LS_TILE_COLUMNS) {
        const size_t vectors = ls_tile_vectors(out.columns - column);
        LS_WITH_VECTORS(vectors, sum_tile, out.view, x, column, grains);
    }
}

/* Most grains have no term for an id, and an empty subtree is skipped. Two grains meet at the
 * highest bit in which their indices differ, so a subtree waits until a later pair meets higher. */
static ls_vf sum_chain(const ls_term *terms, int32_t next, size_t offset)
{
    ls_vf waiting[LS_TREE_LEVELS], sum = ls_vf_splat(0);
    uint32_t meetings[LS_TREE_LEVELS];
    size_t depth = 0;
    while (next >= 0) {
        const ls_term *term = &terms[next];
        sum += ls_vf_load(term->values + offset);
        next = term->next;
        const uint32_t meeting = next < 0 ? UINT32_MAX : term->grain ^ terms[next].grain;
        if (meeting == 0) continue;
        while (depth > 0 && meetings[depth - 1] < meeting)
            sum = waiting[--depth] + sum;
        if (next < 0) break;
        waiting[depth] = sum;
        meetings[depth++] = meeting;
        sum = ls_vf_splat(0);
    }
    return sum;
}

void LS_FOR_ISA(ls_sum_terms)(ls_block out, const ls_term *terms, const int32_t *firsts,
                              size_t stride)
{
    for (size_t row = 0; row < out.rows; row++)
        for (size_t column = 0; column < out.columns; column += LS_LANES)
            ls_vf_store(ls_view_at(out.view, row, column),
                        sum_chain(terms, firsts[row], ls_vector_offset(column / LS_LANES, stride)));
}
