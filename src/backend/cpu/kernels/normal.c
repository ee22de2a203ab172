/* ls_random_normal for many elements, with a generator in each lane. */
#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

typedef struct lane_points {
    float coordinates[4][LS_VIRTUAL_LANES];
} lane_points;

/* The compiler vectorises the second loop. Spare lanes repeat the last element. */
LS_INLINE void draw_points(lane_points *out, const ls_normals *job, const uint16_t *places,
                           size_t count, uint32_t round)
{
    uint32_t low[LS_VIRTUAL_LANES], high[LS_VIRTUAL_LANES];
    for (size_t lane = 0; lane < LS_VIRTUAL_LANES; lane++) {
        const uint64_t element = job->elements[places[ls_min(lane, count - 1)]];
        low[lane] = (uint32_t)element;
        high[lane] = (uint32_t)(element >> 32);
    }
    const ls_random_key key = job->key;
#pragma GCC unroll 1
    for (size_t lane = 0; lane < LS_VIRTUAL_LANES; lane++) {
        const ls_random_words words =
            ls_random_at(key, (ls_random_words){{low[lane], high[lane], round, 0}});
        LS_UNROLL
        for (size_t i = 0; i < 4; i++)
            out->coordinates[i][lane] = ls_signed_unit(words.v[i]);
    }
}

/* What the point gives, or `otherwise` if it is rejected. */
LS_INLINE ls_vf try_point(const float *xs, const float *ys, float limit, ls_vf otherwise)
{
    const ls_vf x = ls_vf_load(xs), y = ls_vf_load(ys), square = x * x + y * y;
    const ls_vf value = x * ls_vf_sqrt(-2.0F * ls_log(square) / square);
    return ls_vf_select((square < 1.0F) & (ls_vf_abs(value) <= limit), value, otherwise);
}

/* Gives the count of places that need another round, and moves those to the front. */
static size_t draw_round(ls_normals *job, uint16_t *places, size_t count, uint32_t round)
{
    size_t rejected = 0;
    for (size_t first = 0; first < count; first += LS_VIRTUAL_LANES) {
        const size_t lanes = ls_min(LS_VIRTUAL_LANES, count - first);
        lane_points points;
        draw_points(&points, job, places + first, lanes, round);
        float values[LS_VIRTUAL_LANES];
        for (size_t lane = 0; lane < LS_VIRTUAL_LANES; lane += LS_LANES) {
            const ls_vf second =
                try_point(&points.coordinates[2][lane], &points.coordinates[3][lane], job->limit,
                          ls_vf_splat(NAN));
            ls_vf_store(values + lane, try_point(&points.coordinates[0][lane],
                                                 &points.coordinates[1][lane], job->limit, second));
        }
        for (size_t lane = 0; lane < lanes; lane++) {
            const uint16_t place = places[rejected] = places[first + lane];
            job->values[place] = values[lane];
            rejected += isnan(values[lane]) != 0;
        }
    }
    return rejected;
}

void LS_FOR_ISA(ls_draw_normals)(ls_normals *job)
{
    uint16_t places[LS_MOST_NORMALS];
    for (size_t i = 0; i < job->count; i++)
        places[i] = (uint16_t)i;
    uint32_t round = 0;
    for (size_t left = job->count; left > 0; round++)
        left = draw_round(job, places, left, round);
}
