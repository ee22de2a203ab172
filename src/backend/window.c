#include "backend/window.h"

static const ls_tensor *ids_that_look_up(const ls_tensor *op, const ls_tensor *table,
                                         const ls_tensor *const *inputs)
{
    const bool reads =
        (op->op == LS_OP_LOOKUP || op->op == LS_OP_COMBINE) && op->operands[0] == table;
    return reads && inputs[op->operands[1]->index] ? op->operands[1] : NULL;
}

/* Gives their count of ids in a row. */
static size_t find_lists(ls_window *window, const ls_tensor *table, const ls_tensor *const *inputs,
                         ls_arena *arena)
{
    const ls_graph *graph = table->graph;
    size_t count = 0, ids = 0;
    for (size_t n = table->number; n < ls_graph_size(graph); n++)
        count += ids_that_look_up(ls_graph_tensor(graph, n), table, inputs) != NULL;
    window->lists = LS_NEW(arena, const ls_tensor *, count);
    for (size_t n = table->number; window->lists && window->list_count < count; n++) {
        const ls_tensor *list = ids_that_look_up(ls_graph_tensor(graph, n), table, inputs);
        if (!list) continue;
        window->lists[window->list_count++] = list;
        ids += list->columns;
    }
    return ids;
}

ls_window *ls_window_create(const ls_stored *table, const ls_tensor *tensor,
                            const ls_tensor *const *inputs, size_t rows, bool sums, ls_arena *arena)
{
    ls_window *window = ls_arena_alloc(arena, 1, ls_round_up(sizeof *window, LS_CACHE_LINE));
    if (!window) return NULL;
    window->table = table;
    const size_t most = ls_min(rows * find_lists(window, tensor, inputs, arena), tensor->rows);
    window->slot_bits = (unsigned)ls_min(ls_ceil_log2(ls_max(most, 1)) + 2, 32);
    window->slots = LS_NEW(arena, ls_window_slot, (size_t)1 << window->slot_bits);
    window->used = LS_NEW(arena, uint32_t, most);
    window->starts = LS_NEW(arena, size_t, table->partition.count + 1);
    window->rows = LS_NEW(arena, int32_t, most);
    window->values = LS_NEW(arena, float, most * tensor->columns);
    window->sums = sums ? LS_NEW(arena, float, most * tensor->columns) : NULL;
    window->summed = LS_NEW(arena, bool, most);
    if (arena->failed) return NULL;
    memset(window->slots, -1, sizeof *window->slots << window->slot_bits);
    return window;
}

static void add_ids(ls_window *window, const int32_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((size_t)ids[i] >= window->table->partition.rows) continue;
        ls_window_slot *slot = ls_window_slot_for(window, ids[i]);
        if (slot->id >= 0) continue;
        slot->id = ids[i];
        window->used[window->count++] = (uint32_t)(slot - window->slots);
    }
}

/* A counting sort. Each of `starts` is first its slice's end, and falls as that is filled. */
static void sort_by_slice(ls_window *window)
{
    const ls_partition partition = window->table->partition;
    memset(window->starts, 0, (partition.count + 1) * sizeof *window->starts);
    for (size_t i = 0; i < window->count; i++)
        window->starts[ls_locate_id(partition, (size_t)window->slots[window->used[i]].id).slice]++;
    for (size_t slice = 0; slice < partition.count; slice++)
        window->starts[slice + 1] += window->starts[slice];
    for (size_t i = window->count; i-- > 0;) {
        ls_window_slot *slot = &window->slots[window->used[i]];
        const ls_slice_row found = ls_locate_id(partition, (size_t)slot->id);
        slot->place = (int32_t)--window->starts[found.slice];
        window->rows[slot->place] = (int32_t)found.row;
    }
}

void ls_window_collect(ls_window *window, const ls_batch *batch, ls_range rows)
{
    while (window->count > 0)
        window->slots[window->used[--window->count]].id = -1;
    for (size_t i = 0; i < window->list_count; i++)
        for (size_t row = rows.first; row < rows.first + rows.count; row++)
            add_ids(window, ls_batch_row(batch, window->lists[i], row), window->lists[i]->columns);
    sort_by_slice(window);
    memset(window->summed, 0, window->count);
}
