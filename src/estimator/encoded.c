#include "estimator/encoded.h"

#include <stdlib.h>

#include "data/convert.h"

static ls_status find_target(ls_table *table, const char *name, const char *role, bool numeric,
                             const ls_column **out, ls_error *err)
{
    ls_column *column = NULL;
    LS_TRY(ls_table_require(table, name, role, LS_BAD_DATA, &column, err));
    if (column->width != 1)
        return ls_fail(err, LS_BAD_DATA, "column '%s' is %s, and must have one value a row", name,
                       role);
    return (numeric ? ls_as_numbers : ls_as_categories)(table, column, out, err);
}

static ls_status refuse_class(const ls_head *head, const ls_table *table, const ls_column *labels,
                              size_t row, const char *name, ls_error *err)
{
    ls_cell_error(table, labels, row, err, "'%.60s' is not a class that the model was trained on",
                  name);
    const size_t count = ls_dictionary_size(&head->classes);
    const char **names = calloc(count, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ls_dictionary_at(&head->classes, i).bytes;
    if (names) ls_error_suggest(err, name, names, count);
    free((void *)names);
    return LS_BAD_DATA;
}

static ls_status read_label(const ls_head *head, const ls_table *table, const ls_column *labels,
                            size_t row, double *out, ls_error *err)
{
    const bool numeric = head->numeric_label;
    if (numeric ? isnan(ls_number_at(labels, row)) : ls_word_at(labels, row) < 0)
        return ls_fail_cell(table, labels, row, err,
                            "the label is missing; fill it in, or remove the row");
    if (head->task == LS_REGRESSION || head->task == LS_CUSTOM) {
        *out = ls_number_at(labels, row);
        return LS_OK;
    }
    char spelled[LS_NUMBER_TEXT_SIZE];
    if (numeric) ls_format_number(ls_number_at(labels, row), spelled);
    const ls_text name = numeric
                             ? ls_text_of(spelled)
                             : ls_dictionary_at(&labels->words, (size_t)ls_word_at(labels, row));
    *out = ls_dictionary_find(&head->classes, name);
    return *out >= 0 ? LS_OK : refuse_class(head, table, labels, row, name.bytes, err);
}

/* `exact` may be NULL. */
static ls_status encode_labels(const ls_spec *spec, ls_table *table, const ls_examples *examples,
                               size_t first_row, double *exact, ls_error *err)
{
    const ls_head *head = &spec->head;
    const ls_column *labels = NULL;
    if (!head->label) return LS_OK;
    LS_TRY(find_target(table, head->label, "the label", head->numeric_label, &labels, err));
    for (size_t row = 0; row < table->rows; row++) {
        double label = 0;
        LS_TRY(read_label(head, table, labels, row, &label, err));
        if (exact) exact[row] = label;
        void *feed = ls_examples_at(examples, spec->features.count, first_row + row);
        if (head->task == LS_MULTICLASS)
            *(int32_t *)feed = (int32_t)label;
        else
            *(float *)feed = (float)((label - head->mean) / head->deviation);
    }
    return LS_OK;
}

static ls_status encode_weights(const ls_spec *spec, ls_table *table, const ls_examples *examples,
                                size_t first_row, double *exact, ls_error *err)
{
    const ls_column *weights = NULL;
    LS_TRY(find_target(table, spec->head.weight, "the weight", true, &weights, err));
    for (size_t row = 0; row < table->rows; row++) {
        const double weight = ls_number_at(weights, row);
        if (!(weight >= 0))
            return ls_fail_cell(table, weights, row, err, "a weight must be a number, 0 or more");
        if (exact) exact[row] = weight;
        *(float *)ls_examples_at(examples, spec->features.count + 1, first_row + row) =
            (float)weight;
    }
    return LS_OK;
}

ls_status ls_encoded_encode(const ls_spec *spec, ls_table *table, ls_encoded *dataset,
                            ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_examples *examples = &dataset->examples;
    const bool weighted = spec->head.weight && ls_table_find(table, spec->head.weight);
    LS_TRY(ls_examples_encode(table, &spec->features, weighted ? 2 : 1, examples, err));
    dataset->labels = LS_NEW(&examples->arena, double, table->rows);
    if (weighted) dataset->weights = LS_NEW(&examples->arena, double, table->rows);
    LS_TRY(ls_arena_check(&examples->arena, err));
    LS_TRY(encode_labels(spec, table, examples, 0, dataset->labels, err));
    if (!weighted) return LS_OK;
    LS_TRY(encode_weights(spec, table, examples, 0, dataset->weights, err));
    for (size_t row = 0; row < table->rows; row++)
        if (dataset->weights[row] > 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "%s: the weight '%s' is 0 in every row", ls_table_name(table),
                   spec->head.weight);
}

ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err)
{
    ls_table table;
    ls_status status = ls_spec_load(spec, data, &table, err);
    if (status == LS_OK)
        status = ls_examples_fill(&table, &spec->features, first_row, examples, err);
    if (status == LS_OK) status = encode_labels(spec, &table, examples, first_row, NULL, err);
    if (status == LS_OK && spec->head.weight)
        status = encode_weights(spec, &table, examples, first_row, NULL, err);
    ls_table_release(&table);
    return status;
}

ls_status ls_encoded_load(const ls_spec *spec, const ls_data *data, ls_encoded *dataset,
                          ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_table table;
    ls_status status = ls_spec_load(spec, data, &table, err);
    if (status == LS_OK) status = ls_encoded_encode(spec, &table, dataset, err);
    ls_table_release(&table);
    return status;
}
