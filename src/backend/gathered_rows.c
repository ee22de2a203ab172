#include "backend/gathered_rows.h"

static const ls_tensor *ids_that_look_up(const ls_tensor *op, const ls_tensor *table,
                                         const ls_tensor *const *inputs)
{
    const bool reads =
        (op->op == LS_OP_LOOKUP || op->op == LS_OP_COMBINE || op->op == LS_OP_SEQUENCE) &&
        op->operands[0] == table;
    return reads && inputs[op->operands[1]->index] ? op->operands[1] : NULL;
}

size_t ls_gathered_rows_capacity(const ls_tensor *table, const ls_tensor *const *inputs,
                                 size_t rows)
{
    size_t ids = 0;
    for (size_t n = table->number; n < ls_graph_size(table->graph); n++) {
        const ls_tensor *list = ids_that_look_up(ls_graph_tensor(table->graph, n), table, inputs);
        if (list) ids += list->columns;
    }
    return ls_min(rows * ids, table->rows);
}

static void find_lists(ls_gathered_rows *gathered, const ls_tensor *table,
                       const ls_tensor *const *inputs, ls_arena *arena)
{
    const ls_graph *graph = table->graph;
    size_t count = 0;
    for (size_t n = table->number; n < ls_graph_size(graph); n++)
        count += ids_that_look_up(ls_graph_tensor(graph, n), table, inputs) != NULL;
    gathered->lists = LS_NEW(arena, const ls_tensor *, count);
    for (size_t n = table->number; gathered->lists && gathered->list_count < count; n++) {
        const ls_tensor *list = ids_that_look_up(ls_graph_tensor(graph, n), table, inputs);
        if (list) gathered->lists[gathered->list_count++] = list;
    }
}

ls_gathered_rows *ls_gathered_rows_create(const ls_variable_buffer *table, const ls_tensor *tensor,
                                          const ls_tensor *const *inputs, ls_range rows, bool sums,
                                          ls_arena *arena)
{
    ls_gathered_rows *gathered =
        ls_arena_alloc(arena, 1, ls_round_up(sizeof *gathered, LS_CACHE_LINE));
    if (!gathered) return NULL;
    gathered->table = table;
    find_lists(gathered, tensor, inputs, arena);
    const size_t most = gathered->most = ls_gathered_rows_capacity(tensor, inputs, rows.count);
    gathered->places = LS_NEW(arena, int32_t *, gathered->list_count);
    for (size_t i = 0; gathered->places && i < gathered->list_count; i++)
        gathered->places[i] =
            LS_NEW(arena, int32_t, (rows.first + rows.count) * gathered->lists[i]->columns);
    gathered->starts = LS_NEW(arena, size_t, table->partition.count + 1);
    gathered->rows = LS_NEW(arena, int32_t, most);
    gathered->values = LS_NEW(arena, float, most * tensor->columns);
    gathered->sums = sums ? LS_NEW(arena, float, most * tensor->columns) : NULL;
    gathered->summed = LS_NEW(arena, bool, most);
    return arena->failed ? NULL : gathered;
}

/* Leaves each id's slot where its place will be. */
static void add_list(const ls_gathered_rows *gathered, size_t list, const ls_batch *batch,
                     ls_range rows, ls_id_set *distinct)
{
    const size_t length = gathered->lists[list]->columns,
                 table_rows = gathered->table->partition.rows;
    const ls_id_rows fed = ls_gathered_rows_ids(NULL, batch, gathered->lists[list]);
    int32_t *to = gathered->places[list] + rows.first * length;
    ls_id_set set = *distinct; /* in registers */
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        const int32_t *ids = ls_ids_at(&fed, row);
        for (size_t i = 0; i < length; i++)
            *to++ = (size_t)ids[i] < table_rows ? (int32_t)(ls_id_set_add(&set, ids[i]) - set.slots)
                                                : -1;
    }
    *distinct = set;
}

/* A counting sort. Each of `starts` is first its slice's end, and falls as that is filled. */
static void sort_by_slice(ls_gathered_rows *gathered, const ls_id_set *distinct)
{
    const ls_partition partition = gathered->table->partition;
    memset(gathered->starts, 0, (partition.count + 1) * sizeof *gathered->starts);
    for (size_t i = 0; i < distinct->count; i++)
        gathered->starts[ls_locate_id(partition, (size_t)ls_id_set_at(distinct, i)->id).slice]++;
    for (size_t slice = 0; slice < partition.count; slice++)
        gathered->starts[slice + 1] += gathered->starts[slice];
    for (size_t i = distinct->count; i-- > 0;) {
        ls_id_slot *slot = ls_id_set_at(distinct, i);
        const ls_slice_row found = ls_locate_id(partition, (size_t)slot->id);
        slot->value = (int32_t)--gathered->starts[found.slice];
        gathered->rows[slot->value] = (int32_t)found.row;
    }
}

void ls_gathered_rows_collect(ls_gathered_rows *gathered, const ls_batch *batch, ls_range rows,
                              ls_id_set scratch)
{
    ls_id_set_clear(&scratch, gathered->most);
    for (size_t list = 0; list < gathered->list_count; list++)
        add_list(gathered, list, batch, rows, &scratch);
    gathered->count = scratch.count;
    sort_by_slice(gathered, &scratch);
    for (size_t list = 0; list < gathered->list_count; list++) {
        const size_t length = gathered->lists[list]->columns;
        int32_t *places = gathered->places[list] + rows.first * length;
        for (size_t i = 0; i < rows.count * length; i++)
            if (places[i] >= 0) places[i] = scratch.slots[places[i]].value;
    }
    memset(gathered->summed, 0, gathered->count);
}

ls_id_rows ls_gathered_rows_ids(const ls_gathered_rows *gathered, const ls_batch *batch,
                                const ls_tensor *list)
{
    if (!gathered) return (ls_id_rows){batch->feeds[list->index], batch->rows};
    size_t which = 0;
    while (gathered->lists[which] != list)
        which++;
    return (ls_id_rows){
        {.data = gathered->places[which], .stride = list->columns * sizeof(int32_t)}};
}
