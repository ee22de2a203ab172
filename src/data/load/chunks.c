#include "data/load/chunks.h"

#include "data/io/budget.h"
#include "data/table/pack.h"
#include "data/table/sink.h"
#include "data/table/text_cells.h"

static void cut(ls_parts *parts, ls_writer *packed)
{
    const uint64_t offset = parts->shelf.size + packed->bytes.size;
    packed->failed |= !ls_buffer_append(&parts->cuts, &offset, sizeof offset);
}

static ls_status shelve(ls_parts *parts, size_t index, const ls_table *table, ls_writer *room,
                        ls_error *err)
{
    ls_part_entry *part = (ls_part_entry *)parts->list.data + index;
    part->first_cut = parts->cuts.size / sizeof(uint64_t);
    part->column_count = ls_table_column_count(table);
    for (size_t i = 0; i < part->column_count; i++)
        if (ls_dictionary_add(&parts->order, ls_text_of(ls_table_column_at(table, i)->name)) < 0)
            return ls_fail_memory(err);
    room->bytes.size = 0;
    cut(parts, room);
    ls_frame_pack(table, room);
    for (size_t i = 0; i < part->column_count; i++) {
        cut(parts, room);
        ls_column_pack(ls_table_find_exact(table, ls_dictionary_at(&parts->order, i).bytes), room);
    }
    cut(parts, room);
    return room->failed ? ls_fail_memory(err)
                        : ls_shelf_add(&parts->shelf, room->bytes.data, room->bytes.size, err);
}

static void release_held(ls_parts *parts)
{
    for (size_t i = 0; i < parts->held.size / sizeof(ls_table); i++)
        ls_table_release((ls_table *)parts->held.data + i);
    ls_buffer_release(&parts->held);
}

static ls_status move_to_disk(ls_parts *parts, ls_writer *room, ls_error *err)
{
    LS_TRY(ls_shelf_open(&parts->shelf, err));
    for (size_t i = 0; i < parts->held.size / sizeof(ls_table); i++)
        LS_TRY(shelve(parts, i, (ls_table *)parts->held.data + i, room, err));
    release_held(parts);
    return LS_OK;
}

static bool take_column(ls_column *from, ls_table *table, ls_writer *room)
{
    if (from->borrowed) {
        room->bytes.size = 0;
        ls_column_pack(from, room);
        ls_reader copy = ls_reader_of(&room->bytes);
        return !room->failed && ls_column_unpack(&copy, table);
    }
    ls_column *to = ls_table_add_column(table, ls_text_of(from->name), from->type, from->width);
    if (!to) return false;
    to->cells = from->cells;
    to->spellings = from->spellings;

    from->cells = from->spellings = (ls_buffer){0};
    return ls_dictionary_move_list(&from->words, &to->words);
}

static bool hold(ls_parts *parts, ls_table *table, ls_writer *room)
{
    if (!ls_buffer_append(&parts->held, &(ls_table){0}, sizeof(ls_table))) return false;
    ls_table *own = (ls_table *)parts->held.data + parts->count - 1;
    room->bytes.size = 0;
    ls_frame_pack(table, room);
    ls_reader frame = ls_reader_of(&room->bytes);
    bool whole = !room->failed && ls_frame_unpack(&frame, own);
    for (size_t i = 0; whole && i < ls_table_column_count(table); i++)
        whole = take_column(ls_table_column_at(table, i), own, room);
    return whole;
}

ls_status ls_parts_add(ls_parts *parts, ls_table *table, ls_writer *room, ls_error *err)
{
    if (table->rows == 0) return LS_OK;
    if (table->rows > LS_MOST_ROWS - parts->rows)
        return ls_fail(err, LS_BAD_DATA, "%s: more than %d rows", ls_table_name(table),
                       LS_MOST_ROWS);
    const ls_part_entry part = {parts->rows, table->rows};
    if (!ls_buffer_append(&parts->list, &part, sizeof part)) return ls_fail_memory(err);
    parts->rows += table->rows;
    parts->count++;
    parts->large |= ls_table_fills_part(table);
    if (!parts->shelf.path) {
        parts->held_bytes += ls_table_bytes(table);
        if (ls_fits_in_memory(parts->shelf.settings, parts->held_bytes))
            return hold(parts, table, room) ? LS_OK : ls_fail_memory(err);
        LS_TRY(move_to_disk(parts, room, err));
    }
    return shelve(parts, parts->count - 1, table, room, err);
}

typedef struct loading {
    const ls_parts *parts;
    const ls_part_entry *part;
    const ls_table *held; /* or NULL */
    ls_table *table;
    ls_buffer room;
} loading;

/* The frame has no name. */
static ls_status unpack(loading *in, size_t piece, const char *name, ls_error *err)
{
    const uint64_t *cuts = (const uint64_t *)in->parts->cuts.data + in->part->first_cut + piece;
    LS_TRY(ls_shelf_read(&in->parts->shelf, cuts[0], cuts[1] - cuts[0], &in->room, err));
    ls_reader reader = ls_reader_of(&in->room);
    if (!(piece == 0 ? ls_frame_unpack : ls_column_unpack)(&reader, in->table))
        return ls_fail_memory(err);
    if (!reader.failed && reader.left == 0 && in->table->rows == in->part->rows &&
        (!name || ls_table_find_exact(in->table, name)))
        return LS_OK;
    return ls_fail(err, LS_IO_ERROR, "the parsed rows in %s changed while in use; run this again",
                   in->parts->cache ? in->parts->cache : "the cache directory");
}

static ls_status fetch_column(loading *in, const char *name, ls_error *err)
{
    if (in->held) {
        const ls_column *own = ls_table_find_exact(in->held, name);
        return !own || ls_table_borrow_column(in->table, own) ? LS_OK : ls_fail_memory(err);
    }
    const size_t place = (size_t)ls_dictionary_find(&in->parts->order, ls_text_of(name));
    return place < in->part->column_count ? unpack(in, 1 + place, name, err) : LS_OK;
}

/* A later part may have brought the column, or shown that it holds lists. */
static ls_status load_column(loading *in, const ls_column *known, ls_text_filter filter,
                             ls_error *err)
{
    ls_table *table = in->table;
    LS_TRY(fetch_column(in, known->name, err));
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
    *table = (ls_table){.missing = parts->missing, .is_large = parts->large};
    if (parts->whole)
        return ls_table_borrow(parts->whole, only, table) ? LS_OK : ls_fail_memory(err);
    loading in = {parts, (const ls_part_entry *)parts->list.data + index,
                  parts->shelf.path ? NULL : (const ls_table *)parts->held.data + index, table};
    table->first_row = in.part->first_row;
    if (in.held && !ls_table_borrow_frame(in.held, table)) return ls_fail_memory(err);
    ls_status status = in.held ? LS_OK : unpack(&in, 0, NULL, err);
    for (size_t i = 0; status == LS_OK && i < (only ? 1 : ls_table_column_count(&parts->outline));
         i++)
        status =
            load_column(&in, only ? only : ls_table_column_at(&parts->outline, i), filter, err);
    ls_buffer_release(&in.room);
    return status;
}

static bool keeps_no_text(const void *context, const char *column)
{
    (void)context, (void)column;
    return false;
}

ls_text_filter ls_no_text(void)
{
    return (ls_text_filter){.keeps_text = keeps_no_text};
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
    release_held(parts);
    ls_shelf_release(&parts->shelf);
    *parts = (ls_parts){0};
}
