/* Sums across a row. Column c goes to virtual lane c mod 16, and the lanes then fold in halves. */
#include "backend/cpu/kernels/tile.h"
#include "base/math/functions.h"

_Static_assert((int)LS_PANEL == (int)LS_VIRTUAL_LANES, "a row of a panel has each lane once");

typedef float quarter __attribute__((vector_size(LS_PANEL)));

LS_INLINE float fold(const ls_vf *lanes)
{
    quarter parts[4];
    memcpy(parts, lanes, sizeof parts);
    const quarter sums = (parts[0] + parts[2]) + (parts[1] + parts[3]);
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

LS_INLINE float larger(float a, float b)
{
    return a > b ? a : b;
}

LS_INLINE float largest_lane(ls_vf values)
{
    float lanes[LS_LANES];
    ls_vf_store(lanes, values);
    LS_UNROLL
    for (size_t half = LS_LANES / 2; half > 0; half /= 2) {
        LS_UNROLL
        for (size_t lane = 0; lane < half; lane++)
            lanes[lane] = larger(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
}

/* One row, and the columns of it that count. */
typedef struct line {
    ls_view values, mask;
    size_t end;
} line;

LS_INLINE ls_vi is_seen(const line *row, size_t column, bool masked)
{
    static const int32_t numbers[LS_PANEL] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    ls_vi lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    const ls_vi real = lanes < (int32_t)(row->end - column);
    return masked ? real & (ls_vf_load(ls_view_at(row->mask, 0, column)) != 0.0F) : real;
}

LS_INLINE ls_vf value_at(const line *row, size_t column)
{
    return ls_vf_load(ls_view_at(row->values, 0, column));
}

/* A sum that starts from +0 is never -0, so adding +0 for a column that is left out is harmless. */
void LS_FOR_ISA(ls_sum_columns)(ls_view out, ls_block x)
{
    const size_t whole = x.columns / LS_PANEL * LS_PANEL;
    for (size_t i = 0; i < x.rows; i++) {
        const line row = {.values = ls_view_from(x.view, i, 0), .end = x.columns};
        ls_vf lanes[LS_PANEL_VECTORS];
        ls_tile_clear(lanes, LS_PANEL_VECTORS);
        for (const float *at = row.values.data, *end = at + whole / LS_PANEL * x.view.stride;
             at < end; at += x.view.stride) {
            LS_UNROLL
            for (size_t v = 0; v < LS_PANEL_VECTORS; v++)
                lanes[v] += ls_vf_load(at + v * LS_LANES);
        }
        LS_UNROLL
        for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
            const size_t column = whole + v * LS_LANES;
            if (column >= row.end) break;
            lanes[v] += ls_vf_keep(is_seen(&row, column, false), value_at(&row, column));
        }
        *ls_view_at(out, i, 0) = fold(lanes);
    }
}

LS_INLINE float maximum_of(const line *row, bool masked)
{
    ls_vf maximum = ls_vf_splat(-INFINITY);
    for (size_t column = 0; column < row->end; column += LS_LANES) {
        const ls_vf value = value_at(row, column);
        maximum = ls_vf_select(is_seen(row, column, masked) & (value > maximum), value, maximum);
    }
    return largest_lane(maximum);
}

/* The sum of e^(x - maximum). The terms go to `terms`, if it is given. */
LS_INLINE float sum_exponentials(const line *row, bool masked, float maximum, const ls_view *terms)
{
    ls_vf lanes[LS_PANEL_VECTORS];
    ls_tile_clear(lanes, LS_PANEL_VECTORS);
    for (size_t panel = 0; panel < row->end; panel += LS_PANEL) {
        LS_UNROLL
        for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
            const size_t column = panel + v * LS_LANES;
            if (column >= row->end) break;
            const ls_vf term =
                ls_vf_keep(is_seen(row, column, masked), ls_exp(value_at(row, column) - maximum));
            if (terms) ls_vf_store(ls_view_at(*terms, 0, column), term);
            lanes[v] += term;
        }
    }
    return fold(lanes);
}

/* Each pass takes several rows, whose long chains the CPU can then overlap. */
enum { ROWS_AT_ONCE = 8 };

LS_INLINE void softmax_rows(ls_block out, const line *rows, bool masked)
{
    float found[ROWS_AT_ONCE];
    for (size_t i = 0; i < out.rows; i++)
        found[i] = maximum_of(&rows[i], masked);
    for (size_t i = 0; i < out.rows; i++) {
        const ls_view terms = ls_view_from(out.view, i, 0);
        found[i] = sum_exponentials(&rows[i], masked, found[i], &terms);
    }
    for (size_t i = 0; i < out.rows; i++) {
        for (size_t column = 0; column < out.columns; column += LS_LANES) {
            float *at = ls_view_at(out.view, i, column);
            ls_vf_store(at, column < rows[i].end ? ls_vf_keep(is_seen(&rows[i], column, masked),
                                                              ls_vf_load(at) / found[i])
                                                 : ls_vf_splat(0));
        }
    }
}

void LS_FOR_ISA(ls_softmax)(ls_block out, ls_view x, ls_visibility seen)
{
    size_t mask_row = 0, sharing = 0, position = 0;
    for (size_t first = 0; first < out.rows; first += ROWS_AT_ONCE) {
        const ls_block part = {.view = ls_view_from(out.view, first, 0),
                               .rows = ls_min(ROWS_AT_ONCE, out.rows - first),
                               .columns = out.columns};
        line rows[ROWS_AT_ONCE];
        for (size_t i = 0; i < part.rows; i++) {
            rows[i] = (line){.values = ls_view_from(x, first + i, 0), .end = out.columns};
            if (seen.causal_width > 0) rows[i].end = ls_min(out.columns, position + 1);
            if (++position == seen.causal_width) position = 0;
            if (seen.mask.data) rows[i].mask = ls_view_from(seen.mask, mask_row, 0);
            if (++sharing == seen.rows_per_mask) sharing = 0, mask_row++;
        }
        if (seen.mask.data)
            softmax_rows(part, rows, true);
        else
            softmax_rows(part, rows, false);
    }
}

/* The logarithm of that sum. */
static ls_vf log_of_sum(ls_block x, size_t i, float *maximum)
{
    const line row = {.values = ls_view_from(x.view, i, 0), .end = x.columns};
    *maximum = maximum_of(&row, false);
    return ls_log(ls_vf_splat(sum_exponentials(&row, false, *maximum, NULL)));
}

void LS_FOR_ISA(ls_log_sum_exp)(ls_view out, ls_block x)
{
    for (size_t row = 0; row < x.rows; row++) {
        float maximum = 0;
        const ls_vf log = log_of_sum(x, row, &maximum);
        ls_vf_store(ls_view_at(out, row, 0), log + maximum);
    }
}

void LS_FOR_ISA(ls_softmax_loss)(ls_view out, ls_block x, const void *const *classes)
{
    for (size_t row = 0; row < x.rows; row++) {
        float maximum = 0;
        const ls_vf log = log_of_sum(x, row, &maximum);
        const size_t true_class = (size_t) * (const int32_t *)classes[row];
        const float margin =
            true_class < x.columns ? maximum - *ls_view_at(x.view, row, true_class) : NAN;
        ls_vf_store(ls_view_at(out, row, 0), log + margin);
    }
}
