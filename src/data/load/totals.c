#include "data/load/totals.h"

#include <math.h>
#include <stdlib.h>

#include "data/load/bad_rows.h"
#include "data/table/notation.h"

/* A column is not summed if most of so many rows at the start of its file hold text. */
enum { FIRST_ROWS = 256 };

static bool says_total(const ls_column *column, size_t row)
{
    static const char *const words[] = {"total", "totals", "grandtotal", "sum",
                                        "summe", "gesamt", "totale",     "totaal"};
    if (column->type != LS_CELL_WORD || column->width != 1) return false;
    ls_text text = ls_text_trim(ls_text_at(column, row));
    text.length -= text.length > 0 && text.bytes[text.length - 1] == ':';
    for (size_t i = 0; i < LS_COUNT(words); i++)
        if (ls_text_alike(text, ls_text_of(words[i]))) return true;
    return false;
}

/* A column's numbers in the rows of a file, from `first_row` of the data to before its last. */
typedef struct tally {
    size_t first_row, last_row, texts;
    double sum, size, largest, last;
} tally;

static tally tally_from(size_t first_row)
{
    return (tally){.first_row = first_row, .last_row = SIZE_MAX, .last = (double)NAN};
}

static void add_numbers(tally *into, const ls_table *chunk, const ls_column *numbers, size_t first)
{
    const size_t end = ls_min(chunk->rows, into->last_row - chunk->first_row);
    tally own = *into;
    for (size_t row = first; row < end; row++) {
        const double value = ls_number_at(numbers, row), size = fabs(value);
        if (!isfinite(value)) continue;
        own.sum += value;
        own.size += size;
        own.largest = size > own.largest ? size : own.largest;
    }
    if (end < chunk->rows) own.last = ls_number_at(numbers, end);
    *into = own;
}

static ls_status add_to_tally(tally *into, const ls_table *chunk, const ls_column *column,
                              ls_error *err)
{
    if (chunk->first_row + chunk->rows <= into->first_row || column->width != 1) return LS_OK;
    const size_t first = ls_max(into->first_row, chunk->first_row) - chunk->first_row;
    if (column->type != LS_CELL_WORD) {
        add_numbers(into, chunk, column, first);
        return LS_OK;
    }
    const size_t end = ls_min(into->first_row + FIRST_ROWS, into->last_row);
    for (size_t row = first; row < chunk->rows && chunk->first_row + row < end; row++)
        into->texts += ls_is_no_number(chunk, ls_text_at(column, row));
    if (2 * into->texts > FIRST_ROWS) return LS_OK;
    bool *unread = calloc(chunk->rows, sizeof *unread);
    ls_column numbers = {.name = column->name, .type = LS_CELL_DOUBLE, .width = 1};
    const ls_status status =
        unread && ls_buffer_reserve(&numbers.cells, chunk->rows * sizeof(double))
            ? ls_read_words(chunk, column, &numbers, unread, NULL)
            : LS_OUT_OF_MEMORY;
    if (status == LS_OK) add_numbers(into, chunk, &numbers, first);
    free(unread);
    ls_buffer_release(&numbers.cells);
    return status == LS_OUT_OF_MEMORY ? ls_fail_memory(err) : LS_OK;
}

static ls_status add_earlier_chunk(void *into, ls_table *chunk, ls_error *err)
{
    return add_to_tally(into, chunk, ls_table_column_at(chunk, 0), err);
}

/* NULL if the column is new. */
static tally *kept_tally(const ls_totals_search *search, const ls_column *column)
{
    const int32_t index = ls_dictionary_find(&search->names, ls_text_of(column->name));
    return index < 0 ? NULL : (tally *)search->sums.data + index;
}

/* Whether in some column the last of the rows holds the sum of the others, to within their
 * rounding. Few files get this far, so it can afford to read their earlier chunks again. */
static ls_status sums_rows(const ls_totals_search *search, const ls_table *chunk, ls_range rows,
                           bool *out, ls_error *err)
{
    const size_t first = chunk->first_row + rows.first,
                 before = rows.first == 0 ? search->rows_before : 0;
    for (size_t i = 0; !*out && i < ls_table_column_count(chunk); i++) {
        const ls_column *column = ls_table_column_at(chunk, i);
        const tally *kept = before > 0 ? kept_tally(search, column) : NULL;
        tally found = kept ? *kept : tally_from(first - before);
        found.last_row = first + rows.count - 1;
        if (before > 0 && search->earlier)
            LS_TRY(ls_chunks_visit(search->earlier, column, (ls_text_filter){0}, add_earlier_chunk,
                                   &found, err));
        LS_TRY(add_to_tally(&found, chunk, column, err));
        *out = 2 * found.texts <= FIRST_ROWS && found.size > found.largest &&
               fabs(found.sum - found.last) <= 1e-4 * found.size;
    }
    return LS_OK;
}

