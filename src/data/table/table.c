#include "data/table/table.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "data/table/text_cells.h"

void ls_column_release(ls_column *column)
{
    if (!column || column->borrowed) return;
    ls_buffer_release(&column->cells);
    ls_buffer_release(&column->spellings);
    ls_dictionary_release(&column->words);
}

void ls_table_release(ls_table *table)
{
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        for (ls_column *form = ls_table_column_at(table, i); form; form = form->split) {
            ls_column_release(form->numbers);
            ls_column_release(form->categories);
            ls_column_release(form);
        }
    }
    ls_dictionary_release(&table->names);
    ls_dictionary_release(&table->likenesses);
    ls_buffer_release(&table->alike);
    ls_buffer_release(&table->columns);
    ls_buffer_release(&table->origins);
    ls_arena_release(&table->arena);
    *table = (ls_table){0};
}

static bool add_likeness(ls_table *table, ls_column *column)
{
    const uint64_t likeness = ls_text_likeness(ls_text_of(column->name));
    const size_t known = ls_dictionary_size(&table->likenesses);
    if (!ls_buffer_reserve(&table->alike, sizeof(ls_column *))) return false;
    const int32_t index =
        ls_dictionary_add(&table->likenesses, (ls_text){(const char *)&likeness, sizeof likeness});
    if (index < 0) return false;
    if ((size_t)index == known)
        return ls_buffer_append(&table->alike, &column, sizeof(ls_column *));
    ((ls_column **)table->alike.data)[index] = NULL;
    return true;
}

ls_column *ls_table_add_column(ls_table *table, ls_text name, ls_cell_type type, size_t width)
{
    ls_column *column = LS_NEW(&table->arena, ls_column, 1);
    if (!column || !ls_buffer_reserve(&table->columns, sizeof(ls_column *))) return NULL;
    const int32_t index = ls_dictionary_add(&table->names, name);
    if (index < 0) return NULL;
    *column = (ls_column){
        .name = ls_dictionary_at(&table->names, (size_t)index).bytes, .type = type, .width = width};
    (void)ls_buffer_append(&table->columns, &column, sizeof(ls_column *));
    return add_likeness(table, column) ? column : NULL;
}

ls_column *ls_column_like(const ls_column *model, ls_cell_type type, size_t rows, ls_arena *arena)
{
    ls_column *column = LS_NEW(arena, ls_column, 1);
    void *cells = ls_arena_alloc(arena, rows * model->width, ls_cell_size(type));
    if (!column || !cells) return NULL;
    *column =
        (ls_column){.name = model->name,
                    .type = type,
                    .width = model->width,
                    .cells = {.data = cells, .size = rows * model->width * ls_cell_size(type)},
                    .borrowed = true};
    if (type == LS_CELL_WORD) column->words = model->words;
    return column;
}

bool ls_table_borrow_column(ls_table *table, const ls_column *original)
{
    ls_column *column =
        ls_table_add_column(table, ls_text_of(original->name), original->type, original->width);
    if (!column) return false;
    *column = *original;
    column->borrowed = true;
    column->numbers = column->categories = column->split = NULL; /* each table makes its own */
    return true;
}

bool ls_table_borrow_frame(const ls_table *owner, ls_table *table)
{
    table->rows = owner->rows;
    table->from_idx = owner->from_idx;
    table->headerless = owner->headerless;
    table->skipped_rows = owner->skipped_rows;
    table->first_skipped = owner->first_skipped;
    return ls_buffer_append(&table->origins, owner->origins.data, owner->origins.size);
}

bool ls_table_borrow(const ls_table *owner, const ls_column *only, ls_table *table)
{
    table->is_large = owner->is_large;
    table->may_change = owner->may_change;
    for (size_t i = 0; i < (only ? 1 : ls_table_column_count(owner)); i++)
        if (!ls_table_borrow_column(table, only ? only : ls_table_column_at(owner, i)))
            return false;
    return ls_table_borrow_frame(owner, table);
}

size_t ls_table_bytes(const ls_table *table)
{
    size_t bytes = table->origins.size;
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        bytes += sizeof *column + table->rows * column->width * ls_cell_size(column->type) +
                 column->spellings.size + ls_dictionary_bytes(&column->words);
    }
    return bytes;
}

ls_column *ls_table_find_exact(const ls_table *table, const char *name)
{
    const int32_t index = ls_dictionary_find(&table->names, ls_text_of(name));
    return index < 0 ? NULL : ls_table_column_at(table, (size_t)index);
}

static ls_column *only_one_like(const ls_table *table, ls_text name)
{
    const uint64_t likeness = ls_text_likeness(name);
    const int32_t index =
        ls_dictionary_find(&table->likenesses, (ls_text){(const char *)&likeness, sizeof likeness});
    ls_column *column = index < 0 ? NULL : ((ls_column **)table->alike.data)[index];
    return column && ls_text_alike(ls_text_of(column->name), name) ? column : NULL;
}

