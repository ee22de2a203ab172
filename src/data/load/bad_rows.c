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
    bool *bad;          /* by row */
    size_t *unlabelled; /* by row: the count of its labels that are missing */
    ls_buffer numbers;  /* of the current column of words */
    ls_error first;
} table_filter;

/* The column's numbers, with an infinity for each cell that is none. */
static ls_status view_numbers(table_filter *in, const ls_column *column, ls_column *view,
                              ls_error *why)
{
    *view = *column;
    if (column->type != LS_CELL_WORD) return LS_OK;
    if (!ls_buffer_reserve(&in->numbers, in->table->rows * column->width * sizeof(double)))
        return ls_fail_memory(why);
    *view = (ls_column){
        .name = column->name, .type = LS_CELL_DOUBLE, .width = column->width, .cells = in->numbers};
    return ls_read_words(in->table, column, view, in->bad, why);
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
    const ls_status status = view_numbers(in, column, &numbers, &why);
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

ls_status ls_skip_rows(ls_table *table, const bool *marked, const ls_error *why, ls_error *err)
{
    const size_t rows = table->rows;
    if (!ls_table_drop_rows(table, marked)) return ls_fail_memory(err);
    return ls_table_count_skipped(table, rows - table->rows, why->message, err);
}

static ls_status mark_columns(table_filter *in, const ls_row_filter *how, ls_error *err)
{
    in->bad = calloc(in->table->rows, sizeof *in->bad);
    in->unlabelled = calloc(in->table->rows, sizeof *in->unlabelled);
    if (!in->bad || !in->unlabelled) return ls_fail_memory(err);
    for (size_t i = 0; i < ls_table_column_count(in->table); i++)
        LS_TRY(mark_column(in, ls_table_column_at(in->table, i), how, err));
    return LS_OK;
}

ls_status ls_filter_rows(ls_table *table, const ls_row_filter *how, ls_error *err)
{
    table_filter in = {.table = table, .options = how->options};
    ls_status status = mark_columns(&in, how, err);
    if (status == LS_OK && in.first.status != LS_OK)
        status = ls_skip_rows(table, in.bad, &in.first, err);
    free(in.bad);
    free(in.unlabelled);
    ls_buffer_release(&in.numbers);
    return status;
}
