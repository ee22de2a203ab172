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

/* Each pass takes several rows, whose long chains the CPU can then overlap. */
enum { ROWS_AT_ONCE = 8 };

/* Rows of two operands. Terms take the second less its row's offset, and times its scale. */
typedef struct pair {
    ls_view first, second;
    size_t rows, columns;
    float offsets[ROWS_AT_ONCE], scales[ROWS_AT_ONCE];
} pair;

typedef enum term { FIRST, SECOND, PRODUCT, CENTRED_SQUARE, SCALED, SCALED_PRODUCT } term;

LS_INLINE ls_vf term_at(term kind, const pair *in, size_t row, size_t column)
{
    if (kind == FIRST) return ls_vf_load(ls_view_at(in->first, row, column));
    ls_vf value = ls_vf_load(ls_view_at(in->second, row, column));
    if (kind >= CENTRED_SQUARE) value -= in->offsets[row];
    if (kind >= SCALED) value *= in->scales[row];
    if (kind == PRODUCT || kind == SCALED_PRODUCT)
        return ls_vf_load(ls_view_at(in->first, row, column)) * value;
    return kind == CENTRED_SQUARE ? value * value : value;
}

/* A sum that starts from +0 is never -0, so adding +0 for a column that is left out is harmless. */
LS_INLINE float sum_terms(term kind, const pair *in, size_t row)
{
    const size_t whole = in->columns / LS_PANEL;
    ls_vf lanes[LS_PANEL_VECTORS];
    ls_tile_clear(lanes, LS_PANEL_VECTORS);
    for (size_t panel = 0; panel < whole; panel++) {
        LS_UNROLL
        for (size_t v = 0; v < LS_PANEL_VECTORS; v++)
            lanes[v] += term_at(kind, in, row, panel * LS_PANEL + v * LS_LANES);
    }
    LS_UNROLL
    for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
        const size_t column = whole * LS_PANEL + v * LS_LANES;
        if (column >= in->columns) break;
        lanes[v] += ls_vf_keep(is_seen(&(line){.end = in->columns}, column, false),
                               term_at(kind, in, row, column));
    }
    return fold(lanes);
}

void LS_FOR_ISA(ls_sum_columns)(ls_view out, ls_block x)
{
    const pair in = {.first = x.view, .columns = x.columns};
    for (size_t row = 0; row < x.rows; row++)
        *ls_view_at(out, row, 0) = sum_terms(FIRST, &in, row);
}

LS_INLINE pair pair_from(ls_block out, ls_view first, ls_view second, size_t row)
{
    return (pair){.first = ls_view_from(first, row, 0),
                  .second = ls_view_from(second, row, 0),
                  .rows = ls_min(ROWS_AT_ONCE, out.rows - row),
                  .columns = out.columns};
}

void LS_FOR_ISA(ls_softmax_back)(ls_block out, ls_view dy, ls_view y)
{
    for (size_t first = 0; first < out.rows; first += ROWS_AT_ONCE) {
        pair in = pair_from(out, dy, y, first);
        for (size_t i = 0; i < in.rows; i++)
            in.offsets[i] = sum_terms(PRODUCT, &in, i);
        for (size_t column = 0; column < in.columns; column += LS_LANES)
            for (size_t i = 0; i < in.rows; i++)
                ls_vf_store(ls_view_at(out.view, first + i, column),
                            term_at(SECOND, &in, i, column) *
                                (term_at(FIRST, &in, i, column) - in.offsets[i]));
    }
}

LS_INLINE void normalize_rows(ls_view out, pair in, float epsilon, bool back)
{
    const float count = (float)in.columns;
    float means[ROWS_AT_ONCE], along[ROWS_AT_ONCE];
    for (size_t i = 0; i < in.rows; i++)
        in.offsets[i] = sum_terms(SECOND, &in, i) / count;
    for (size_t i = 0; i < in.rows; i++)
        in.scales[i] = 1 / sqrtf(sum_terms(CENTRED_SQUARE, &in, i) / count + epsilon);
    for (size_t i = 0; back && i < in.rows; i++) {
        means[i] = sum_terms(FIRST, &in, i) / count;
        along[i] = sum_terms(SCALED_PRODUCT, &in, i) / count;
    }
    for (size_t column = 0; column < in.columns; column += LS_LANES) {
        for (size_t i = 0; i < in.rows; i++) {
            ls_vf value = term_at(SCALED, &in, i, column);
            if (back)
                value =
                    (term_at(FIRST, &in, i, column) - means[i] - value * along[i]) * in.scales[i];
            ls_vf_store(ls_view_at(out, i, column), value);
        }
    }
}

