#include "backend/cpu/row_update.h"

static ls_view chunk_view(size_t columns, ls_arena *arena)
{
    const size_t stride = ls_panel_stride(LS_CHUNK_ROWS);
    return (ls_view){LS_NEW(arena, float, ls_panel_count(columns) * stride), stride};
}

ls_row_room ls_row_room_create(size_t columns, ls_arena *arena)
{
    ls_row_room room = {chunk_view(columns, arena)};
    for (size_t part = 0; part < LS_MOST_PARTS; part++)
        room.parts[part] = chunk_view(columns, arena);
    return room;
}

static ls_block block_of(const ls_row_chunk *rows, ls_view view)
{
    return (ls_block){.view = view, .rows = rows->count, .columns = rows->table->variable->columns};
}

static void load_part(const ls_row_chunk *rows, size_t part)
{
    const void *from[LS_CHUNK_ROWS];
    for (size_t i = 0; i < rows->count; i++)
        from[i] = ls_variable_buffer_row(rows->table, part, (size_t)rows->ids[i]);
    rows->kernels->gather(block_of(rows, rows->room->parts[part]), 0, from);
}

static void store_part(const ls_row_chunk *rows, size_t part)
{
    float *to[LS_CHUNK_ROWS];
    for (size_t copy = 0; copy <= (part == 0 ? rows->table->mirror_count : 0); copy++) {
        for (size_t i = 0; i < rows->count; i++)
            to[i] = ls_variable_buffer_row(ls_variable_buffer_copy(rows->table, copy), part,
                                           (size_t)rows->ids[i]);
        rows->kernels->scatter(block_of(rows, rows->room->parts[part]), to);
    }
}

void ls_rows_prefetch(const ls_row_chunk *rows, const ls_update *update)
{
    const size_t bytes =
        (1 + ls_rule_state_count(update->rule)) * rows->table->variable->columns * sizeof(float);
    for (size_t i = 0; i < rows->count; i++)
        for (size_t at = 0; at < bytes; at += LS_CACHE_LINE)
            __builtin_prefetch(
                (char *)ls_variable_buffer_row(rows->table, 0, (size_t)rows->ids[i]) + at, 1);
}

ls_block ls_rows_gradient(const ls_row_chunk *rows)
{
    return block_of(rows, rows->room->gradient);
}

void ls_rows_update(const ls_row_chunk *rows, const ls_update *update)
{
    const size_t parts = 1 + ls_rule_state_count(update->rule);
    for (size_t part = 0; part < parts; part++)
        load_part(rows, part);
    rows->kernels->update(update, block_of(rows, rows->room->gradient), rows->room->parts);
    for (size_t part = 0; part < parts; part++)
        store_part(rows, part);
}

void ls_rows_average(const ls_kernels *kernels, const ls_variable_buffer *table, ls_range rows,
                     const ls_update *update)
{
    const ls_variable_spec *variable = table->variable;
    if (variable->serving_part == 0) return;
    const ls_table_part average = {
        .data = ls_variable_buffer_row(table, variable->serving_part, rows.first),
        .count = rows.count,
        .columns = variable->columns,
        .stride = variable->part_count * variable->columns};
    kernels->average_rows(update->average_rate, average,
                          ls_variable_buffer_row(table, 0, rows.first));
}
