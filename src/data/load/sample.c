#include "data/load/sample.h"

#include <stdlib.h>

#include "base/math/random.h"
#include "base/os/parallel.h"
#include "data/columns/targets.h"
#include "data/io/budget.h"
#include "data/table/convert.h"
#include "data/table/dates.h"
#include "data/table/lists.h"
#include "data/table/notation.h"
#include "data/table/text_cells.h"
#include "data/values/typed_text.h"

/* What a first pass over every row finds, above all the rows that the sample must include. */
typedef struct prescan_result {
    size_t row_bytes; /* what a row takes on average, whatever its format */
    bool *numbers;    /* by column: it is stored as numbers in some chunk, and could be in all */
    ls_buffer pinned_rows; /* of uint32_t rows, in any order and perhaps repeated */
    ls_arena arena;
} prescan_result;

/* No number or date is longer, so their spelling does not count. */
enum { USUAL_LENGTH = 32 };

enum { MOST_PINNED_FOR_COLUMNS = 1024 };

typedef struct column_notes {
    const json_t *target;
    bool keeps_text, stored_as_numbers, needs_words, has_text, has_list, has_undated, has_formatted,
        has_padded;
    ls_dictionary classes;
    ls_buffer class_rows; /* of uint32_t: where each was first seen */
} column_notes;

typedef struct scanning {
    const ls_data_options *options;
    prescan_result *prescan;
    column_notes *notes;
    uint64_t long_bytes; /* of text beyond the usual length */
} scanning;

static void weigh_text(scanning *in, const ls_column *column, size_t cells)
{
    bool any = false;
    for (size_t i = 0; !any && i < ls_dictionary_size(&column->words); i++)
        any = ls_dictionary_at(&column->words, i).length > USUAL_LENGTH;
    for (size_t cell = 0; any && cell < cells; cell++)
        in->long_bytes += ls_max(ls_text_at(column, cell).length, USUAL_LENGTH) - USUAL_LENGTH;
}

static bool pin_row(scanning *in, const ls_table *chunk, const ls_column *column, size_t word)
{
    const uint32_t row =
        (uint32_t)(chunk->first_row + ls_first_cell_of(column, word) / column->width);
    return ls_buffer_append(&in->prescan->pinned_rows, &row, sizeof row);
}

/* Only in such files does a cell like 1.234 mean the same whatever else its column holds. */
static bool has_plain_numbers(const ls_table *chunk)
{
    const ls_row_origin *origins = chunk->origins.data;
    for (size_t i = 0; i < chunk->origins.size / sizeof *origins; i++)
        if (origins[i].decimal > LS_DECIMAL_POINT) return false;
    return true;
}

static bool may_be_date(const ls_table *chunk, ls_text word)
{
    double parts[LS_DATE_PART_COUNT];
    for (ls_date_order order = 0; order < LS_DATE_ORDER_COUNT; order++)
        if (ls_parse_date(word, order, parts)) return true;
    return ls_is_missing_date(chunk, word);
}

static bool is_first(bool *seen, bool here)
{
    const bool first = here && !*seen;
    *seen |= here;
    return first;
}

/* Words are numbered as they come, so the first of a kind is in the first such row. A word that is
 * no number or date settles the type, so nothing but a list counts after it. */
static bool note_words(scanning *in, const ls_table *chunk, const ls_column *column,
                       column_notes *notes)
{
    const char *separator = in->options->list_separator;
    notes->needs_words |= notes->keeps_text || column->unnamed || column->width > 1;
    for (size_t i = 0; i < ls_dictionary_size(&column->words); i++) {
        const bool seeks_text = !notes->has_undated && !notes->keeps_text;
        if (!seeks_text && (!separator || notes->has_list)) break;
        const ls_text word = ls_dictionary_at(&column->words, i);
        double value = 0;
        const bool plain = ls_cell_number(chunk, word, &value),
                   text = seeks_text && !plain && ls_is_no_number(chunk, word);
        const bool padded = ls_is_zero_padded(ls_text_trim(word));
        notes->needs_words |= !plain || padded;
        bool shows = is_first(&notes->has_text, text);
        shows |= is_first(&notes->has_undated, text && !may_be_date(chunk, word));
        shows |= is_first(&notes->has_formatted, seeks_text && !plain && !text);
        shows |= is_first(&notes->has_padded, seeks_text && padded);
        shows |= is_first(&notes->has_list, separator && strstr(word.bytes, separator));
        if (shows && !pin_row(in, chunk, column, i)) return false;
    }
    return true;
}

