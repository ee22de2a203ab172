/* Moves values between panels and rows that lie anywhere. */
#include "backend/cpu/kernels/runs.h"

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
        move_runs(ls_view_at(out.view, 0, column + done), LS_PANEL,
                  ls_view_at(from, 0, from_column + done), LS_PANEL, count, out.rows);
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
