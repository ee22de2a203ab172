/* Sums over the rows of a batch: of a matrix's columns, and of a table's terms. */
#include "backend/cpu/kernels/tree.h"

LS_INLINE void sum_tile(ls_view out, ls_view x, size_t column, ls_grains grains, size_t vectors)
{
    ls_vf stack[(LS_TREE_LEVELS + 1) * LS_TILE_VECTORS], sums[LS_TILE_VECTORS];
    size_t row = 0, grain = 0;
    do {
        ls_tile_clear(sums, vectors);
        for (const size_t end = ls_min(row + grains.grain_rows, grains.rows); row < end; row++) {
            LS_UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] += ls_vf_load(ls_view_at(x, row, column) + ls_vector_offset(v, x.stride));
        }
        ls_tree_leave(ls_tree_join(stack, vectors, sums, vectors, grain++, row == grains.rows),
                      sums, vectors);
    } while (row < grains.rows);
    ls_tile_store(ls_view_from(out, 0, column), sums, 1, vectors);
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
    uint32_t join_levels[LS_TREE_LEVELS];
    size_t depth = 0;
    while (next >= 0) {
        const ls_term *term = &terms[next];
        sum += ls_vf_load(term->values + offset);
        next = term->next;
        const uint32_t join_level = next < 0 ? UINT32_MAX : term->grain ^ terms[next].grain;
        if (join_level == 0) continue;
        while (depth > 0 && join_levels[depth - 1] < join_level)
            sum = waiting[--depth] + sum;
        if (next < 0) break;
        waiting[depth] = sum;
        join_levels[depth++] = join_level;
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
