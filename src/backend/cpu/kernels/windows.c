/* What convolution and pooling do with the windows of their input. */
#include "backend/cpu/kernels/runs.h"

/* Successive windows in one line of the output. */
typedef struct segment {
    size_t image, y;
    ls_range x;
    size_t patch; /* the row of its first */
} segment;

/* Those of a segment whose windows have a value of the input at this place across them. */
LS_INLINE ls_range inside(const ls_windows *job, ls_range x, size_t across)
{
    const size_t stride = job->window.stride, left = job->window.left,
                 beyond = job->input.width + left;
    size_t first = left - ls_min(left, across), end = beyond - ls_min(beyond, across);
    if (stride > 1) first = ls_ceil_div(first, stride), end = ls_ceil_div(end, stride);
    first = ls_min(ls_max(first, x.first), x.first + x.count);
    return (ls_range){first, ls_max(first, ls_min(end, x.first + x.count)) - first};
}

LS_INLINE void add_runs(float *restrict to, size_t to_step, const float *restrict from,
                        size_t count, size_t rows)
{
    for (size_t row = 0; row < rows; row++, to += to_step, from += LS_PANEL) {
        if (count == LS_PANEL) {
            LS_UNROLL
            for (size_t lane = 0; lane < LS_PANEL; lane += LS_LANES)
                ls_vf_store(to + lane, ls_vf_load(to + lane) + ls_vf_load(from + lane));
        } else {
            for (size_t lane = 0; lane < count; lane++)
                to[lane] += from[lane];
        }
    }
}

LS_INLINE void move_tap(const ls_windows *job, const ls_patches *patches, const segment *part,
                        size_t down, size_t across, bool adds)
{
    static const float zeros[LS_PANEL];
    const ls_window window = job->window;
    const size_t channels = job->input.columns, start = (down * window.width + across) * channels,
                 first = ls_max(start, patches->first_column),
                 end = ls_min(start + channels, patches->first_column + patches->block.columns);
    if (first >= end) return;
    const size_t y = part->y * window.stride + down - window.top,
                 step = (size_t)window.stride * LS_PANEL;
    const ls_range real =
        y < job->input.height ? inside(job, part->x, across) : (ls_range){part->x.first, 0};
    const size_t before = real.first - part->x.first, after = before + real.count,
                 row = (part->image * job->input.height + y) * job->input.width +
                       real.first * window.stride + across - window.left;
    for (size_t k = first, run = 0; k < end; k += run) {
        const size_t column = k - patches->first_column;
        run = run_length(column, run_length(k - start, end - k));
        float *patch = ls_view_at(patches->block.view, part->patch, column);
        if (!adds) {
            move_runs(patch, LS_PANEL, zeros, 0, run, before);
            move_runs(patch + after * LS_PANEL, LS_PANEL, zeros, 0, run, part->x.count - after);
        }
        if (real.count == 0) continue;
        float *input = ls_view_at(job->input.view, row, k - start);
        if (adds)
            add_runs(input, step, patch + before * LS_PANEL, run, real.count);
        else
            move_runs(patch + before * LS_PANEL, LS_PANEL, input, step, run, real.count);
    }
}

/* Going across from the right, each position of the input meets its windows in their order. */
LS_INLINE void move_patches(const ls_windows *job, const ls_patches *patches, bool adds)
{
    const size_t width = job->output.width, line = patches->first_row / width,
                 each = job->window.width * job->input.columns, top = patches->first_column / each,
                 bottom = ls_ceil_div(patches->first_column + patches->block.columns, each);
    segment part = {.image = line / job->output.height,
                    .y = line % job->output.height,
                    .x = {patches->first_row % width, 0}};
    for (; part.patch < patches->block.rows; part.patch += part.x.count, part.x.first = 0) {
        part.x.count = ls_min(width - part.x.first, patches->block.rows - part.patch);
        for (size_t down = top; down < bottom; down++)
            for (size_t across = job->window.width; across-- > 0;)
                move_tap(job, patches, &part, down, across, adds);
        if (++part.y == job->output.height) part.y = 0, part.image++;
    }
}

void LS_FOR_ISA(ls_gather_patches)(const ls_windows *job, ls_patches patches)
{
    const ls_windows own = *job; /* which no store can change */
    move_patches(&own, &patches, false);
}

void LS_FOR_ISA(ls_add_patches)(const ls_windows *job, ls_patches patches)
{
    const ls_windows own = *job;
    move_patches(&own, &patches, true);
}