ls_column *ls_table_like(const ls_table *table, ls_text name)
{
    const int32_t exact = ls_dictionary_find(&table->names, name);
    return exact >= 0 ? ls_table_column_at(table, (size_t)exact) : only_one_like(table, name);
}

bool ls_table_is_unique(const ls_table *table, const char *name)
{
    return only_one_like(table, ls_text_of(name)) != NULL;
}

/* A model with both 'x' and 'X' must not take one column for the two. */
static ls_status claim(const ls_table *table, ls_column *column, const char *name, ls_error *err)
{
    const uint64_t wanted_as = ls_hash(ls_text_of(name));
    if (column->wanted_as == 0) column->wanted_as = wanted_as;
    if (column->wanted_as == wanted_as) return LS_OK;
    return ls_fail_table(table, err, LS_BAD_DATA,
                         " has one column '{column:%s}', and two are needed whose names differ "
                         "from that only in case or spacing",
                         column->name);
}

static ls_status require(const ls_table *table, const char *name, const char *role, bool is_option,
                         ls_status status, ls_column **out, ls_error *err)
{
    const bool exact = status == LS_INVALID_ARGUMENT;
    *out = (exact ? ls_table_find_exact : ls_table_find)(table, name);
    if (*out) return exact ? LS_OK : claim(table, *out, name, err);
    (void)ls_fail_table(table, err, status, " has no column '{column:%s}'", name);
    ls_error_append(err, is_option ? " (--%s)" : " (%s)", role);
    if (table->headerless)
        ls_error_append(err, "; its first line was read as a row, so name the columns with "
                             "--names, or give --header if that line names them");
    if (table->from_idx && strcmp(name, "label") == 0) {
        ls_error_append(err, "; give the IDX file of its labels with --labels, or --eval-labels");
        return status;
    }
    const size_t count = ls_table_column_count(table);
    const char **names = calloc(count + 1, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ls_table_column_at(table, i)->name;
    if (names) ls_error_suggest(err, name, names, count);
    free((void *)names);
    return status;
}

ls_status ls_table_require(const ls_table *table, const char *name, const char *role,
                           ls_status status, ls_column **out, ls_error *err)
{
    return require(table, name, role, false, status, out, err);
}

ls_status ls_table_require_option(const ls_table *table, const char *name, const char *option,
                                  ls_status status, ls_column **out, ls_error *err)
{
    return require(table, name, option, true, status, out, err);
}

/* How many origins start at or before the row. */
static size_t origins_up_to(const ls_table *table, size_t row)
{
    const ls_row_origin *origins = table->origins.data;
    size_t low = 0, high = table->origins.size / sizeof *origins;
    if (!origins || high == 0) return 0;
    if (origins[high - 1].row <= row) return high;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (origins[middle].row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ls_row_origin ls_table_origin(const ls_table *table, size_t row)
{
    const size_t count = origins_up_to(table, row);
    ls_row_origin origin = {.rows_before = table->first_row};
    const ls_row_origin *origins = table->origins.data;
    if (origins && count > 0) origin = origins[count - 1];
    *(origin.line > 0 ? &origin.line : &origin.rows_before) += row - origin.row;
    origin.row = row;
    return origin;
}

size_t ls_table_file_end(const ls_table *table, size_t row)
{
    const ls_row_origin *origins = table->origins.data;
    const char *file = ls_table_origin(table, row).file;
    for (size_t i = origins_up_to(table, row); i < table->origins.size / sizeof *origins; i++)
        if (origins[i].file != file) return origins[i].row;
    return table->rows;
}

bool ls_table_add_origin(ls_table *table, ls_row_origin origin)
{
    const ls_row_origin implied = ls_table_origin(table, origin.row);
    if (implied.file == origin.file && implied.line == origin.line &&
        implied.rows_before == origin.rows_before)
        return true;
    return ls_buffer_append(&table->origins, &origin, sizeof origin);
}

bool ls_table_set_origin(ls_table *table, const char *file, size_t line)
{
    return ls_table_add_origin(table,
                               (ls_row_origin){.file = file, .row = table->rows, .line = line});
}

ls_status ls_table_count_skipped(ls_table *table, size_t rows, const char *reason, ls_error *err)
{
    table->skipped_rows += rows;
    if (rows > 0 && !table->first_skipped)
        table->first_skipped = ls_arena_text(&table->arena, reason, strlen(reason));
    return ls_arena_check(&table->arena, err);
}

ls_status ls_check_readable(const ls_table *table, const ls_column *column, ls_error *err)
{
    if (!column->unreadable) return LS_OK;
    return ls_fail_table(table, err, LS_BAD_DATA, ": column '{column:%s}' cannot be used, as %s",
                         column->name, column->unreadable);
}

const char *ls_table_name(const ls_table *table)
{
    return ls_table_has_files(table) ? ((const ls_row_origin *)table->origins.data)->file
                                     : "the data";
}

void ls_cell_error(const ls_table *table, const ls_column *column, size_t cell, ls_error *err,
                   const char *format, ...)
{
    va_list values;
    va_start(values, format);
    ls_error_vset(err, LS_BAD_DATA, format, values);
    va_end(values);
    const ls_row_origin at = ls_table_origin(table, cell / column->width);
    if (!at.file)
        ls_error_prefix(err, "row {row:%zu} (from 0), column '{column:%s}'", at.rows_before,
                        column->name);
    else if (at.line == 0)
        ls_error_prefix(err, "{file:%s}, row {row:%zu}, column '{column:%s}'", at.file,
                        at.rows_before + 1, column->name);
    else
        ls_error_prefix(err, "{file:%s}, line {line:%zu}, column '{column:%s}'", at.file, at.line,
                        column->name);
}

/* Each column of a chunk has a cost of its own, which a wide table must spread over some rows. */
enum { CHUNK_BYTES = 8 << 20, LEAST_ROWS = 64 };

bool ls_table_fills_chunk(const ls_table *table)
{
    return table->rows >= LEAST_ROWS && ls_table_bytes(table) >= CHUNK_BYTES;
}

ls_status ls_table_pass_on(ls_table *table, ls_error *err)
{
    const bool more = ls_table_is_full(table);
    ls_row_origin next = ls_table_origin(table, table->rows);
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        if (!ls_table_column_at(table, i)->source &&
            !ls_column_pad(ls_table_column_at(table, i), table->rows))
            return ls_fail_memory(err);
    LS_TRY(table->sink->take(table->sink->context, table, err));
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        column->cells.size = column->spellings.size = 0;
        ls_dictionary_clear(&column->words);
        /* If the sink took the cells, the next chunk will need about as many. */
        if (more && !column->source &&
            !ls_buffer_reserve(&column->cells,
                               table->rows * column->width * ls_cell_size(column->type)))
            return ls_fail_memory(err);
    }
    table->first_row += table->rows;
    table->rows = table->origins.size = next.row = 0;
    return ls_table_add_origin(table, next) ? LS_OK : ls_fail_memory(err);
}

/* Into cells and words of its own, without the marked rows. */
static bool copy_other_cells(const bool *marked, size_t rows, const ls_column *from, ls_column *to)
{
    const size_t row_size = from->cells.size / rows;
    int32_t *renumbered = calloc(ls_dictionary_size(&from->words) + 1, sizeof *renumbered);
    bool whole = renumbered && ls_buffer_reserve(&to->cells, from->cells.size);
    for (size_t row = 0; whole && row < rows; row++)
        if (!marked[row])
            (void)ls_buffer_append(&to->cells, (const char *)from->cells.data + row * row_size,
                                   row_size);
    for (size_t row = 0, at = 0; whole && from->type == LS_CELL_TEXT && row < rows; row++) {
        const size_t size = ls_spelling_size(from, at);
        whole = marked[row] ||
                ls_buffer_append(&to->spellings, (const char *)from->spellings.data + at, size);
        at += size;
    }
    int32_t *cells = to->cells.data;
    for (size_t i = 0; whole && from->type == LS_CELL_WORD && i < to->cells.size / sizeof *cells;
         i++) {
        if (cells[i] < 0) continue;
        int32_t *plus_one = &renumbered[cells[i]];
        if (*plus_one == 0)
            *plus_one =
                1 + ls_dictionary_add(&to->words, ls_dictionary_at(&from->words, (size_t)cells[i]));
        cells[i] = *plus_one - 1;
        whole = cells[i] >= 0;
    }
    free(renumbered);
    return whole;
}

bool ls_table_drop_rows(ls_table *table, const bool *marked)
{
    ls_table kept = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        ls_column old = *column;
        *column = (ls_column){.name = old.name,
                              .type = old.type,
                              .width = old.width,
                              .unnamed = old.unnamed,
                              .nominal = old.nominal,
                              .stays_words = old.stays_words,
                              .joined_by = old.joined_by,
                              .unreadable = old.unreadable,
                              .split = old.split};
        whole = copy_other_cells(marked, table->rows, &old, column);
        ls_column_release(&old);
    }
    for (size_t row = 0; whole && row < table->rows; row++) {
        if (marked[row]) continue;
        ls_row_origin origin = ls_table_origin(table, row);
        origin.row = kept.rows++;
        whole = ls_table_add_origin(&kept, origin);
    }
    ls_buffer_release(&table->origins);
    table->origins = kept.origins;
    table->rows = kept.rows;
    return whole;
}
