/* xᵀ y in float32, by the kernel that suits its operands. */
#include "backend/cpu/kernels/products.h"
#include "backend/cpu/kernels/tree.h"

static float cost_of_skipping(const ls_outer_sum *job, ls_view operand, size_t count, size_t width)
{
    const ls_block all = {.view = operand, .rows = job->grains.rows, .columns = count};
    return (float)count * ls_sparse_cost(width, ls_sampled_density(all, NULL),
                                         ls_min(2 * job->grains.grain_rows, LS_MASK_BITS));
}

static ls_skipping best_skipping(const ls_outer_sum *job)
{
    const size_t rows = job->out.rows, columns = job->out.columns;
    const float transposing =
        5 * (float)(rows * ls_round_up(columns, LS_PANEL)) / (float)(LS_LANES * job->grains.rows);
    /* The dense kernel too loads more here than in the other products, for the tree. */
    const float none = (float)rows * ls_dense_cost(columns) * (ls_loads_are_scarce() ? 1.2F : 1),
                x = cost_of_skipping(job, job->x, rows, columns),
                y = cost_of_skipping(job, job->y, columns, rows) + transposing;
    return none <= x && none <= y ? LS_SKIP_NONE : x <= y ? LS_SKIP_X : LS_SKIP_Y;
}

static float careful_sum(const ls_outer_sum *job, size_t row, size_t column)
{
    const ls_grains grains = job->grains;
    ls_vf stack[LS_TREE_LEVELS + 1], total;
    const float base = job->baseline ? job->baseline[row] : 0;
    float sum = 0;
    for (size_t at = 0, grain = 0; at < grains.rows && !isnan(sum); grain++) {
        const size_t end = ls_min(at + grains.grain_rows, grains.rows);
        float y_sum = 0;
        for (size_t i = at; base != 0 && i < end; i++)
            y_sum += *ls_view_at(job->y, i, column);
        for (sum = ls_add_term(base, y_sum, 0); at < end && !isnan(sum); at++)
            sum = ls_add_term(*ls_view_at(job->x, at, row) - base, *ls_view_at(job->y, at, column),
                              sum);
        total = ls_vf_splat(sum);
        ls_tree_leave(ls_tree_join(stack, 1, &total, 1, grain, end == grains.rows), &total, 1);
        memcpy(&sum, &total, sizeof sum);
    }
    return sum + 0.0F;
}

static void redo_nans(const ls_outer_sum *job)
{
    for (size_t row = 0; row < job->out.rows; row++) {
        for (size_t column = 0; column < job->out.columns; column++) {
            float *out = ls_view_at(job->out.view, row, column);
            if (isnan(*out)) *out = careful_sum(job, row, column);
        }
    }
}

void LS_FOR_ISA(ls_outer_sum)(const ls_outer_sum *job)
{
    const ls_skipping skipping = job->baseline                   ? LS_SKIP_X
                                 : job->skipping == LS_SKIP_BEST ? best_skipping(job)
                                                                 : job->skipping;
    if (skipping == LS_SKIP_NONE ? LS_FOR_ISA(ls_outer_sum_dense)(job)
                                 : LS_FOR_ISA(ls_outer_sum_sparse)(job, skipping))
        redo_nans(job);
}
