#include "data/load/bad_rows.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "data/columns/declared.h"
#include "data/columns/targets.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/table/notation.h"

typedef struct table_filter {
    ls_table *table;
    const ls_data_options *options;
    ls_chunk_ends ends;
    bool *bad;          /* by row; NULL if a bad row is an error */
    size_t *unlabelled; /* by row: the count of its labels that are missing */
    ls_buffer numbers;  /* of the current column of words */
    ls_error first;
} table_filter;

/* The column's numbers, with an infinity for each cell that is none. */
static ls_status view_numbers(table_filter *in, const ls_column *column, bool *bad, ls_column *view,
                              ls_error *why)
{
    *view = *column;
    if (column->type != LS_CELL_WORD) return LS_OK;
    if (!ls_buffer_reserve(&in->numbers, in->table->rows * column->width * sizeof(double)))
        return ls_fail_memory(why);
    *view = (ls_column){
        .name = column->name, .type = LS_CELL_DOUBLE, .width = column->width, .cells = in->numbers};
    return ls_read_words(in->table, column, view, bad, why);
}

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
    size_t first_row, last_row;
    double sum, size, largest, last;
} tally;

static ls_status add_to_tally(tally *into, ls_table *chunk, const ls_column *column, ls_error *err)
{
    if (chunk->first_row + chunk->rows <= into->first_row || column->width != 1) return LS_OK;
    table_filter reader = {.table = chunk};
    bool *unread = calloc(chunk->rows, sizeof *unread);
    ls_column numbers;
    ls_error why = {0};
    const ls_status status =
        unread ? view_numbers(&reader, column, unread, &numbers, &why) : LS_OUT_OF_MEMORY;
    for (size_t i = 0, row = chunk->first_row; status == LS_OK && i < chunk->rows; i++, row++) {
        const double value = ls_number_at(&numbers, i);
        if (row == into->last_row) into->last = value;
        if (row < into->first_row || row >= into->last_row || !isfinite(value)) continue;
        into->sum += value;
        into->size += fabs(value);
        into->largest = fmax(into->largest, fabs(value));
    }
    free(unread);
    ls_buffer_release(&reader.numbers);
    return status == LS_OUT_OF_MEMORY ? ls_fail_memory(err) : LS_OK;
}

static ls_status add_earlier_chunk(void *into, ls_table *chunk, ls_error *err)
{
    return add_to_tally(into, chunk, ls_table_column_at(chunk, 0), err);
}

/* Whether in some column the last of the rows holds the sum of the others, to within their
 * rounding. Few files get this far, so it can afford to read their earlier chunks again. */
static ls_status sums_rows(const table_filter *in, ls_range rows, bool *out, ls_error *err)
{
    const size_t first = in->table->first_row + rows.first,
                 before = rows.first == 0 ? in->ends.rows_before : 0;
    for (size_t i = 0; !*out && i < ls_table_column_count(in->table); i++) {
        const ls_column *column = ls_table_column_at(in->table, i);
        tally found = {
            .first_row = first - before, .last_row = first + rows.count - 1, .last = (double)NAN};
        if (before > 0)
            LS_TRY(ls_chunks_visit(in->ends.earlier, column, (ls_text_filter){0}, add_earlier_chunk,
                                   &found, err));
        LS_TRY(add_to_tally(&found, in->table, column, err));
        *out = found.size > found.largest && fabs(found.sum - found.last) <= 1e-4 * found.size;
    }
    return LS_OK;
}

static ls_status find_total(table_filter *in, ls_range rows, ls_error *err)
{
    const size_t last = rows.first + rows.count - 1;
    const ls_column *column = NULL;
    for (size_t i = 0; !column && i < ls_table_column_count(in->table); i++)
        if (says_total(ls_table_column_at(in->table, i), last))
            column = ls_table_column_at(in->table, i);
    bool found = false;
    if (column && ls_table_origin(in->table, last).line > 0)
        LS_TRY(sums_rows(in, rows, &found, err));
    if (!found) return LS_OK;
    if (in->first.status == LS_OK)
        ls_cell_error(in->table, column, last, &in->first,
                      "this is a row of totals; remove it, or give --on-bad-row skip");
    if (!in->bad) return ls_error_pass(err, &in->first);
    in->bad[last] = true;
    return LS_OK;
}

/* One head of several may go without its label. */
static bool lacks_every_label(const table_filter *in, size_t row)
{
    return ++in->unlabelled[row] >= json_array_size(in->options->targets);
}

static ls_status mark_numbers(table_filter *in, const ls_column *column, bool is_label,
                              ls_error *err)
{
    ls_column numbers;
    ls_error why = {0};
    const ls_status status = view_numbers(in, column, in->bad, &numbers, &why);
    if (status != LS_OK) return ls_error_pass(err, &why);
    const double missing = ls_missing_number(in->table, column);
    for (size_t cell = 0; cell < in->table->rows * column->width; cell++) {
        const double value = ls_number_at(&numbers, cell);
        const bool huge = fabs(value) > (double)FLT_MAX;
        const bool absent = is_label && (isnan(value) || value == missing);
        if (!huge && !(absent && lacks_every_label(in, cell / column->width))) continue;
        in->bad[cell / column->width] = true;
        if (why.status != LS_OK) continue;
        if (huge)
            (void)ls_refuse_huge(in->table, column, cell, &why);
        else
            ls_cell_error(in->table, column, cell, &why, "the label is missing");
    }
    if (in->first.status == LS_OK) in->first = why;
    return LS_OK;
}