/* One text for each class, however the chunk stores it. */
static ls_text class_at(const ls_table *chunk, const ls_column *labels, size_t cell, bool as_text,
                        ls_spelling *room)
{
    if (labels->type != LS_CELL_WORD)
        return ls_spell_number(ls_number_at(labels, cell) + 0.0, room);
    const ls_text text = ls_text_at(labels, cell);
    double value = 0;
    return !as_text && ls_cell_number(chunk, text, &value) && !isnan(value)
               ? ls_spell_number(value + 0.0, room)
               : text;
}

static ls_status note_classes(const scanning *in, ls_table *chunk, ls_column *labels,
                              column_notes *notes, ls_error *err)
{
    if (ls_target_has_lists(notes->target))
        LS_TRY(ls_split_lists(chunk, &labels,
                              (ls_list_form){.separator = ls_list_separator(in->options)}, err));
    bool *seen = LS_NEW(&chunk->arena, bool, ls_dictionary_size(&labels->words) + 1);
    if (!seen) return ls_fail_memory(err);
    for (size_t cell = 0; cell < chunk->rows * labels->width; cell++) {
        const size_t known = ls_dictionary_size(&notes->classes);
        if (known > LS_MOST_CLASSES) break;
        if (labels->type == LS_CELL_WORD && seen[ls_word_at(labels, cell) + 1]) continue;
        if (labels->type == LS_CELL_WORD) seen[ls_word_at(labels, cell) + 1] = true;
        ls_spelling room;
        const ls_text name = class_at(chunk, labels, cell, notes->keeps_text, &room);
        if (name.length == 0) continue;
        const int32_t number = ls_dictionary_add(&notes->classes, name);
        const uint32_t row = (uint32_t)(chunk->first_row + cell / labels->width);
        if (number < 0 ||
            ((size_t)number == known && !ls_buffer_append(&notes->class_rows, &row, sizeof row)))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

static ls_status prescan_chunk(void *context, ls_table *chunk, ls_error *err)
{
    scanning *in = context;
    const bool plain = has_plain_numbers(chunk);
    for (size_t i = 0; i < ls_table_column_count(chunk); i++) {
        ls_column *column = ls_table_column_at(chunk, i);
        column_notes *notes = &in->notes[i];
        notes->stored_as_numbers |= column->type != LS_CELL_WORD;
        if (column->type == LS_CELL_WORD) {
            notes->needs_words |= !plain;
            weigh_text(in, column, chunk->rows * column->width);
            if (!note_words(in, chunk, column, notes)) return ls_fail_memory(err);
        }
        if (notes->target && !column->unreadable)
            LS_TRY(note_classes(in, chunk, column, notes, err));
    }
    return LS_OK;
}

static int compare_row_numbers(const void *first, const void *second)
{
    const uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

/* Each pinned row is a whole row, so a wide table cannot have one for every column. */
static void limit_pinned_rows(ls_buffer *pinned_rows)
{
    uint32_t *rows = pinned_rows->data;
    const size_t count = pinned_rows->size / sizeof *rows;
    if (count > 0) qsort(rows, count, sizeof *rows, compare_row_numbers);
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < MOST_PINNED_FOR_COLUMNS; i++)
        if (kept == 0 || rows[i] != rows[kept - 1]) rows[kept++] = rows[i];
    pinned_rows->size = kept * sizeof *rows;
}

/* Numbers that may be a quantity need only show that they are too many for classes. */
static bool pin_classes(const column_notes *notes, ls_buffer *pinned_rows)
{
    const bool classes =
        notes->has_text || notes->has_padded || notes->keeps_text ||
        (json_object_get(notes->target, "task") && !ls_target_is_quantity(notes->target));
    const size_t enough = classes ? SIZE_MAX : 2 * (size_t)LS_FEW_CLASSES * sizeof(uint32_t);
    return ls_buffer_append(pinned_rows, notes->class_rows.data,
                            ls_min(notes->class_rows.size, enough));
}

static bool sum_up(const scanning *in, const ls_chunks *chunks)
{
    const ls_table *metadata = ls_chunks_metadata(chunks);
    prescan_result *prescan = in->prescan;
    limit_pinned_rows(&prescan->pinned_rows);
    /* Rounded, so that the spelling of a list's numbers hardly counts either. */
    const size_t long_bytes = in->long_bytes / chunks->rows;
    prescan->row_bytes = long_bytes > 0 ? (size_t)1 << ls_ceil_log2(long_bytes) : 0;
    bool whole = true;
    for (size_t i = 0; i < ls_table_column_count(metadata); i++) {
        const ls_column *column = ls_table_column_at(metadata, i);
        prescan->row_bytes += column->width * (column->type == LS_CELL_BYTE ? 1 : sizeof(double));
        prescan->numbers[i] = in->notes[i].stored_as_numbers && !in->notes[i].needs_words;
        whole &= pin_classes(&in->notes[i], &prescan->pinned_rows);
    }
    return whole;
}

/* `targets` may be NULL. Release the prescan after a failure too. */
static ls_status prescan_chunks(const ls_chunks *chunks, const ls_data_options *options,
                                ls_text_filter filter, const json_t *targets,
                                prescan_result *prescan, ls_error *err)
{
    *prescan = (prescan_result){0};
    const ls_table *metadata = ls_chunks_metadata(chunks);
    const size_t count = ls_table_column_count(metadata);
    scanning in = {.options = options,
                   .prescan = prescan,
                   .notes = LS_NEW(&prescan->arena, column_notes, count)};
    prescan->numbers = LS_NEW(&prescan->arena, bool, count);
    LS_TRY(ls_arena_check(&prescan->arena, err));
    for (size_t i = 0; i < count; i++) {
        const char *name = ls_table_column_at(metadata, i)->name;
        in.notes[i] = (column_notes){.target = ls_target_with(targets, "label", name),
                                     .keeps_text = ls_keeps_text(filter, name)};
    }
    ls_status status = ls_chunks_visit(chunks, NULL, filter, prescan_chunk, &in, err);
    if (status == LS_OK && !sum_up(&in, chunks)) status = ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        ls_dictionary_release(&in.notes[i].classes);
        ls_buffer_release(&in.notes[i].class_rows);
    }
    return status;
}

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
        column->nominal = known->nominal;
        if (known->joined_by)
            column->joined_by = ls_arena_format(&table->arena, "%s", known->joined_by);
        if (known->unreadable)
            column->unreadable = ls_arena_format(&table->arena, "%s", known->unreadable);
    }
    return !table->arena.failed;
}

