/* xᵀ y in float32, with every term. */
#include "backend/cpu/kernels/outer_chunk.h"
#include "backend/cpu/kernels/products.h"

static void sum_part(const ls_outer_sum *job, ls_vf *probe)
{
    for (size_t first = 0; first < job->grains.rows; first += CHUNK_ROWS) {
        chunk part = chunk_at(job, first);
        part.probe = probe;
        sum_chunk(&part);
    }
}

bool LS_FOR_ISA(ls_outer_sum_dense)(const ls_outer_sum *job)
{
    ls_vf probe = ls_vf_splat(0);
    sum_parts(job, sum_part, &probe);
    return ls_vf_has_nan(probe);
}