/* The rows of totals in a chunk. */
typedef struct findings {
    bool *marked; /* by row, once there is one to leave out */
    ls_error first;
} findings;

static ls_status check_file(const ls_totals_search *search, const ls_table *chunk, ls_range rows,
                            findings *found, ls_error *err)
{
    const size_t last = rows.first + rows.count - 1;
    const ls_column *column = NULL;
    for (size_t i = 0; !column && i < ls_table_column_count(chunk); i++)
        if (says_total(ls_table_column_at(chunk, i), last)) column = ls_table_column_at(chunk, i);
    bool sums = false;
    if (column && ls_table_origin(chunk, last).line > 0)
        LS_TRY(sums_rows(search, chunk, rows, &sums, err));
    if (!sums) return LS_OK;
    if (found->first.status == LS_OK)
        ls_cell_error(chunk, column, last, &found->first,
                      "this is a row of totals; remove it, or to train or evaluate without it, "
                      "give --on-bad-row skip");
    if (!search->options->skips_bad_rows) return ls_error_pass(err, &found->first);
    if (!found->marked) found->marked = calloc(chunk->rows, sizeof *found->marked);
    if (!found->marked) return ls_fail_memory(err);
    found->marked[last] = true;
    return LS_OK;
}

typedef struct summing {
    const ls_totals_search *search;
    const ls_table *chunk;
} summing;

static ls_status sum_column(void *context, size_t index, ls_error *err)
{
    const summing *in = context;
    const ls_column *column = ls_table_column_at(in->chunk, index);
    return add_to_tally(kept_tally(in->search, column), in->chunk, column, err);
}

/* Of the file that goes on after the chunk. */
static ls_status keep_sums(ls_totals_search *search, const ls_table *chunk, ls_error *err)
{
    const tally empty = tally_from(chunk->first_row + chunk->rows - search->rows_before);
    const size_t count = ls_table_column_count(chunk);
    for (size_t i = 0; i < count; i++) {
        const int32_t index =
            ls_dictionary_add(&search->names, ls_text_of(ls_table_column_at(chunk, i)->name));
        const bool is_new = (size_t)index == search->sums.size / sizeof empty;
        if (index < 0 || (is_new && !ls_buffer_append(&search->sums, &empty, sizeof empty)))
            return ls_fail_memory(err);
        tally *kept = (tally *)search->sums.data + index;
        if (kept->first_row != empty.first_row) *kept = empty;
    }
    return ls_pool_for(search->pool, (ls_range){0, count}, sum_column, &(summing){search, chunk},
                       err);
}

/* A reader notes a new file before it makes room for its rows. */
static bool is_inside_file(const ls_table *chunk)
{
    if (chunk->rows == 0) return false;
    const ls_row_origin last = ls_table_origin(chunk, chunk->rows - 1),
                        next = ls_table_origin(chunk, chunk->rows);
    return next.line > last.line && next.file == last.file;
}

ls_status ls_check_totals(ls_totals_search *search, ls_table *chunk, bool is_last, ls_error *err)
{
    if (!ls_table_has_files(chunk)) return LS_OK;
    const bool goes_on = !is_last && is_inside_file(chunk);
    findings found = {0};
    ls_status status = LS_OK;
    size_t open_rows = 0;
    for (size_t row = 0, end = 0; status == LS_OK && row < chunk->rows; row = end) {
        end = ls_table_file_end(chunk, row);
        if (end < chunk->rows || !goes_on)
            status = check_file(search, chunk, (ls_range){row, end - row}, &found, err);
        else
            open_rows = end - row + (row == 0 ? search->rows_before : 0);
    }
    search->rows_before = open_rows;
    if (status == LS_OK && found.marked)
        status = ls_skip_rows(chunk, found.marked, &found.first, err);
    free(found.marked);
    return status == LS_OK && goes_on && !search->earlier ? keep_sums(search, chunk, err) : status;
}

void ls_totals_search_release(ls_totals_search *search)
{
    ls_dictionary_release(&search->names);
    ls_buffer_release(&search->sums);
}