void LS_FOR_ISA(ls_normalize)(ls_block out, ls_view dy, ls_view x, float epsilon)
{
    for (size_t first = 0; first < out.rows; first += ROWS_AT_ONCE) {
        const ls_view to = ls_view_from(out.view, first, 0);
        if (dy.data)
            normalize_rows(to, pair_from(out, dy, x, first), epsilon, true);
        else
            normalize_rows(to, pair_from(out, x, x, first), epsilon, false);
    }
}

/* Those that do not count become -∞, whose exponential is +0. */
LS_INLINE ls_vf seen_value(const line *row, size_t column, bool masked)
{
    const ls_vf value = value_at(row, column);
    if (!masked && column + LS_LANES <= row->end) return value;
    return ls_vf_select(is_seen(row, column, masked), value, ls_vf_splat(-INFINITY));
}

/* The values that it saw go to `copy`, if that is given. */
LS_INLINE float maximum_of(const line *row, bool masked, const ls_view *copy)
{
    ls_vf maximum = ls_vf_splat(-INFINITY);
    for (size_t column = 0; column < row->end; column += LS_LANES) {
        const ls_vf value = seen_value(row, column, masked);
        if (copy) ls_vf_store(ls_view_at(*copy, 0, column), value);
        maximum = ls_vf_select(value > maximum, value, maximum);
    }
    return largest_lane(maximum);
}

/* The sum of e^(x - maximum). In place, the terms replace a copy that maximum_of made. */
LS_INLINE float sum_exponentials(const line *row, float maximum, bool in_place)
{
    ls_vf lanes[LS_PANEL_VECTORS];
    ls_tile_clear(lanes, LS_PANEL_VECTORS);
    for (size_t panel = 0; panel * LS_PANEL < row->end; panel++) {
        LS_UNROLL
        for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
            const size_t column = panel * LS_PANEL + v * LS_LANES;
            if (column >= row->end) break;
            const ls_vf value = in_place ? value_at(row, column) : seen_value(row, column, false);
            const ls_vf power = ls_bounded_exp(value - maximum);
            if (in_place) ls_vf_store(ls_view_at(row->values, 0, column), power);
            lanes[v] += power;
        }
    }
    return fold(lanes);
}

/* For a sum that is NaN, as when nothing is seen. */
static void mark_seen(ls_block out, const line *row)
{
    for (size_t column = 0; column < out.columns; column++) {
        const bool seen =
            column < row->end && (!row->mask.data || *ls_view_at(row->mask, 0, column) != 0);
        *ls_view_at(out.view, 0, column) = seen ? NAN : 0;
    }
}

LS_INLINE void softmax_rows(ls_block out, const line *rows, bool masked)
{
    float found[ROWS_AT_ONCE];
    for (size_t i = 0; i < out.rows; i++) {
        const ls_view copy = ls_view_from(out.view, i, 0);
        found[i] = maximum_of(&rows[i], masked, &copy);
    }
    for (size_t i = 0; i < out.rows; i++)
        found[i] = sum_exponentials(
            &(line){.values = ls_view_from(out.view, i, 0), .end = rows[i].end}, found[i], true);
    for (size_t i = 0; i < out.rows; i++) {
        for (size_t column = 0; column < out.columns; column += LS_LANES) {
            float *at = ls_view_at(out.view, i, column);
            ls_vf_store(at, column < rows[i].end ? ls_vf_load(at) / found[i] : ls_vf_splat(0));
        }
        if (isnan(found[i]))
            mark_seen((ls_block){ls_view_from(out.view, i, 0), 1, out.columns}, &rows[i]);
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
    *maximum = maximum_of(&row, false, NULL);
    return ls_log(ls_vf_splat(sum_exponentials(&row, *maximum, false)));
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
