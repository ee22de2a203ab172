#include "estimator/encoded.h"

#include <stdlib.h>

#include "data/convert.h"
#include "data/lists.h"
#include "data/spellings.h"

/* One head's label on its way into the examples. */
typedef struct labelling {
    const ls_head *head;
    ls_table *table;
    const ls_examples *examples;
    size_t feed, first_row; /* of the examples, for the table's first */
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

static ls_status encode_labels(labelling *in, double *exact, ls_error *err)
{
    const ls_head *head = in->head;
    LS_TRY(find_labels(in, err));
    for (size_t row = 0; row < in->table->rows; row++, exact += head->label_width) {
        LS_TRY(read_label(in, row, exact, err));
        void *feed = ls_examples_at(in->examples, in->feed, in->first_row + row);
        if (head->task == LS_MULTICLASS) *(int32_t *)feed = (int32_t)*exact;
        for (size_t i = 0; head->task != LS_MULTICLASS && i < head->label_width; i++)
            ((float *)feed)[i] =
                (float)(head->task == LS_REGRESSION ? (exact[i] - head->mean) / head->deviation
                                                    : exact[i]);
    }
    return LS_OK;
}

static ls_status encode_weights(const labelling *in, double *exact, ls_error *err)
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
        *(float *)ls_examples_at(in->examples, in->feed + 1, in->first_row + row) =
            (float)exact[row];
    }
    return LS_OK;
}

/* Rows that are only scored may go without weights. */
static ls_status encode_heads(const ls_spec *spec, labelling in, bool needs_weights,
                              ls_arena *arena, ls_truth **out, ls_error *err)
{
    *out = LS_NEW(arena, ls_truth, spec->heads.count);
    if (!*out) return ls_fail_memory(err);
    for (size_t i = 0; i < spec->heads.count; i++) {
        const ls_head *head = in.head = &spec->heads.list[i];
        ls_truth *truth = &(*out)[i];
        in.feed = spec->features.source_count + head->feed;
        truth->labels = ls_arena_alloc(arena, in.table->rows, head->label_width * sizeof(double));
        if (head->weight && (needs_weights || ls_table_find(in.table, head->weight)))
            truth->weights = LS_NEW(arena, double, in.table->rows);
        LS_TRY(ls_arena_check(arena, err));
        if (head->label) LS_TRY(encode_labels(&in, truth->labels, err));
        if (truth->weights) LS_TRY(encode_weights(&in, truth->weights, err));
    }
    return LS_OK;
}

const ls_head *ls_weightless_head(const ls_spec *spec, const ls_encoded *dataset, ls_rows rows)
{
    for (size_t head = 0; head < spec->heads.count; head++) {
        const double *weights = dataset->truths[head].weights;
        size_t i = 0;
        while (weights && i < rows.count && weights[ls_rows_at(rows, i)] == 0)
            i++;
        if (weights && i == rows.count) return &spec->heads.list[head];
    }
    return NULL;
}

ls_status ls_encoded_encode(const ls_spec *spec, ls_table *table, ls_shuffle shuffle,
                            ls_encoded *dataset, ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_examples *examples = &dataset->examples;
    ls_recipe recipe = ls_spec_recipe(spec);
    recipe.shuffle = shuffle;
    LS_TRY(ls_examples_encode(table, recipe, examples, err));
    dataset->skipped_rows = table->skipped_rows;
    if (table->first_skipped)
        dataset->first_skipped = ls_arena_format(&examples->arena, "%s", table->first_skipped);
    LS_TRY(encode_heads(spec, (labelling){.table = table, .examples = examples}, false,
                        &examples->arena, &dataset->truths, err));
    const ls_head *head = ls_weightless_head(spec, dataset, (ls_rows){NULL, table->rows});
    if (!head) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "%s: the weight '%s' is 0 in every row", ls_table_name(table),
                   head->weight);
}

ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err)
{
    ls_table table;
    ls_truth *unused = NULL;
    ls_status status = ls_spec_load(spec, data, &table, err);
    if (status == LS_OK)
        status = ls_examples_fill(&table, &spec->features, first_row, examples, err);
    if (status == LS_OK)
        status = encode_heads(
            spec, (labelling){.table = &table, .examples = examples, .first_row = first_row}, true,
            &table.arena, &unused, err);
    ls_table_release(&table);
    return status;
}

ls_status ls_encoded_load(const ls_spec *spec, const ls_data *data, ls_encoded *dataset,
                          ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_table table;
    ls_status status = ls_spec_load(spec, data, &table, err);
    if (status == LS_OK) status = ls_encoded_encode(spec, &table, (ls_shuffle){0}, dataset, err);
    ls_table_release(&table);
    return status;
}
