#include "data/load/sample.h"

#include <stdlib.h>

#include "base/math/random.h"
#include "base/os/parallel.h"
#include "data/io/budget.h"
#include "data/load/prescan.h"
#include "data/table/convert.h"
#include "data/table/text_cells.h"
#include "data/values/typed_text.h"

/* These decide what is fitted, so changing them changes the weights. */
enum { SAMPLE_BYTES = 16 << 20, LEAST_ROWS = 2048 };

enum { BYTES_PER_THREAD = 32 << 20 };

static int compare_rows(const void *first, const void *second)
{
    const ls_sample_row *a = first, *b = second;
    return a->row != b->row ? (a->row > b->row) - (a->row < b->row) : b->drawn - a->drawn;
}

/* Gives their count. */
static size_t list_rows(size_t total, size_t drawn, const ls_buffer *pinned_rows,
                        ls_sample_row *rows)
{
    const size_t count = drawn + pinned_rows->size / sizeof(uint32_t);
    for (size_t i = 0; i < drawn; i++)
        rows[i] = (ls_sample_row){(uint32_t)ls_draw_evenly(total, drawn, i), true};
    for (size_t i = drawn; i < count; i++)
        rows[i] = (ls_sample_row){((const uint32_t *)pinned_rows->data)[i - drawn]};
    qsort(rows, count, sizeof *rows, compare_rows);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || rows[i].row != rows[kept - 1].row) rows[kept++] = rows[i];
    return kept;
}

size_t ls_draw_evenly(size_t total, size_t count, size_t index)
{
    const ls_range stretch = ls_share(total, count, index);
    return stretch.first +
           ls_random(ls_random_key_for(0, LS_FOR_SAMPLING, 0), index, 0).v[0] % stretch.count;
}

typedef struct gathering {
    const ls_chunks *chunks;
    ls_text_filter filter;
    ls_table *table;
    const ls_sample_row *rows;
    size_t count;
} gathering;

/* One column's way through the chunks. */
typedef struct picking {
    const gathering *all;
    ls_column *to;
    size_t next; /* of the sample's rows */
} picking;

static bool add_words(const ls_column *from, const size_t *cells, size_t count, ls_column *to)
{
    ls_spelling rooms[LS_DICTIONARY_BATCH];
    ls_text texts[LS_DICTIONARY_BATCH] = {0};
    int32_t words[LS_DICTIONARY_BATCH], found[LS_DICTIONARY_BATCH];
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        texts[filled] = from->type == LS_CELL_WORD
                            ? ls_text_at(from, cells[i])
                            : ls_spell_number(ls_number_at(from, cells[i]), &rooms[i]);
        words[i] = texts[filled].length > 0 ? (int32_t)filled++ : -1;
    }
    if (!ls_dictionary_add_batch(&to->words, texts, filled, found)) return false;
    for (size_t i = 0; i < count; i++)
        if (words[i] >= 0) words[i] = found[words[i]];
    return ls_buffer_append(&to->cells, words, count * sizeof *words);
}

static bool add_numbers(const ls_table *chunk, const ls_column *from, const size_t *cells,
                        size_t count, ls_column *to)
{
    const size_t size = ls_cell_size(to->type);
    bool whole = true;
    for (size_t i = 0; whole && i < count; i++) {
        double value = 0;
        if (from->type == LS_CELL_WORD)
            (void)ls_cell_number(chunk, ls_text_at(from, cells[i]), &value);
        whole = ls_buffer_append(&to->cells,
                                 from->type == LS_CELL_WORD
                                     ? (const char *)&value
                                     : (const char *)from->cells.data + cells[i] * size,
                                 size);
    }
    return whole;
}

static size_t rows_before_end(const gathering *in, size_t from, const ls_table *chunk)
{
    while (from < in->count && in->rows[from].row < chunk->first_row + chunk->rows)
        from++;
    return from;
}

static ls_status pick_cells(void *context, ls_table *chunk, ls_error *err)
{
    picking *in = context;
    ls_column *from = ls_table_column_at(chunk, 0), *to = in->to;
    bool whole = to->type != LS_CELL_WORD || ls_column_keep_words(from);
    size_t cells[LS_DICTIONARY_BATCH], count = 0;
    for (const size_t end = rows_before_end(in->all, in->next, chunk); in->next < end; in->next++)
        for (size_t i = 0; whole && i < to->width; i++) {
            cells[count++] = (in->all->rows[in->next].row - chunk->first_row) * to->width + i;
            if (count < LS_COUNT(cells) && (in->next + 1 < end || i + 1 < to->width)) continue;
            whole = to->type == LS_CELL_WORD ? add_words(from, cells, count, to)
                                             : add_numbers(chunk, from, cells, count, to);
            count = 0;
        }
    return whole ? LS_OK : ls_fail_memory(err);
}

