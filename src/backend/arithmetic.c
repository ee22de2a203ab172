#include "backend/arithmetic.h"

ls_range ls_coord_grains(ls_replica_coord coord, size_t batch_size)
{
    const size_t total = ls_ceil_div(batch_size, ls_grain_rows(batch_size));
    const ls_range run = ls_share(total, coord.worker_count, coord.worker);
    const ls_range part = ls_share(run.count, coord.replica_count, coord.replica);
    return (ls_range){run.first + part.first, part.count};
}

ls_range ls_coord_rows(ls_replica_coord coord, size_t batch_size, size_t rows)
{
    const size_t grain = ls_grain_rows(batch_size);
    const ls_range grains = ls_coord_grains(coord, batch_size);
    const size_t first = ls_min(grains.first * grain, rows);
    return (ls_range){first, ls_min(grains.count * grain, rows - first)};
}

float ls_average_rate(uint64_t step, float least)
{
    const float rate = (float)(9 / ((double)step + 9));
    return rate > least ? rate : least;
}

ls_dropout ls_dropout_at(const ls_tensor *dropout, uint64_t seed, uint64_t step)
{
    return (ls_dropout){.key = ls_random_key_for(seed, LS_FOR_DROPOUT, (uint32_t)dropout->index),
                        .step = step,
                        .threshold = (uint32_t)(dropout->value * 65536 + 0.5F),
                        .scale = 1 / (1 - dropout->value)};
}
