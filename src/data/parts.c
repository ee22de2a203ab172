#include "data/parts.h"

#include "data/csv_cells.h"
#include "data/pack.h"

static void cut(ls_parts *parts, ls_writer *packed)
{
    const uint64_t offset = parts->shelf.size + packed->bytes.size;
    packed->failed |= !ls_buffer_append(&parts->cuts, &offset, sizeof offset);
}

ls_status ls_parts_add(ls_parts *parts, const ls_table *table, ls_writer *room, ls_error *err)
{
    if (table->rows == 0) return LS_OK;
    if (table->rows > LS_MOST_ROWS - parts->rows)
        return ls_fail(err, LS_BAD_DATA, "%s: more than %d rows", ls_table_name(table),
                       LS_MOST_ROWS);
    const size_t count = ls_table_column_count(table);
    const ls_part_entry part = {parts->rows, table->rows, parts->cuts.size / sizeof(uint64_t),
                                count};
    for (size_t i = 0; i < count; i++)
        if (ls_dictionary_add(&parts->order, ls_text_of(ls_table_column_at(table, i)->name)) < 0)
            return ls_fail_memory(err);
    room->bytes.size = 0;
    cut(parts, room);
    ls_frame_pack(table, room);
    for (size_t i = 0; i < count; i++) {
        cut(parts, room);
        ls_column_pack(ls_table_find_exact(table, ls_dictionary_at(&parts->order, i).bytes), room);
    }
    cut(parts, room);
    if (room->failed || !ls_buffer_append(&parts->list, &part, sizeof part))
        return ls_fail_memory(err);
    parts->rows += table->rows;
    parts->count++;
    return ls_shelf_add(&parts->shelf, room->bytes.data, room->bytes.size, err);
}

typedef struct loading {
    const ls_parts *parts;
    const ls_part_entry *part;
    ls_table *table;
    ls_buffer room;
} loading;

static ls_status unpack(loading *in, size_t piece, ls_error *err)
{
    const uint64_t *cuts = (const uint64_t *)in->parts->cuts.data + in->part->first_cut + piece;
    ls_buffer bytes;
    LS_TRY(ls_shelf_view(&in->parts->shelf, cuts[0], cuts[1] - cuts[0], &in->room, &bytes, err));
    ls_reader reader = ls_reader_of(&bytes);
    if (!(piece == 0 ? ls_frame_unpack : ls_column_unpack)(&reader, in->table))
        return ls_fail_memory(err);
    if (!reader.failed && reader.left == 0 && in->table->rows == in->part->rows) return LS_OK;
    return ls_fail(err, LS_IO_ERROR, "the parsed rows in %s changed while in use; run this again",
                   in->parts->cache ? in->parts->cache : "the cache directory");
}

/* A later part may have brought the column, or shown that it holds lists. */
static ls_status load_column(loading *in, const ls_column *known, ls_text_filter filter,
                             ls_error *err)
{
    ls_table *table = in->table;
    const size_t place = (size_t)ls_dictionary_find(&in->parts->order, ls_text_of(known->name));
    if (place < in->part->column_count) LS_TRY(unpack(in, 1 + place, err));
    ls_column *column = ls_table_find_exact(table, known->name);
    if (!column) {
        column = ls_table_add_column(table, ls_text_of(known->name), LS_CELL_WORD, 1);
        if (!column || !ls_column_pad(column, table->rows)) return ls_fail_memory(err);
    }
    column->unnamed = known->unnamed;
    column->joined_by = known->joined_by;
    column->unreadable = known->unreadable;
    const bool respelt =
        column->type == LS_CELL_TEXT && filter.keeps_text(filter.context, column->name);
    return !respelt || ls_column_keep_words(column) ? LS_OK : ls_fail_memory(err);
}

ls_status ls_parts_load(const ls_parts *parts, size_t index, const ls_column *only,
                        ls_text_filter filter, ls_table *table, ls_error *err)
{
    *table = (ls_table){.missing = parts->missing, .is_partial = parts->count > 1};
    if (parts->whole)
        return ls_table_borrow(parts->whole, only, table) ? LS_OK : ls_fail_memory(err);
    loading in = {parts, (const ls_part_entry *)parts->list.data + index, table};
    table->first_row = in.part->first_row;
    ls_status status = unpack(&in, 0, err);
    for (size_t i = 0; status == LS_OK && i < (only ? 1 : ls_table_column_count(&parts->outline));
         i++)
        status =
            load_column(&in, only ? only : ls_table_column_at(&parts->outline, i), filter, err);
    ls_buffer_release(&in.room);
    return status;
}

ls_status ls_parts_visit(const ls_parts *parts, const ls_column *only, ls_text_filter filter,
                         ls_part_visitor *visit, void *context, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < parts->count; i++) {
        ls_table part;
        status = ls_parts_load(parts, i, only, filter, &part, err);
        if (status == LS_OK) status = visit(context, &part, err);
        ls_table_release(&part);
    }
    return status;
}

void ls_parts_release(ls_parts *parts)
{
    ls_table_release(&parts->outline);
    ls_dictionary_release(&parts->order);
    ls_buffer_release(&parts->list);
    ls_buffer_release(&parts->cuts);
    ls_shelf_release(&parts->shelf);
    *parts = (ls_parts){0};
}
