/* One chunk of the rows of xᵀ y, for one part of the result, in float32 or, under LS_PAIRED, in
 * pairs of bf16. It stays in cache while every register tile uses it. It is a whole subtree, so
 * chunks join as grains do. */
#ifndef LS_BACKEND_CPU_KERNELS_OUTER_CHUNK_H
#define LS_BACKEND_CPU_KERNELS_OUTER_CHUNK_H

#include "backend/cpu/kernels/tree.h"

enum {
    PART_ROWS = 48, /* whole register tiles, and whole panels of xᵀ */
    PART_COLUMNS = LS_WIDEST_TILE,
    CHUNK_LEVELS = 8,
    CHUNK_ROWS = 1 << CHUNK_LEVELS,
    STEPS_AT_ONCE = 4,
    LEVEL_SIZE = PART_ROWS * PART_COLUMNS / LS_LANES,
    X_PANELS = PART_ROWS / LS_PANEL,
    PANELS = X_PANELS + PART_COLUMNS / LS_PANEL,
    TILES_PER_PANEL = PART_COLUMNS / LS_TILE_COLUMNS
};

_Static_assert(CHUNK_ROWS % LS_LARGEST_GRAIN == 0, "a chunk is whole grains");

typedef struct chunk {
    const ls_outer_sum *job;
    size_t index;
    bool last;
    ls_view x, y;           /* from the chunk's first row */
    ls_grains steps;        /* as many as its rows, unless they take pairs */
    uintptr_t next[PANELS]; /* the panels that follow, most of which other cores wrote */
    ls_vf *probe;
} chunk;

/* The fixed order costs a burst of stores at the end of each grain. All at once, they would stall
 * the core for six steps, so they go between the FMAs of the next grain's first step. */
LS_INLINE void begin_grain(ls_vf *sums, ls_vf *place, const float *const *x, size_t at,
                           const ls_strip *y, size_t rows, size_t vectors)
{
    ls_vf loaded[LS_TILE_VECTORS];
    LS_UNROLL
    for (size_t v = 0; v < vectors; v++)
        loaded[v] = ls_vf_load(y->vectors[v] + at);
    LS_UNROLL
    for (size_t i = 0; i < rows; i++) {
        const ls_vf factor = ls_tile_factor(x[i] + at);
        LS_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            ls_vf *sum = &sums[i * vectors + v];
            *sum = ls_tile_add(factor, loaded[v], ls_vf_set_aside(&place[i * vectors + v], *sum));
        }
    }
}

/* Each tile fetches a piece of the next chunk, a little at each step. */
LS_INLINE void sum_grain(ls_vf *sums, ls_vf *place, const float *const *x, const ls_strip *y,
                         ls_range grain, uintptr_t ahead, size_t rows, size_t vectors)
{
    size_t at = grain.first * LS_PANEL;
    const size_t end = at + grain.count * LS_PANEL, stride = (size_t)STEPS_AT_ONCE * LS_PANEL;
    begin_grain(sums, place, x, at, y, rows, vectors);
    ahead += at * sizeof(float) / TILES_PER_PANEL;
    for (at += LS_PANEL;
         LS_UNROLLS_STEPS && rows * vectors >= LS_TILE_SIZE * 2 / 3 && at + stride <= end;
         at += stride) {
        LS_UNROLL
        for (size_t step = 0; step < STEPS_AT_ONCE; step++) {
            const size_t here = at + step * LS_PANEL;
            if (step % TILES_PER_PANEL == 0) ls_fetch_ahead(ahead += sizeof(float[LS_PANEL]));
            ls_tile_step(sums, x, here, y, here, rows, vectors);
        }
    }
    for (; at < end; at += LS_PANEL)
        ls_tile_step(sums, x, at, y, at, rows, vectors);
}

