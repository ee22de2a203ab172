#include "data/load/chunks.h"

#include "data/io/budget.h"
#include "data/table/borrowed_numbers.h"
#include "data/table/move.h"
#include "data/table/pack.h"
#include "data/table/table.h"
#include "data/table/text_cells.h"

static void cut(ls_chunks *chunks, ls_writer *packed)
{
    const uint64_t offset = chunks->spill.size + packed->bytes.size;
    packed->failed |= !ls_buffer_append(&chunks->cuts, &offset, sizeof offset);
}

static ls_status spill_chunk(ls_chunks *chunks, size_t index, const ls_table *table,
                             ls_writer *room, ls_error *err)
{
    ls_chunk_entry *chunk = (ls_chunk_entry *)chunks->list.data + index;
    chunk->first_cut = chunks->cuts.size / sizeof(uint64_t);
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        if (column->source) continue;
        if (ls_dictionary_add(&chunks->order, ls_text_of(column->name)) < 0)
            return ls_fail_memory(err);
        chunk->column_count++;
    }
    room->bytes.size = 0;
    cut(chunks, room);
    ls_frame_pack(table, room);
    for (size_t i = 0; i < chunk->column_count; i++) {
        cut(chunks, room);
        ls_column_pack(ls_table_find_exact(table, ls_dictionary_at(&chunks->order, i).bytes), room);
    }
    cut(chunks, room);
    return room->failed
               ? ls_fail_memory(err)
               : ls_spill_file_add(&chunks->spill, room->bytes.data, room->bytes.size, err);
}

static void release_held(ls_chunks *chunks)
{
    for (size_t i = 0; i < chunks->held.size / sizeof(ls_table); i++)
        ls_table_release((ls_table *)chunks->held.data + i);
    ls_buffer_release(&chunks->held);
}

static ls_status move_to_disk(ls_chunks *chunks, ls_writer *room, ls_error *err)
{
    LS_TRY(ls_spill_file_open(&chunks->spill, err));
    for (size_t i = 0; i < chunks->held.size / sizeof(ls_table); i++)
        LS_TRY(spill_chunk(chunks, i, (ls_table *)chunks->held.data + i, room, err));
    release_held(chunks);
    return LS_OK;
}

static bool hold(ls_chunks *chunks, ls_table *table, ls_writer *room)
{
    if (!ls_buffer_append(&chunks->held, &(ls_table){0}, sizeof(ls_table))) return false;
    return ls_table_move(table, (ls_table *)chunks->held.data + chunks->count - 1, room);
}

static size_t stored_bytes(const ls_table *table)
{
    size_t bytes = ls_table_bytes(table);
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        if (column->source) bytes -= table->rows * column->width * sizeof(double);
    }
    return bytes;
}

ls_status ls_chunks_add(ls_chunks *chunks, ls_table *table, ls_writer *room, ls_error *err)
{
    if (table->rows == 0) return LS_OK;
    if (table->rows > LS_MOST_ROWS - chunks->rows)
        return ls_fail_table(table, err, LS_BAD_DATA, ": more than %d rows", LS_MOST_ROWS);
    const ls_chunk_entry chunk = {.first_row = chunks->rows, .rows = table->rows};
    if (!ls_buffer_append(&chunks->list, &chunk, sizeof chunk)) return ls_fail_memory(err);
    chunks->rows += table->rows;
    chunks->count++;
    chunks->large |= ls_table_fills_chunk(table);
    if (!chunks->spill.path) {
        chunks->held_bytes += stored_bytes(table);
        if (ls_fits_in_memory(chunks->spill.budget, chunks->held_bytes))
            return hold(chunks, table, room) ? LS_OK : ls_fail_memory(err);
        LS_TRY(move_to_disk(chunks, room, err));
    }
    return spill_chunk(chunks, chunks->count - 1, table, room, err);
}

typedef struct loading {
    const ls_chunks *chunks;
    const ls_chunk_entry *chunk;
    const ls_table *held; /* or NULL */
    ls_table *table;
    ls_buffer room;
} loading;

/* The frame has no name. */
static ls_status unpack(loading *in, size_t piece, const char *name, ls_error *err)
{
    const uint64_t *cuts = (const uint64_t *)in->chunks->cuts.data + in->chunk->first_cut + piece;
    LS_TRY(ls_spill_file_read(&in->chunks->spill, cuts[0], cuts[1] - cuts[0], &in->room, err));
    ls_reader reader = ls_reader_of(&in->room);
    if (!(piece == 0 ? ls_frame_unpack : ls_column_unpack)(&reader, in->table))
        return ls_fail_memory(err);
    if (!reader.failed && reader.left == 0 && in->table->rows == in->chunk->rows &&
        (!name || ls_table_find_exact(in->table, name)))
        return LS_OK;
    return ls_fail(err, LS_IO_ERROR, "the parsed rows in %s changed while in use; run this again",
                   in->chunks->cache ? in->chunks->cache : "the cache directory");
}

