/* A run is some of the columns of one row of a panel. */
#ifndef LS_BACKEND_CPU_KERNELS_RUNS_H
#define LS_BACKEND_CPU_KERNELS_RUNS_H

#include "backend/cpu/kernels/tile.h"

/* Two moves of one fixed size, which overlap, cover any count from that size to twice it. */
LS_INLINE void move_both_ends(float *to, const float *from, size_t count, size_t size)
{
    memcpy(to, from, size * sizeof(float));
    memcpy(to + count - size, from + count - size, size * sizeof(float));
}

/* 1 to 16 floats. */
LS_INLINE void move_run(float *to, const float *from, size_t count)
{
    if (count == LS_PANEL) {
        LS_UNROLL
        for (size_t lane = 0; lane < LS_PANEL; lane += LS_LANES)
            ls_vf_store(to + lane, ls_vf_load(from + lane));
    } else if (count >= 8) {
        move_both_ends(to, from, count, 8);
    } else if (count >= 4) {
        move_both_ends(to, from, count, 4);
    } else if (count >= 2) {
        move_both_ends(to, from, count, 2);
    } else {
        *to = *from;
    }
}

/* How many of `left` columns, from `column` on, lie in its panel. */
LS_INLINE size_t run_length(size_t column, size_t left)
{
    return ls_min(left, LS_PANEL - column % LS_PANEL);
}

/* Moves `rows` runs, which lie so many floats apart. The usual lengths get loops of their own. */
LS_INLINE void move_runs(float *to, size_t to_step, const float *from, size_t from_step,
                         size_t count, size_t rows)
{
    if (count == LS_PANEL)
        for (size_t row = 0; row < rows; row++)
            move_run(to + row * to_step, from + row * from_step, LS_PANEL);
    else if (count == 1)
        for (size_t row = 0; row < rows; row++)
            to[row * to_step] = from[row * from_step];
    else
        for (size_t row = 0; row < rows; row++)
            move_run(to + row * to_step, from + row * from_step, count);
}

#endif
