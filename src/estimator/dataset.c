#include "estimator/dataset.h"

#include <stdlib.h>

#include "base/checksum.h"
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
    if (head->task == LS_REGRESSION) {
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

static ls_status encode_labels(const ls_spec *spec, ls_table *table, ls_dataset *dataset,
                               ls_error *err)
{
    const ls_head *head = &spec->head;
    const ls_column *labels = NULL;
    LS_TRY(find_target(table, head->label, "the label", head->numeric_label, &labels, err));
    dataset->labels = LS_NEW(&dataset->examples.arena, double, table->rows);
    if (!dataset->labels) return ls_fail_memory(err);
    for (size_t row = 0; row < table->rows; row++) {
        LS_TRY(read_label(head, table, labels, row, &dataset->labels[row], err));
        void *feed = ls_examples_at(&dataset->examples, spec->features.count, row);
        if (head->task == LS_MULTICLASS)
            *(int32_t *)feed = (int32_t)dataset->labels[row];
        else
            *(float *)feed = (float)((dataset->labels[row] - head->mean) / head->deviation);
    }
    return LS_OK;
}

static ls_status encode_weights(const ls_spec *spec, ls_table *table, ls_dataset *dataset,
                                ls_error *err)
{
    const ls_column *weights = NULL;
    LS_TRY(find_target(table, spec->head.weight, "the weight", true, &weights, err));
    dataset->weights = LS_NEW(&dataset->examples.arena, double, table->rows);
    if (!dataset->weights) return ls_fail_memory(err);
    bool any = false;
    for (size_t row = 0; row < table->rows; row++) {
        const double weight = dataset->weights[row] = ls_number_at(weights, row);
        if (!(weight >= 0))
            return ls_fail_cell(table, weights, row, err, "a weight must be a number, 0 or more");
        *(float *)ls_examples_at(&dataset->examples, spec->features.count + 1, row) = (float)weight;
        any |= weight > 0;
    }
    if (any) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "%s: the weight '%s' is 0 in every row", ls_table_name(table),
                   spec->head.weight);
}

ls_status ls_dataset_encode(const ls_spec *spec, ls_table *table, ls_dataset *dataset,
                            ls_error *err)
{
    *dataset = (ls_dataset){0};
    const bool weighted = spec->head.weight && ls_table_find(table, spec->head.weight);
    LS_TRY(ls_examples_encode(table, &spec->features, weighted ? 2 : 1, &dataset->examples, err));
    LS_TRY(encode_labels(spec, table, dataset, err));
    return weighted ? encode_weights(spec, table, dataset, err) : LS_OK;
}

ls_status ls_dataset_load(const ls_spec *spec, const ls_data *data, ls_dataset *dataset,
                          ls_error *err)
{
    *dataset = (ls_dataset){0};
    ls_table table;
    ls_status status = ls_spec_load(spec, data, &table, err);
    if (status == LS_OK) status = ls_dataset_encode(spec, &table, dataset, err);
    ls_table_release(&table);
    return status;
}

static ls_digest hash_feed(const ls_examples *examples, size_t feed)
{
    const size_t size = examples->widths[feed] * (examples->feeds[feed].byte_scale != 0 ? 1 : 4);
    ls_checksum checksum;
    ls_checksum_start(&checksum);
    for (size_t row = 0; row < examples->rows; row++)
        ls_checksum_add(&checksum, ls_examples_at(examples, feed, row), size);
    return ls_checksum_finish(&checksum);
}

json_t *ls_dataset_fingerprint(const ls_spec *spec, const ls_dataset *dataset)
{
    json_t *hashes = json_array();
    const size_t features = spec->features.count;
    for (size_t feed = 0; feed < dataset->examples.feed_count; feed++) {
        const char *name = feed < features    ? spec->features.list[feed].key
                           : feed == features ? spec->head.label
                                              : spec->head.weight;
        hashes = ls_json_push(hashes, json_pack("{ss ss}", "name", name, "hash",
                                                hash_feed(&dataset->examples, feed).hex));
    }
    return json_pack("{sI so}", "rows", (json_int_t)dataset->examples.rows, "columns", hashes);
}