static ls_status gather_rows(gathering *in, const ls_data_options *options,
                             const prescan_result *prescan, ls_error *err)
{
    if (!add_columns(ls_chunks_metadata(in->chunks), prescan->numbers, in->table))
        return ls_fail_memory(err);
    in->table->is_large = in->chunks->large;
    return ls_parallel_for(ls_reader_threads(&options->budget, BYTES_PER_THREAD),
                           (ls_range){0, 1 + ls_table_column_count(in->table)}, gather_column, in,
                           err);
}

static ls_status gather(const ls_chunks *chunks, const ls_data_options *options,
                        ls_text_filter filter, const prescan_result *prescan, ls_sample *sample,
                        ls_error *err)
{
    ls_table *table = &sample->table;
    const size_t drawn =
        ls_min(ls_max(SAMPLE_BYTES / ls_max(prescan->row_bytes, 1), LEAST_ROWS), chunks->rows);
    if (drawn == chunks->rows && chunks->count == 1)
        return ls_chunks_load(chunks, 0, NULL, filter, table, err);
    ls_sample_row *rows =
        LS_NEW(&table->arena, ls_sample_row, drawn + prescan->pinned_rows.size / sizeof(uint32_t));
    if (!rows) return ls_fail_memory(err);
    if (drawn < chunks->rows) sample->rows = rows;
    gathering in = {.chunks = chunks,
                    .filter = filter,
                    .table = table,
                    .rows = rows,
                    .count = list_rows(chunks->rows, drawn, &prescan->pinned_rows, rows)};
    return gather_rows(&in, options, prescan, err);
}

ls_status ls_take_sample(const ls_chunks *chunks, const ls_data_options *options,
                         ls_text_filter filter, const json_t *targets, ls_sample *sample,
                         ls_error *err)
{
    *sample = (ls_sample){{.missing = chunks->missing}};
    prescan_result prescan;
    ls_status status = prescan_chunks(chunks, options, filter, targets, &prescan, err);
    if (status == LS_OK) status = gather(chunks, options, filter, &prescan, sample, err);
    ls_buffer_release(&prescan.pinned_rows);
    ls_arena_release(&prescan.arena);
    return status;
}

ls_status ls_copy_some_rows(const ls_chunks *chunks, const ls_data_options *options,
                            ls_text_filter filter, ls_rows among, size_t most, ls_table *table,
                            ls_error *err)
{
    *table = (ls_table){.missing = chunks->missing};
    const size_t count = ls_min(among.count, most);
    ls_sample_row *rows = LS_NEW(&table->arena, ls_sample_row, count);
    LS_TRY(ls_arena_check(&table->arena, err));
    for (size_t i = 0; i < count; i++)
        rows[i].row = (uint32_t)ls_rows_at(among, ls_draw_evenly(among.count, count, i));
    gathering in = {
        .chunks = chunks, .filter = filter, .table = table, .rows = rows, .count = count};
    prescan_result prescan;
    ls_status status = prescan_chunks(chunks, options, filter, NULL, &prescan, err);
    if (status == LS_OK) status = gather_rows(&in, options, &prescan, err);
    ls_buffer_release(&prescan.pinned_rows);
    ls_arena_release(&prescan.arena);
    return status;
}
