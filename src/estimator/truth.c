#include "estimator/truth.h"

#include <stdlib.h>

#include "data/convert.h"
#include "data/lists.h"
#include "data/spellings.h"

typedef struct labelling {
    const ls_head *head;
    ls_table *table;
    const ls_column *labels;
} labelling;

static ls_status find_labels(labelling *in, ls_error *err)
{
    const ls_head *head = in->head;
    ls_column *column = NULL;
    LS_TRY(ls_table_require(in->table, head->label, "the label", LS_BAD_DATA, &column, err));
    LS_TRY(ls_split_lists(in->table, &column, head->separator, err));
    const bool marks =
        head->task == LS_MULTILABEL && column->width > 1 && column->type != LS_CELL_WORD;
    if (column->width != head->label_width && (head->task != LS_MULTILABEL || marks))
        return ls_fail(err, LS_BAD_DATA,
                       "%s: column '%s' is the label, and must have %zu value%s a row, not %zu",
                       ls_table_name(in->table), head->label, head->label_width,
                       head->label_width == 1 ? "" : "s", column->width);
    return (head->numeric_label || marks ? ls_as_numbers : ls_as_categories)(in->table, column,
                                                                             &in->labels, err);
}

static ls_status find_class(const labelling *in, size_t cell, size_t *out, ls_error *err)
{
    const ls_dictionary *classes = &in->head->classes;
    char spelled[LS_NUMBER_TEXT_SIZE];
    const bool numeric = in->labels->type != LS_CELL_WORD;
    if (numeric) ls_format_number(ls_number_at(in->labels, cell), spelled);
    const ls_text name =
        numeric ? ls_text_of(spelled)
                : ls_dictionary_at(&in->labels->words, (size_t)ls_word_at(in->labels, cell));
    const int32_t found = ls_find_class(classes, name);
    *out = (size_t)found;
    if (found >= 0) return LS_OK;

    ls_cell_error(in->table, in->labels, cell, err, "'%.60s' is not one of the model's classes",
                  name.bytes);
    const size_t count = ls_dictionary_size(classes);
    const char **names = calloc(count + 1, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ls_dictionary_at(classes, i).bytes;
    if (names) ls_error_suggest(err, name.bytes, names, count);
    free((void *)names);
    return LS_BAD_DATA;
}

static ls_status read_quantity(const labelling *in, size_t cell, double *out, ls_error *err)
{
    const ls_task_kind task = in->head->task;
    const double value = *out = ls_number_at(in->labels, cell);
    const char *wanted = task == LS_POISSON && value < 0                   ? "0 or more"
                         : task == LS_LOGISTIC && (value < 0 || value > 1) ? "from 0 to 1"
                         : task == LS_MULTILABEL && value != 0 && value != 1
                             ? "0 or 1 for each class"
                             : NULL;
    if (!wanted) return LS_OK;
    return ls_fail_cell(in->table, in->labels, cell, err,
                        "a label of the task %s must be %s, not %g", ls_task_names[task], wanted,
                        value);
}

/* Fills `label_width` values, which start as zeros. */
static ls_status read_label(const labelling *in, size_t row, double *out, ls_error *err)
{
    const ls_task_kind task = in->head->task;
    const bool numeric = in->labels->type != LS_CELL_WORD;
    for (size_t i = 0, cell = row * in->labels->width; i < in->labels->width; i++, cell++) {
        const bool missing =
            numeric ? isnan(ls_number_at(in->labels, cell)) : ls_word_at(in->labels, cell) < 0;
        const bool listed = task == LS_MULTILABEL && !numeric;
        if (missing && listed) continue;
        if (missing)
            return ls_fail_cell(in->table, in->labels, cell, err,
                                "the label is missing; fill it in, or remove the row");
        if (task >= LS_MULTILABEL && !listed) {
            LS_TRY(read_quantity(in, cell, &out[i], err));
            continue;
        }
        size_t found = 0;
        LS_TRY(find_class(in, cell, &found, err));
        out[listed ? found : 0] = listed ? 1 : (double)found;
    }
    return LS_OK;
}

static ls_status read_weights(const labelling *in, double *exact, ls_error *err)
{
    ls_column *column = NULL;
    const ls_column *weights = NULL;
    LS_TRY(ls_table_require(in->table, in->head->weight, "the weight", LS_BAD_DATA, &column, err));
    if (column->width != 1)
        return ls_fail(err, LS_BAD_DATA, "column '%s' is the weight, and must have one value a row",
                       column->name);
    LS_TRY(ls_as_numbers(in->table, column, &weights, err));
    for (size_t row = 0; row < in->table->rows; row++) {
        exact[row] = ls_number_at(weights, row);
        if (!(exact[row] >= 0))
            return ls_fail_cell(in->table, weights, row, err,
                                "a weight must be a number, 0 or more");
    }
    return LS_OK;
}

ls_status ls_truth_read(const ls_head *head, ls_table *table, bool needs_weights, ls_truth *truth,
                        ls_error *err)
{
    labelling in = {head, table};
    *truth =
        (ls_truth){ls_arena_alloc(&table->arena, table->rows, head->label_width * sizeof(double))};
    if (head->weight && (needs_weights || ls_table_find(table, head->weight)))
        truth->weights = LS_NEW(&table->arena, double, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    if (head->label) LS_TRY(find_labels(&in, err));
    for (size_t row = 0; head->label && row < table->rows; row++)
        LS_TRY(read_label(&in, row, truth->labels + row * head->label_width, err));
    return truth->weights ? read_weights(&in, truth->weights, err) : LS_OK;
}
