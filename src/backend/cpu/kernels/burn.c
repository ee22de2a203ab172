/* The probe of peak speed: a tile of independent FMA chains that never touches memory. */
#include "backend/cpu/kernels/tile.h"

double LS_FOR_ISA(ls_burn)(size_t rounds, float *sink)
{
    ls_vf sums[LS_TILE_SIZE];
    const ls_vf factor = ls_vf_splat(*sink * 0.5F), term = ls_vf_splat(*sink);
    LS_UNROLL
    for (size_t i = 0; i < LS_TILE_SIZE; i++)
        sums[i] = ls_vf_splat((float)i);
    for (size_t round = 0; round < rounds; round++) {
        LS_UNROLL
        for (size_t i = 0; i < LS_TILE_SIZE; i++)
            sums[i] = ls_vf_fma(factor, term, sums[i]);
    }
    LS_UNROLL
    for (size_t i = 1; i < LS_TILE_SIZE; i++)
        sums[0] += sums[i];
    float lanes[LS_LANES];
    ls_vf_store(lanes, sums[0]);
    for (size_t lane = 0; lane < LS_LANES; lane++)
        *sink += lanes[lane];
    return 2.0 * LS_TILE_SIZE * LS_LANES * (double)rounds;
}
