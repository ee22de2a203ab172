/* Finds the few scores that a search for the best must look at. */
#include "backend/cpu/kernels/tile.h"

enum { RUN = 64 };

LS_INLINE uint64_t lanes_of(ls_vi condition)
{
    return ls_vf_differing(ls_vf_keep(condition, ls_vf_splat(1)), ls_vf_splat(0));
}

LS_INLINE ls_vi is_above(ls_view row, size_t vector, float bound)
{
    return ls_vf_load(row.data + ls_vector_offset(vector, row.stride)) > bound;
}

/* Nearly every run has none, which is quicker to see than which. */
LS_INLINE uint64_t mark_run(ls_view row, size_t vectors, float bound)
{
    ls_vi any = is_above(row, 0, bound);
    LS_UNROLL
    for (size_t v = 1; v < vectors; v++)
        any |= is_above(row, v, bound);
    if (lanes_of(any) == 0) return 0;
    uint64_t marks = 0;
    for (size_t v = 0; v < vectors; v++)
        marks |= lanes_of(is_above(row, v, bound)) << v * LS_LANES;
    return marks;
}

void LS_FOR_ISA(ls_mark_above)(uint64_t *marks, ls_block x, const float *bounds)
{
    const size_t whole = x.columns / RUN * RUN, rest = x.columns - whole;
    for (size_t column = 0; column < whole; column += RUN)
        for (size_t row = 0; row < x.rows; row++)
            *marks++ = mark_run(ls_view_from(x.view, row, column), RUN / LS_LANES, bounds[row]);
    for (size_t row = 0; rest > 0 && row < x.rows; row++)
        *marks++ =
            mark_run(ls_view_from(x.view, row, whole), ls_ceil_div(rest, LS_LANES), bounds[row]) &
            ((UINT64_C(1) << rest) - 1);
}