static bool add_origin(ls_table *table, const ls_table *chunk, size_t row)
{
    ls_row_origin origin = ls_table_origin(chunk, row);
    const char *last = ls_table_origin(table, table->rows).file;
    if (origin.file)
        origin.file = last && strcmp(last, origin.file) == 0
                          ? last
                          : ls_arena_format(&table->arena, "%s", origin.file);
    origin.row = table->rows++;
    return !table->arena.failed && ls_table_add_origin(table, origin);
}

static ls_status pick_origins(void *context, ls_table *chunk, ls_error *err)
{
    const gathering *in = context;
    for (const size_t end = rows_before_end(in, in->table->rows, chunk); in->table->rows < end;)
        if (!add_origin(in->table, chunk, in->rows[in->table->rows].row - chunk->first_row))
            return ls_fail_memory(err);
    return LS_OK;
}

/* Turn 0 is for the origins. */
static ls_status gather_column(void *context, size_t turn, ls_error *err)
{
    gathering *in = context;
    const size_t index = turn > 0 ? turn - 1 : 0;
    const ls_column *known = ls_table_column_at(ls_chunks_metadata(in->chunks), index);
    picking column = {.all = in, .to = ls_table_column_at(in->table, index)};
    return turn > 0 ? ls_chunks_visit(in->chunks, known, in->filter, pick_cells, &column, err)
                    : ls_chunks_visit(in->chunks, known, in->filter, pick_origins, in, err);
}

static bool add_columns(const ls_table *metadata, const bool *numbers, ls_table *table)
{
    table->from_idx = metadata->from_idx;
    table->headerless = metadata->headerless;
    for (size_t i = 0; i < ls_table_column_count(metadata); i++) {
        const ls_column *known = ls_table_column_at(metadata, i);
        const bool narrow = known->type == LS_CELL_BYTE || known->type == LS_CELL_FLOAT;
        const ls_cell_type type = !numbers[i] ? LS_CELL_WORD
                                  : narrow    ? known->type
                                              : LS_CELL_DOUBLE;
        ls_column *column = ls_table_add_column(table, ls_text_of(known->name), type, known->width);
        if (!column) return false;
        column->unnamed = known->unnamed;
        column->joined_by = known->joined_by;
        column->unreadable = known->unreadable;
    }
    return true;
}

static ls_status gather(const ls_chunks *chunks, const ls_data_options *options,
                        ls_text_filter filter, const ls_prescan *prescan, ls_sample *sample,
                        ls_error *err)
{
    ls_table *table = &sample->table;
    const size_t drawn =
        ls_min(ls_max(SAMPLE_BYTES / ls_max(prescan->row_bytes, 1), LEAST_ROWS), chunks->rows);
    if (drawn == chunks->rows && chunks->count == 1)
        return ls_chunks_load(chunks, 0, NULL, filter, table, err);
    ls_sample_row *rows =
        LS_NEW(&table->arena, ls_sample_row, drawn + prescan->pinned_rows.size / sizeof(uint32_t));
    if (!rows || !add_columns(ls_chunks_metadata(chunks), prescan->numbers, table))
        return ls_fail_memory(err);
    table->is_large = chunks->large;
    if (drawn < chunks->rows) sample->rows = rows;
    gathering in = {.chunks = chunks,
                    .filter = filter,
                    .table = table,
                    .rows = rows,
                    .count = list_rows(chunks->rows, drawn, &prescan->pinned_rows, rows)};
    return ls_parallel_for(ls_reader_threads(&options->budget, BYTES_PER_THREAD),
                           (ls_range){0, 1 + ls_table_column_count(table)}, gather_column, &in,
                           err);
}

ls_status ls_take_sample(const ls_chunks *chunks, const ls_data_options *options,
                         ls_text_filter filter, const json_t *targets, ls_sample *sample,
                         ls_error *err)
{
    *sample = (ls_sample){{.missing = chunks->missing}};
    ls_prescan prescan;
    ls_status status = ls_prescan_chunks(chunks, options, filter, targets, &prescan, err);
    if (status == LS_OK) status = gather(chunks, options, filter, &prescan, sample, err);
    ls_prescan_release(&prescan);
    return status;
}