/* The part of a window that lies inside an axis of the input. */
LS_INLINE ls_range clipped(size_t start, size_t size, size_t before, size_t input)
{
    const size_t first = start - ls_min(start, before);
    return (ls_range){first, ls_min(start + size - before, input) - first};
}

/* One panel of the operands of a pooling op, and the part of one window that is real. */
typedef struct pooling {
    float *input, *output;
    const float *input_values, *output_values;
    size_t height, width, line; /* `line` is the floats from one line of the input to the next */
} pooling;

LS_INLINE void pool_window(ls_op op, const pooling *at, size_t from, size_t to)
{
    const bool back = op == LS_OP_SUM_POOL_BACK || op == LS_OP_MAX_POOL_BACK;
    ls_vf results[LS_PANEL_VECTORS], largest[LS_PANEL_VECTORS];
    LS_UNROLL
    for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
        results[v] = back ? ls_vf_load(at->output + to + v * LS_LANES)
                          : ls_vf_splat(op == LS_OP_MAX_POOL ? -INFINITY : 0);
        if (op == LS_OP_MAX_POOL_BACK)
            largest[v] = ls_vf_load(at->output_values + to + v * LS_LANES);
    }
    for (size_t y = 0; y < at->height; y++, from += at->line) {
        for (size_t x = from; x < from + at->width * LS_PANEL; x += LS_PANEL) {
            LS_UNROLL
            for (size_t v = 0; v < LS_PANEL_VECTORS; v++) {
                float *place = at->input + x + v * LS_LANES;
                const ls_vf value = ls_vf_load(place);
                if (op == LS_OP_SUM_POOL) {
                    results[v] += value;
                } else if (op == LS_OP_MAX_POOL) {
                    // NOLINTNEXTLINE(misc-redundant-expression): it finds NaN
                    const ls_vi takes = (value > results[v]) | (value != value);
                    results[v] = ls_vf_select(takes, value, results[v]);
                } else if (op == LS_OP_SUM_POOL_BACK) {
                    ls_vf_store(place, value + results[v]);
                } else {
                    const ls_vi hit = ls_vf_load(at->input_values + x + v * LS_LANES) == largest[v];
                    ls_vf_store(place, value + ls_vf_keep(hit, results[v]));
                    results[v] = ls_vf_select(hit, ls_vf_splat(0), results[v]);
                }
            }
        }
    }
    LS_UNROLL
    for (size_t v = 0; !back && v < LS_PANEL_VECTORS; v++)
        ls_vf_store(at->output + to + v * LS_LANES, results[v]);
}

LS_INLINE void pool_image(ls_op op, const ls_windows *job, const ls_windows *values, size_t image,
                          size_t column)
{
    const ls_images input = job->input, output = job->output;
    const ls_window window = job->window;
    const size_t inputs = input.height * input.width, outputs = output.height * output.width;
    pooling at = {.input = ls_view_at(input.view, image * inputs, column),
                  .output = ls_view_at(output.view, image * outputs, column),
                  .line = input.width * LS_PANEL};
    if (op == LS_OP_MAX_POOL_BACK) {
        at.input_values = ls_view_at(values->input.view, image * inputs, column);
        at.output_values = ls_view_at(values->output.view, image * outputs, column);
    }
    if (op == LS_OP_SUM_POOL_BACK || op == LS_OP_MAX_POOL_BACK)
        memset(at.input, 0, inputs * sizeof(float[LS_PANEL]));
    for (size_t y = 0, to = 0; y < output.height; y++) {
        const ls_range down = clipped(y * window.stride, window.height, window.top, input.height);
        at.height = down.count;
        for (size_t x = 0; x < output.width; x++, to += LS_PANEL) {
            const ls_range across =
                clipped(x * window.stride, window.width, window.left, input.width);
            at.width = across.count;
            pool_window(op, &at, down.first * at.line + across.first * LS_PANEL, to);
        }
    }
}

void LS_FOR_ISA(ls_pool)(ls_op op, const ls_windows *job, const ls_windows *values, size_t count)
{
    for (size_t column = 0; column < job->input.columns; column += LS_PANEL) {
        for (size_t image = 0; image < count; image++) {
            if (op == LS_OP_MAX_POOL)
                pool_image(LS_OP_MAX_POOL, job, values, image, column);
            else if (op == LS_OP_MAX_POOL_BACK)
                pool_image(LS_OP_MAX_POOL_BACK, job, values, image, column);
            else if (op == LS_OP_SUM_POOL)
                pool_image(LS_OP_SUM_POOL, job, values, image, column);
            else
                pool_image(LS_OP_SUM_POOL_BACK, job, values, image, column);
        }
    }
}
