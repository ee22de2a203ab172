/* Rearranges the values of each row of the batch. */
#include "backend/cpu/kernels/runs.h"
#include "backend/cpu/kernels/transpose.h"

static size_t common_multiple(size_t a, size_t b)
{
    const size_t larger = ls_max(a, b), smaller = ls_min(a, b);
    size_t multiple = larger;
    while (multiple % smaller != 0)
        multiple += larger;
    return multiple;
}

/* The two shapes line up again after a period of values, so each run of it is moved for all. */
void LS_FOR_ISA(ls_reshape)(ls_images out, ls_images x, size_t count)
{
    const size_t period = common_multiple(out.columns, x.columns),
                 periods = count * x.height * x.width * x.columns / period,
                 to_step = period / out.columns * LS_PANEL,
                 from_step = period / x.columns * LS_PANEL;
    size_t to_row = 0, to = 0, from_row = 0, from = 0;
    for (size_t done = 0, run = 0; done < period; done += run) {
        run = ls_min(run_length(to, out.columns - to), run_length(from, x.columns - from));
        move_runs(ls_view_at(out.view, to_row, to), to_step, ls_view_at(x.view, from_row, from),
                  from_step, run, periods);
        if ((to += run) == out.columns) to = 0, to_row++;
        if ((from += run) == x.columns) from = 0, from_row++;
    }
}

void LS_FOR_ISA(ls_swap_positions)(ls_images out, ls_view x, size_t count)
{
    const size_t positions = out.height * out.width;
    for (size_t column = 0; column < out.columns; column += LS_PANEL)
        for (size_t first = 0; first < count * positions; first += positions)
            for (size_t y = 0; y < out.height; y++)
                move_runs(ls_view_at(out.view, first + y * out.width, column), LS_PANEL,
                          ls_view_at(x, first + y, column), out.height * LS_PANEL, LS_PANEL,
                          out.width);
}

/* The rows beyond a ragged square belong to others, so it neither reads nor writes them. */
LS_INLINE void transpose_matrix(ls_view to, ls_view from, size_t rows, size_t columns)
{
    for (size_t column = 0; column < columns; column += LS_LANES) {
        for (size_t row = 0; row < rows; row += LS_LANES) {
            // NOLINTNEXTLINE(readability-suspicious-call-argument): that is what transposing is
            float *target = ls_view_at(to, column, row);
            const float *source = ls_view_at(from, row, column);
            if (row + LS_LANES <= rows && column + LS_LANES <= columns)
                transpose_square(target, source);
            else
                transpose_corner(target, source, rows - row, columns - column);
        }
    }
}

void LS_FOR_ISA(ls_transpose)(ls_images out, ls_view x, size_t count)
{
    for (size_t i = 0; i < count * out.height; i++)
        transpose_matrix(ls_view_from(out.view, i * out.width, 0),
                         ls_view_from(x, i * out.columns, 0), out.columns, out.width);
}

void LS_FOR_ISA(ls_triangle)(ls_view triangles, ls_images squares, size_t rows, bool back)
{
    const size_t step = squares.width * LS_PANEL;
    for (size_t line = 1, column = 0; line < squares.width; line++) {
        for (size_t done = 0, run = 0; done < line; done += run, column += run) {
            run = run_length(column, run_length(done, line - done));
            float *triangle = ls_view_at(triangles, 0, column),
                  *square = ls_view_at(squares.view, line, done);
            if (back)
                move_runs(square, step, triangle, LS_PANEL, run, rows);
            else
                move_runs(triangle, LS_PANEL, square, step, run, rows);
        }
    }
}
