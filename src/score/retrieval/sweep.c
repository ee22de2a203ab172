#include "score/retrieval/sweep.h"

#include "backend/cpu/plan.h"

/* With no gaps between its panels, so that it is read as one stream. */
static ls_view tile_of(const ls_item_vectors *items, size_t item)
{
    return (ls_view){((float **)items->tiles.data)[item / LS_TILE_ITEMS], items->width * LS_PANEL};
}

bool ls_item_vectors_grow(ls_item_vectors *items, size_t count)
{
    while (items->tiles.size / sizeof(float *) * LS_TILE_ITEMS < count) {
        float *tile = LS_NEW(&items->arena, float, items->width *LS_TILE_ITEMS);
        if (!tile || !ls_buffer_append(&items->tiles, (const void *)&tile, sizeof tile))
            return false;
    }
    items->count = ls_max(items->count, count);
    return true;
}

void ls_item_vectors_set(const ls_item_vectors *items, size_t item, const float *vector)
{
    float *column = ls_view_at(tile_of(items, item), 0, item % LS_TILE_ITEMS);
    for (size_t i = 0; i < items->width; i++)
        column[i * LS_PANEL] = vector[i];
}

void ls_item_vectors_release(ls_item_vectors *items)
{
    ls_buffer_release(&items->tiles);
    ls_arena_release(&items->arena);
}

static ls_view make_rows(size_t columns, ls_arena *arena)
{
    const size_t size = ls_panel_count(columns) * ls_panel_stride(LS_SWEPT_USERS);
    return ls_view_over(LS_NEW(arena, float, size), LS_SWEPT_USERS);
}

ls_status ls_sweep_open(ls_sweep *sweep, const ls_item_vectors *items, ls_arena *arena,
                        ls_error *err)
{
    *sweep = (ls_sweep){.items = items};
    sweep->users = make_rows(items->width, arena);
    sweep->scores.view = make_rows(LS_TILE_ITEMS + 1, arena);
    sweep->scratch = LS_NEW(arena, float, LS_FORWARD_SCRATCH);
    LS_TRY(ls_arena_check(arena, err));
    return ls_kernels_choose(&sweep->kernels, err);
}

void ls_sweep_begin(ls_sweep *sweep)
{
    sweep->scores.rows = sweep->scores.columns = sweep->first_item = 0;
}

size_t ls_sweep_add_user(ls_sweep *sweep, const float *vector, float bound)
{
    const size_t row = sweep->scores.rows++;
    ls_view_write(ls_view_from(sweep->users, row, 0), 1, sweep->items->width, vector);
    sweep->bounds[row] = bound;
    return row;
}

bool ls_sweep_next(ls_sweep *sweep)
{
    const ls_item_vectors *items = sweep->items;
    const size_t first = sweep->first_item += sweep->scores.columns;
    sweep->scores.columns = ls_min(items->count - first, LS_TILE_ITEMS);
    if (sweep->scores.columns == 0 || sweep->scores.rows == 0) return false;
    const size_t next = first + LS_TILE_ITEMS;
    sweep->kernels->matmul(
        &(ls_matmul){.out = sweep->scores,
                     .x = sweep->users,
                     .weights = tile_of(items, first),
                     .depth = items->width,
                     .skipping = LS_SKIP_NONE,
                     .scratch = sweep->scratch,
                     .next_weights = next < items->count ? tile_of(items, next) : (ls_view){0}});
    sweep->kernels->mark_above(sweep->marks, sweep->scores, sweep->bounds);
    return true;
}

float ls_score_of_pair(const float *user, const float *item, size_t width)
{
    float sum = 0;
    for (size_t i = 0; i < width; i++)
        sum = fmaf(user[i], item[i], sum);
    return sum + 0.0F;
}
