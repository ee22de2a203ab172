/* Moves values between panels and rows that lie anywhere. */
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

/* A few rows at a time, so that long rows are read as streams that the CPU can follow. */
enum { ROWS_AT_ONCE = 8 };

void LS_FOR_ISA(ls_gather)(ls_block out, size_t column, const void *const *rows)
{
    for (size_t first = 0; first < out.rows; first += ROWS_AT_ONCE) {
        const size_t end = ls_min(first + ROWS_AT_ONCE, out.rows);
        for (size_t done = 0, count = 0; done < out.columns; done += count) {
            count = run_length(column + done, out.columns - done);
            float *to = ls_view_at(out.view, 0, column + done);
            for (size_t row = first; row < end; row++)
                move_run(to + row * LS_PANEL, (const float *)rows[row] + done, count);
        }
    }
}

LS_INLINE void scale_bytes(float *restrict to, const uint8_t *restrict from, size_t count,
                           float scale)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (float)from[i] * scale;
}

void LS_FOR_ISA(ls_gather_bytes)(ls_block out, size_t column, const void *const *rows, float scale)
{
    enum { ROWS_AHEAD = 4 };
    for (size_t row = 0; row < out.rows; row++) {
        const size_t ahead = ls_min(row + ROWS_AHEAD, out.rows - 1);
        for (size_t at = 0; at < out.columns; at += LS_CACHE_LINE)
            __builtin_prefetch((const char *)rows[ahead] + at);
        for (size_t done = 0, count = 0; done < out.columns; done += count) {
            count = run_length(column + done, out.columns - done);
            float *to = ls_view_at(out.view, row, column + done);
            __builtin_prefetch(to + (ahead - row) * LS_PANEL, 1);
            const uint8_t *from = (const uint8_t *)rows[row] + done;
            if (count == LS_PANEL)
                scale_bytes(to, from, LS_PANEL, scale); /* a constant count vectorises */
            else
                scale_bytes(to, from, count, scale);
        }
    }
}

void LS_FOR_ISA(ls_copy)(ls_block out, size_t column, ls_view from, size_t from_column)
{
    for (size_t done = 0, count = 0; done < out.columns; done += count) {
        count = run_length(from_column + done, run_length(column + done, out.columns - done));
        float *to = ls_view_at(out.view, 0, column + done);
        const float *source = ls_view_at(from, 0, from_column + done);
        for (size_t row = 0; row < out.rows; row++)
            move_run(to + row * LS_PANEL, source + row * LS_PANEL, count);
    }
}

void LS_FOR_ISA(ls_scatter)(ls_block from, float *const *rows)
{
    for (size_t column = 0; column < from.columns; column += LS_PANEL) {
        const size_t count = run_length(column, from.columns - column);
        for (size_t row = 0; row < from.rows; row++)
            move_run(rows[row] + column, ls_view_at(from.view, row, column), count);
    }
}
