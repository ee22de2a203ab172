#include "data/excerpt.h"

#include <stdlib.h>

#include "base/random.h"
#include "data/convert.h"
#include "data/csv_cells.h"
#include "data/survey.h"
#include "data/typed_text.h"

/* These decide what is fitted, so changing them changes the weights. */
enum { EXCERPT_BYTES = 16 << 20, LEAST_ROWS = 2048 };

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
    ls_table *table;
    const ls_excerpt_row *rows;
    size_t count;
} gathering;

static bool add_cell(const ls_table *part, const ls_column *from, size_t cell, ls_column *to)
{
    if (to->type == LS_CELL_WORD) {
        ls_spelling room;
        const ls_text text = from->type == LS_CELL_WORD
                                 ? ls_text_at(from, cell)
                                 : ls_spell_number(ls_number_at(from, cell), &room);
        const int32_t word = text.length > 0 ? ls_dictionary_add(&to->words, text) : -1;
        return (word >= 0 || text.length == 0) && ls_buffer_append(&to->cells, &word, sizeof word);
    }
    const size_t size = ls_cell_size(to->type);
    if (from->type != LS_CELL_WORD)
        return ls_buffer_append(&to->cells, (const char *)from->cells.data + cell * size, size);
    double value = 0;
    (void)ls_cell_number(part, ls_text_at(from, cell), &value);
    return ls_buffer_append(&to->cells, &value, sizeof value);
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

static ls_status gather_part(void *context, ls_table *part, ls_error *err)
{
    const gathering *in = context;
    ls_table *table = in->table;
    const size_t first = table->rows;
    bool whole = true;
    while (whole && table->rows < in->count &&
           in->rows[table->rows].row < part->first_row + part->rows)
        whole = add_origin(table, part, in->rows[table->rows].row - part->first_row);
    for (size_t i = 0; whole && i < ls_table_column_count(table); i++) {
        ls_column *from = ls_table_column_at(part, i), *to = ls_table_column_at(table, i);
        whole = to->type != LS_CELL_WORD || ls_column_keep_words(from);
        for (size_t n = first * to->width; whole && n < table->rows * to->width; n++)
            whole = add_cell(
                part, from,
                (in->rows[n / to->width].row - part->first_row) * to->width + n % to->width, to);
    }
    return whole ? LS_OK : ls_fail_memory(err);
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

static ls_status gather(const ls_parts *parts, ls_text_filter filter, const ls_survey *survey,
                        ls_excerpt *excerpt, ls_error *err)
{
    ls_table *table = &excerpt->table;
    const size_t drawn = ls_min(ls_max(EXCERPT_BYTES / survey->row_bytes, LEAST_ROWS), parts->rows);
    if (drawn == parts->rows && parts->count == 1)
        return ls_parts_load(parts, 0, NULL, filter, table, err);
    ls_excerpt_row *rows =
        LS_NEW(&table->arena, ls_excerpt_row, drawn + survey->witnesses.size / sizeof(uint32_t));
    if (!rows || !add_columns(ls_parts_outline(parts), survey->numbers, table))
        return ls_fail_memory(err);
    table->is_partial = true; /* even with every row, it must refuse what a part would */
    if (drawn < parts->rows) excerpt->rows = rows;
    gathering in = {table, rows, list_rows(parts->rows, drawn, &survey->witnesses, rows)};
    return ls_parts_visit(parts, NULL, filter, gather_part, &in, err);
}

ls_status ls_take_excerpt(const ls_parts *parts, const ls_settings *settings, ls_text_filter filter,
                          const json_t *targets, ls_excerpt *excerpt, ls_error *err)
{
    *excerpt = (ls_excerpt){{.missing = parts->missing}};
    ls_survey survey;
    ls_status status = ls_survey_parts(parts, settings, filter, targets, &survey, err);
    if (status == LS_OK) status = gather(parts, filter, &survey, excerpt, err);
    ls_survey_release(&survey);
    return status;
}