LS_INLINE void sum_tile(const chunk *part, size_t row, size_t column, size_t tile, ls_vf *grains,
                        size_t rows, size_t vectors)
{
    const ls_outer_sum *job = part->job;
    const float *x[LS_TILE_ROWS];
    LS_UNROLL
    for (size_t i = 0; i < rows; i++)
        x[i] = ls_view_at(part->x, 0, row + i);
    const ls_strip y = ls_strip_of(ls_view_from(part->y, 0, column), vectors);
    const uintptr_t ahead =
        part->next[ls_min(tile / TILES_PER_PANEL, PANELS - 1)] +
        tile % TILES_PER_PANEL * sizeof(float[CHUNK_ROWS][LS_PANEL]) / TILES_PER_PANEL;
    const size_t count = rows * vectors, total = part->steps.rows,
                 grain_rows = part->steps.grain_rows;

    ls_vf sums[LS_TILE_SIZE], *place = grains;
    ls_tile_clear(sums, count);
    for (size_t done = 0, index = 0; done < total; done += grain_rows, index++) {
        if (part->last && index < job->upcoming.count) {
            const ls_view next = job->upcoming.views[index];
            ls_tile_claim(ls_view_from(next, row, column), rows, vectors);
        }
        sum_grain(sums, place, x, &y, (ls_range){done, ls_min(grain_rows, total - done)}, ahead,
                  rows, vectors);
        place = ls_tree_join(grains, count, sums, count, index, done + grain_rows >= total);
    }

    place = ls_tree_join((ls_vf *)job->scratch + tile * LS_TILE_SIZE, LEVEL_SIZE, sums, count,
                         part->index, part->last);
    if (!part->last) {
        ls_tree_leave(place, sums, count);
        return;
    }
    if (part->probe) ls_tile_probe(part->probe, sums, rows, vectors);
    ls_tile_clear_zero_signs(sums, count);
    ls_tile_store(ls_view_from(job->out.view, row, column), sums, rows, vectors);
}

static inline chunk chunk_at(const ls_outer_sum *job, size_t first)
{
    const size_t rows = ls_min(CHUNK_ROWS, job->grains.rows - first);
    chunk part = {.job = job,
                  .index = first / CHUNK_ROWS,
                  .last = first + rows == job->grains.rows,
                  .x = ls_view_from(job->x, first, 0),
                  .y = ls_view_from(job->y, first, 0),
                  .steps = {.rows = rows, .grain_rows = job->grains.grain_rows}};
    /* After the last chunk comes the first of the part below, which has the same y. */
    const size_t row = part.last ? 0 : first + rows;
    const uintptr_t x = (uintptr_t)ls_view_at(job->x, row, 0),
                    y = (uintptr_t)ls_view_at(job->y, row, 0);
    for (size_t i = 0; i < X_PANELS; i++)
        part.next[i] = x + (part.last ? X_PANELS + i : i) * job->x.stride * sizeof(float);
    for (size_t i = X_PANELS; i < PANELS; i++)
        part.next[i] = y + (i - X_PANELS) * job->y.stride * sizeof(float);
    return part;
}

static inline void sum_chunk(const chunk *part)
{
    const ls_block *out = &part->job->out;
    ls_vf grains[CHUNK_LEVELS * LS_TILE_SIZE];
    size_t tile = 0;
    for (size_t column = 0; column < out->columns; column += LS_TILE_COLUMNS) {
        const size_t vectors = ls_tile_vectors(out->columns - column);
        for (size_t row = 0, rows = 0; row < out->rows; row += rows, tile++) {
            rows = ls_tile_rows(out->rows - row);
            LS_WITH_SHAPE(rows, vectors, sum_tile, part, row, column, tile, grains)
        }
    }
}

static inline void sum_parts(const ls_outer_sum *job, void (*sum)(const ls_outer_sum *, ls_vf *),
                             ls_vf *probe)
{
    for (size_t column = 0; column < job->out.columns; column += PART_COLUMNS) {
        for (size_t row = 0; row < job->out.rows; row += PART_ROWS) {
            ls_view upcoming[LS_MOST_PARTS];
            for (size_t i = 0; i < job->upcoming.count; i++)
                upcoming[i] = ls_view_from(job->upcoming.views[i], row, column);
            ls_outer_sum part = *job;
            part.out = (ls_block){.view = ls_view_from(job->out.view, row, column),
                                  .rows = ls_min(PART_ROWS, job->out.rows - row),
                                  .columns = ls_min(PART_COLUMNS, job->out.columns - column)};
            part.x = ls_view_from(job->x, 0, row);
            part.y = ls_view_from(job->y, 0, column);
            part.upcoming.views = upcoming;
            sum(&part, probe);
        }
    }
}

#endif