/* As in data/schema/classes.c, NA is a class among many, or where the user says so. */
static void mark_classes(table_filter *in, const ls_column *column, const ls_column *guide,
                         const json_t *target)
{
    size_t classes = 0;
    for (size_t i = 0; i < ls_dictionary_size(&guide->words); i++) {
        const ls_text text = ls_text_trim(ls_dictionary_at(&guide->words, i));
        classes += text.length > 0 && !ls_spells_missing(text);
    }
    const bool spelled = classes <= LS_FEW_CLASSES &&
                         !json_object_get(target, "label_vocabulary") &&
                         !ls_is_listed(in->options->categorical, column->name);
    const ls_text missing = ls_text_of(in->table->missing ? in->table->missing : "");
    for (size_t row = 0; row < in->table->rows; row++) {
        const ls_text text = ls_text_trim(ls_text_at(column, row));
        if (text.length > 0 && !ls_text_equal(text, missing) &&
            !(spelled && ls_spells_missing(text)))
            continue;
        const bool blank = text.length == 0 || ls_text_equal(text, missing);
        if (!lacks_every_label(in, row) && blank) continue;
        in->bad[row] = true;
        if (in->first.status == LS_OK)
            ls_cell_error(in->table, column, row, &in->first, "the label is missing");
    }
}

static const char *separator_of(const ls_row_filter *how, const ls_column *guide)
{
    const ls_use *use = ls_features_use(how->features, guide->name);
    if (use) return use->list.separator;
    const ls_declared declared = ls_declared_for(how->options, guide->name);
    return declared.is_list || declared.may_be_list ? ls_list_separator(how->options) : NULL;
}

static ls_status mark_column(table_filter *in, ls_column *column, const ls_row_filter *how,
                             ls_error *err)
{
    const json_t *target = ls_target_with(in->options->targets, "label", column->name);
    if (column->unnamed || column->unreadable || ls_target_has_lists(target) ||
        ls_is_listed(in->options->ignore, column->name) ||
        ls_is_named(in->options->group, column->name))
        return LS_OK;
    const ls_column *guide = ls_table_find_exact(how->guide, column->name);
    bool numeric = ls_target_is_quantity(target) ||
                   ls_target_with(in->options->targets, "weight", column->name) ||
                   ls_is_listed(in->options->numeric, column->name);
    if (!numeric && !ls_keeps_text(how->filter, column->name)) {
        numeric = how->others == LS_OTHERS_ARE_NUMBERS;
        if (!numeric) LS_TRY(ls_guess_numeric(how->guide, guide, &numeric, err));
    }
    if (numeric && !target && column->type == LS_CELL_WORD)
        LS_TRY(ls_split_lists(in->table, &column,
                              (ls_list_form){.separator = separator_of(how, guide)}, err));
    if (numeric || (target && column->type != LS_CELL_WORD))
        return mark_numbers(in, column, target != NULL, err);
    if (target && column->width == 1) mark_classes(in, column, guide, target);
    return LS_OK;
}

static ls_status drop_bad_rows(const table_filter *in, ls_error *err)
{
    const size_t rows = in->table->rows;
    if (!ls_table_drop_rows(in->table, in->bad)) return ls_fail_memory(err);
    return ls_table_count_skipped(in->table, rows - in->table->rows, in->first.message, err);
}

static ls_status find_totals(table_filter *in, ls_error *err)
{
    for (size_t row = 0, end = 0; row < in->table->rows; row = end) {
        end = ls_table_file_end(in->table, row);
        if (end < in->table->rows || !in->ends.goes_on)
            LS_TRY(find_total(in, (ls_range){row, end - row}, err));
    }
    return LS_OK;
}

static ls_status mark_columns(table_filter *in, const ls_row_filter *how, ls_error *err)
{
    in->unlabelled = calloc(in->table->rows, sizeof *in->unlabelled);
    if (!in->unlabelled) return ls_fail_memory(err);
    for (size_t i = 0; i < ls_table_column_count(in->table); i++)
        LS_TRY(mark_column(in, ls_table_column_at(in->table, i), how, err));
    return LS_OK;
}

/* With no `how`, it looks for totals. */
static ls_status filter_table(table_filter in, const ls_row_filter *how, ls_error *err)
{
    const ls_table *table = in.table;
    if (in.options->skips_bad_rows) {
        in.bad = calloc(table->rows + 1, sizeof *in.bad);
        if (!in.bad) return ls_fail_memory(err);
    }
    ls_status status = how && in.bad ? mark_columns(&in, how, err) : find_totals(&in, err);
    if (status == LS_OK && in.bad && in.first.status != LS_OK) status = drop_bad_rows(&in, err);
    free(in.bad);
    free(in.unlabelled);
    ls_buffer_release(&in.numbers);
    return status;
}

ls_status ls_check_totals(ls_table *table, ls_chunk_ends ends, const ls_data_options *options,
                          ls_error *err)
{
    return ls_table_has_files(table)
               ? filter_table((table_filter){.table = table, .options = options, .ends = ends},
                              NULL, err)
               : LS_OK;
}

ls_status ls_filter_rows(ls_table *table, const ls_row_filter *how, ls_error *err)
{
    return filter_table((table_filter){.table = table, .options = how->options}, how, err);
}
