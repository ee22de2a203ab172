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
enum { EXCERPT_BYTES = 16 << 20, LEAST_ROWS = 2048 };

enum { BYTES_PER_THREAD = 32 << 20 };

static int compare_rows(const void *first, const void *second)
{
    const ls_excerpt_row *a = first, *b = second;
    return a->row != b->row ? (a->row > b->row) - (a->row < b->row) : b->drawn - a->drawn;
}

/* Gives their count. */
static size_t list_rows(size_t total, size_t drawn, const ls_buffer *witnesses,
                        ls_excerpt_row *rows)
{
    const size_t count = drawn + witnesses->size / sizeof(uint32_t);
    for (size_t i = 0; i < drawn; i++)
        rows[i] = (ls_excerpt_row){(uint32_t)ls_draw_evenly(total, drawn, i), true};
    for (size_t i = drawn; i < count; i++)
        rows[i] = (ls_excerpt_row){((const uint32_t *)witnesses->data)[i - drawn]};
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
    const ls_parts *parts;
    ls_text_filter filter;
    ls_table *table;
    const ls_excerpt_row *rows;
    size_t count;
} gathering;

/* One column's way through the parts. */
typedef struct picking {
    const gathering *all;
    ls_column *to;
    size_t next; /* of the excerpt's rows */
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

static bool add_numbers(const ls_table *part, const ls_column *from, const size_t *cells,
                        size_t count, ls_column *to)
{
    const size_t size = ls_cell_size(to->type);
    bool whole = true;
    for (size_t i = 0; whole && i < count; i++) {
        double value = 0;
        if (from->type == LS_CELL_WORD)
            (void)ls_cell_number(part, ls_text_at(from, cells[i]), &value);
        whole = ls_buffer_append(&to->cells,
                                 from->type == LS_CELL_WORD
                                     ? (const char *)&value
                                     : (const char *)from->cells.data + cells[i] * size,
                                 size);
    }
    return whole;
}

static size_t rows_before_end(const gathering *in, size_t from, const ls_table *part)
{
    while (from < in->count && in->rows[from].row < part->first_row + part->rows)
        from++;
    return from;
}

static ls_status pick_cells(void *context, ls_table *part, ls_error *err)
{
    picking *in = context;
    ls_column *from = ls_table_column_at(part, 0), *to = in->to;
    bool whole = to->type != LS_CELL_WORD || ls_column_keep_words(from);
    size_t cells[LS_DICTIONARY_BATCH], count = 0;
    for (const size_t end = rows_before_end(in->all, in->next, part); in->next < end; in->next++)
        for (size_t i = 0; whole && i < to->width; i++) {
            cells[count++] = (in->all->rows[in->next].row - part->first_row) * to->width + i;
            if (count < LS_COUNT(cells) && (in->next + 1 < end || i + 1 < to->width)) continue;
            whole = to->type == LS_CELL_WORD ? add_words(from, cells, count, to)
                                             : add_numbers(part, from, cells, count, to);
            count = 0;
        }
    return whole ? LS_OK : ls_fail_memory(err);
}

static bool add_origin(ls_table *table, const ls_table *part, size_t row)
{
    ls_row_origin origin = ls_table_origin(part, row);
    const char *last = ls_table_origin(table, table->rows).file;
    if (origin.file)
        origin.file = last && strcmp(last, origin.file) == 0
                          ? last
                          : ls_arena_format(&table->arena, "%s", origin.file);
    origin.row = table->rows++;
    return !table->arena.failed && ls_table_add_origin(table, origin);
}

static ls_status pick_origins(void *context, ls_table *part, ls_error *err)
{
    const gathering *in = context;
    for (const size_t end = rows_before_end(in, in->table->rows, part); in->table->rows < end;)
        if (!add_origin(in->table, part, in->rows[in->table->rows].row - part->first_row))
            return ls_fail_memory(err);
    return LS_OK;
}

/* Turn 0 is for the origins. */
static ls_status gather_column(void *context, size_t turn, ls_error *err)
{
    gathering *in = context;
    const size_t index = turn > 0 ? turn - 1 : 0;
    const ls_column *known = ls_table_column_at(ls_parts_outline(in->parts), index);
    picking column = {in, ls_table_column_at(in->table, index)};
    return turn > 0 ? ls_parts_visit(in->parts, known, in->filter, pick_cells, &column, err)
                    : ls_parts_visit(in->parts, known, in->filter, pick_origins, in, err);
}

static bool add_columns(const ls_table *outline, const bool *numbers, ls_table *table)
{
    table->from_idx = outline->from_idx;
    table->headerless = outline->headerless;
    for (size_t i = 0; i < ls_table_column_count(outline); i++) {
        const ls_column *known = ls_table_column_at(outline, i);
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

static ls_status gather(const ls_parts *parts, const ls_settings *settings, ls_text_filter filter,
                        const ls_survey *survey, ls_excerpt *excerpt, ls_error *err)
{
    ls_table *table = &excerpt->table;
    const size_t drawn =
        ls_min(ls_max(EXCERPT_BYTES / ls_max(survey->row_bytes, 1), LEAST_ROWS), parts->rows);
    if (drawn == parts->rows && parts->count == 1)
        return ls_parts_load(parts, 0, NULL, filter, table, err);
    ls_excerpt_row *rows =
        LS_NEW(&table->arena, ls_excerpt_row, drawn + survey->witnesses.size / sizeof(uint32_t));
    if (!rows || !add_columns(ls_parts_outline(parts), survey->numbers, table))
        return ls_fail_memory(err);
    table->is_large = parts->large;
    if (drawn < parts->rows) excerpt->rows = rows;
    gathering in = {parts, filter, table, rows,
                    list_rows(parts->rows, drawn, &survey->witnesses, rows)};
    return ls_parallel_for(ls_reading_threads(settings, BYTES_PER_THREAD),
                           (ls_range){0, 1 + ls_table_column_count(table)}, gather_column, &in,
                           err);
}

ls_status ls_take_excerpt(const ls_parts *parts, const ls_settings *settings, ls_text_filter filter,
                          const json_t *targets, ls_excerpt *excerpt, ls_error *err)
{
    *excerpt = (ls_excerpt){{.missing = parts->missing}};
    ls_survey survey;
    ls_status status = ls_survey_parts(parts, settings, filter, targets, &survey, err);
    if (status == LS_OK) status = gather(parts, settings, filter, &survey, excerpt, err);
    ls_survey_release(&survey);
    return status;
}