static ls_status fetch_column(loading *in, const char *name, ls_error *err)
{
    if (in->held) {
        const ls_column *own = ls_table_find_exact(in->held, name);
        return !own || ls_table_borrow_column(in->table, own) ? LS_OK : ls_fail_memory(err);
    }
    const size_t place = (size_t)ls_dictionary_find(&in->chunks->order, ls_text_of(name));
    return place < in->chunk->column_count ? unpack(in, 1 + place, name, err) : LS_OK;
}

static bool make_room_for_source(const ls_column *known, ls_table *table)
{
    ls_column *column =
        ls_table_add_column(table, ls_text_of(known->name), LS_CELL_DOUBLE, known->width);
    const size_t size = table->rows * known->width * sizeof(double);
    if (!column || !ls_buffer_reserve(&column->cells, size)) return false;
    column->cells.size = size;
    return true;
}

/* The table has the known columns in their order, or else only the one. */
typedef struct converting {
    const ls_table *known, *table;
    const ls_column *only;
} converting;

static ls_status read_source(void *context, size_t index, ls_error *err)
{
    (void)err;
    const converting *in = context;
    const ls_borrowed_numbers *source =
        (in->only ? in->only : ls_table_column_at(in->known, index))->source;
    if (source)
        ls_borrowed_numbers_read(source, (ls_range){in->table->first_row, in->table->rows},
                                 ls_table_column_at(in->table, index)->cells.data);
    return LS_OK;
}

/* A later chunk may have brought the column, or shown that it holds lists. */
static ls_status load_column(loading *in, const ls_column *known, ls_text_filter filter,
                             ls_error *err)
{
    ls_table *table = in->table;
    if (!known->source)
        LS_TRY(fetch_column(in, known->name, err));
    else if (!make_room_for_source(known, table))
        return ls_fail_memory(err);
    ls_column *column = ls_table_find_exact(table, known->name);
    if (!column) {
        column = ls_table_add_column(table, ls_text_of(known->name), LS_CELL_WORD, 1);
        if (!column || !ls_column_pad(column, table->rows)) return ls_fail_memory(err);
    }
    column->unnamed = known->unnamed;
    column->nominal = known->nominal;
    column->joined_by = known->joined_by;
    column->unreadable = known->unreadable;
    const bool respelt = column->type == LS_CELL_TEXT && ls_keeps_text(filter, column->name);
    return !respelt || ls_column_keep_words(column) ? LS_OK : ls_fail_memory(err);
}

static ls_status load_columns(loading *in, const ls_table *known, const ls_column *only,
                              ls_text_filter filter, ls_pool *pool, ls_error *err)
{
    const size_t count = only ? 1 : ls_table_column_count(known);
    for (size_t i = 0; i < count; i++)
        LS_TRY(load_column(in, only ? only : ls_table_column_at(known, i), filter, err));
    return ls_pool_for(pool, (ls_range){0, count}, read_source,
                       &(converting){.known = known, .table = in->table, .only = only}, err);
}

ls_status ls_chunk_view(const ls_table *parsed, ls_text_filter filter, ls_pool *pool,
                        ls_table *table, ls_error *err)
{
    *table = (ls_table){.missing = parsed->missing,
                        .first_row = parsed->first_row,
                        .may_change = parsed->may_change};
    if (!ls_table_borrow_frame(parsed, table)) return ls_fail_memory(err);
    return load_columns(&(loading){.held = parsed, .table = table}, parsed, NULL, filter, pool,
                        err);
}

ls_status ls_chunks_load(const ls_chunks *chunks, size_t index, const ls_column *only,
                         ls_text_filter filter, ls_table *table, ls_error *err)
{
    *table = (ls_table){.missing = chunks->missing, .is_large = chunks->large};
    if (chunks->whole)
        return ls_table_borrow(chunks->whole, only, table) ? LS_OK : ls_fail_memory(err);
    loading in = {.chunks = chunks,
                  .chunk = (const ls_chunk_entry *)chunks->list.data + index,
                  .held = chunks->spill.path ? NULL : (const ls_table *)chunks->held.data + index,
                  .table = table};
    table->first_row = in.chunk->first_row;
    if (in.held && !ls_table_borrow_frame(in.held, table)) return ls_fail_memory(err);
    ls_status status = in.held ? LS_OK : unpack(&in, 0, NULL, err);
    if (status == LS_OK) status = load_columns(&in, &chunks->metadata, only, filter, NULL, err);
    ls_buffer_release(&in.room);
    return status;
}

ls_status ls_chunks_visit(const ls_chunks *chunks, const ls_column *only, ls_text_filter filter,
                          ls_chunk_visitor *visit, void *context, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < chunks->count; i++) {
        ls_table chunk;
        status = ls_chunks_load(chunks, i, only, filter, &chunk, err);
        if (status == LS_OK)
            status = ls_tell_progress(chunks->progress, LS_STAGE_ANALYSING, 0, 0, err);
        if (status == LS_OK) status = visit(context, &chunk, err);
        ls_table_release(&chunk);
    }
    return status;
}

void ls_chunks_release(ls_chunks *chunks)
{
    ls_table_release(&chunks->metadata);
    ls_dictionary_release(&chunks->order);
    ls_buffer_release(&chunks->list);
    ls_buffer_release(&chunks->cuts);
    release_held(chunks);
    ls_spill_file_release(&chunks->spill);
    *chunks = (ls_chunks){0};
}
