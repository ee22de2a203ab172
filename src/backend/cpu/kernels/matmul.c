/* x W and x Wᵀ in float32, by the kernel that suits x. */
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/products.h"

/* Gives whether there may be a NaN. */
static bool multiply(const ls_matmul *job)
{
    const size_t columns = job->out.columns, run = ls_min(job->depth, LS_MASK_BITS);
    /* With a lone row, the dense kernel too loads a weight for each FMA, and from further away. */
    const float dense = ls_dense_cost(columns) * (job->out.rows == 1 ? 2.0F : 1.0F);
    const bool must = job->baseline || job->skipping == LS_SKIP_X;
    if (must || (job->skipping == LS_SKIP_BEST && ls_sparse_cost(columns, 0, run) < dense)) {
        const ls_block x = {.view = job->x, .rows = job->out.rows, .columns = job->depth};
        const float density = ls_sampled_density(x, job->baseline);
        if (must || ls_sparse_cost(columns, density, run) < dense)
            return LS_FOR_ISA(ls_matmul_sparse)(job, density);
    }
    return LS_FOR_ISA(ls_matmul_dense)(job);
}

static float careful_sum(const ls_matmul *job, size_t row, size_t column)
{
    float sum = 0;
    for (size_t k = 0; k < job->depth && !isnan(sum); k++) {
        const float base = job->baseline ? job->baseline[k] : 0;
        const float *weight = job->transposed ? ls_view_at(job->weights, column, k)
                                              : ls_view_at(job->weights, k, column);
        sum = ls_add_term(*ls_view_at(job->x, row, k) - base, *weight, sum);
    }
    return sum;
}

static void redo_nans(const ls_matmul *job)
{
    for (size_t column = 0; column < job->out.columns; column += LS_LANES) {
        const size_t lanes = ls_min(LS_LANES, job->out.columns - column);
        for (size_t row = 0; row < job->out.rows; row++) {
            float *out = ls_view_at(job->out.view, row, column), sums[LS_LANES] = {0};
            if (ls_vf_differing(ls_vf_load(out), ls_vf_load(out)) % (1U << lanes) == 0) continue;
            for (size_t lane = 0; lane < lanes; lane++)
                sums[lane] = careful_sum(job, row, column + lane);
            ls_vf result = ls_vf_load(sums);
            ls_epilogue(job, row, column, &result, 1, 1);
            ls_vf_store(out, result);
        }
    }
}

void LS_FOR_ISA(ls_matmul)(const ls_matmul *job)
{
    if (multiply(job)) redo_nans(job);
}
