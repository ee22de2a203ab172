/* Sums across a row. Column c goes to virtual lane c mod 16, and the lanes then fold in halves. */
#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

typedef struct lanes {
    float sums[LS_VIRTUAL_LANES];
} lanes;

/* Adds a vector of the row, leaving out the lanes beyond its end. */
LS_INLINE void add_columns(lanes *to, ls_vf values, size_t column, size_t columns)
{
    static const float numbers[LS_VIRTUAL_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                    8, 9, 10, 11, 12, 13, 14, 15};
    float *sums = &to->sums[column % LS_VIRTUAL_LANES];
    const ls_vi real = ls_vf_load(numbers) < (float)(columns - column);
    ls_vf_store(sums, ls_vf_select(real, ls_vf_load(sums) + values, ls_vf_load(sums)));
}

LS_INLINE float fold(lanes *all)
{
    LS_UNROLL
    for (size_t half = LS_VIRTUAL_LANES / 2; half > 0; half /= 2) {
        LS_UNROLL
        for (size_t lane = 0; lane < half; lane++)
            all->sums[lane] += all->sums[lane + half];
    }
    return all->sums[0];
}

void LS_FOR_ISA(ls_sum_columns)(ls_view out, ls_block x)
{
    for (size_t row = 0; row < x.rows; row++) {
        lanes all = {{0}};
        for (size_t column = 0; column < x.columns; column += LS_LANES)
            add_columns(&all, ls_vf_load(ls_view_at(x.view, row, column)), column, x.columns);
        *ls_view_at(out, row, 0) = fold(&all);
    }
}

LS_INLINE float row_maximum(ls_view x, size_t row, size_t columns)
{
    float maximum = *ls_view_at(x, row, 0);
    for (size_t column = 1; column < columns; column++) {
        const float value = *ls_view_at(x, row, column);
        maximum = value > maximum ? value : maximum;
    }
    return maximum;
}

/* The sum of e^(x - maximum) over a row. The terms go to `terms`, if it is given. */
LS_INLINE float sum_exponentials(ls_view x, size_t row, size_t columns, float maximum,
                                 const ls_view *terms)
{
    lanes all = {{0}};
    for (size_t column = 0; column < columns; column += LS_LANES) {
        const ls_vf term = ls_exp(ls_vf_load(ls_view_at(x, row, column)) - maximum);
        if (terms) ls_vf_store(ls_view_at(*terms, row, column), term);
        add_columns(&all, term, column, columns);
    }
    return fold(&all);
}

void LS_FOR_ISA(ls_softmax)(ls_block out, ls_view x)
{
    for (size_t row = 0; row < out.rows; row++) {
        const float maximum = row_maximum(x, row, out.columns);
        const float sum = sum_exponentials(x, row, out.columns, maximum, &out.view);
        for (size_t column = 0; column < out.columns; column += LS_LANES) {
            float *at = ls_view_at(out.view, row, column);
            ls_vf_store(at, ls_vf_load(at) / sum);
        }
    }
}

void LS_FOR_ISA(ls_softmax_loss)(ls_view out, ls_block x, const void *const *classes)
{
    for (size_t row = 0; row < x.rows; row++) {
        const float maximum = row_maximum(x.view, row, x.columns);
        const float sum = sum_exponentials(x.view, row, x.columns, maximum, NULL);
        const size_t true_class = (size_t) * (const int32_t *)classes[row];
        const float margin =
            true_class < x.columns ? maximum - *ls_view_at(x.view, row, true_class) : NAN;
        ls_vf_store(ls_view_at(out, row, 0), ls_log(ls_vf_splat(sum)) + margin);
    }
}
