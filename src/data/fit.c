#include "data/fit.h"

#include <stdlib.h>

#include "base/exact_sum.h"
#include "base/numbers.h"

/* Beyond this many deviations, an outlier says no more, and would shake the first layer. */
static const double score_limit = 10;

/* Rarer values share the unknown slot, which teaches that slot what a new value is like. */
enum { LEAST_COUNT = 2 };

ls_moments ls_column_moments(const ls_column *numbers, ls_rows rows)
{
    ls_moments moments = {0};
    ls_exact_sum sum = {0}, squares = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < rows.count * numbers->width; i++) {
            const size_t row = ls_rows_at(rows, i / numbers->width);
            const double value = ls_number_at(numbers, row * numbers->width + i % numbers->width);
            if (isnan(value)) continue;
            if (pass == 1) {
                ls_exact_sum_add(&squares, (value - moments.mean) * (value - moments.mean));
                continue;
            }
            ls_exact_sum_add(&sum, value);
            moments.count++;
            if (fabs(value) > moments.largest_size) moments.largest_size = fabs(value);
        }
        moments.mean = ls_exact_sum_value(&sum) / (double)ls_max(moments.count, 1);
    }
    moments.deviation = sqrt(ls_exact_sum_value(&squares) / (double)ls_max(moments.count, 1));
    /* The mean's own rounding gives a constant column a deviation near 1e-16 of its size. */
    if (moments.deviation < 1e-30 + 1e-15 * moments.largest_size) moments.deviation = 1;
    return moments;
}

static json_t *fit_numbers(ls_field *field, ls_rows rows, const ls_settings *settings)
{
    const ls_column *numbers = field->values;
    const bool automatic = ls_settings_is(settings, "numeric_encoding", "auto");
    json_t *column = json_pack("{ss ss ss*}", "type", "numeric", "key", field->name, "separator",
                               field->separator);
    if (numbers->width > 1)
        column = ls_json_put(column, "shape", json_pack("[I]", (json_int_t)numbers->width));
    if (ls_settings_is(settings, "numeric_encoding", "raw")) return column;
    if (automatic && numbers->type == LS_CELL_BYTE && numbers->width > 1)
        return ls_json_put(column, "deviation", json_real(255));

    const ls_moments moments = ls_column_moments(numbers, rows);
    if (moments.count == 0) field->reason = "it is empty";
    column = ls_json_put(column, "default_value", json_real(moments.mean));
    if (automatic && numbers->width > 1)
        return ls_json_put(column, "deviation",
                           json_real(moments.largest_size > 1e-30 ? moments.largest_size : 1));
    column = ls_json_put(column, "mean", json_real(moments.mean));
    column = ls_json_put(column, "deviation", json_real(moments.deviation));
    column = ls_json_put(column, "clip", json_real(score_limit));
    if (moments.count == rows.count * numbers->width) return column;
    return ls_json_put(column, "missing_flag", json_true());
}

json_t *ls_sorted_words(const ls_column *categories, ls_rows rows, size_t least)
{
    const size_t word_count = ls_dictionary_size(&categories->words);
    size_t *counts = calloc(word_count + 1, sizeof *counts), kept = 0;
    const char **words = calloc(word_count + 1, sizeof *words);
    json_t *list = counts && words ? json_array() : NULL;
    for (size_t i = 0; list && i < rows.count; i++) {
        for (size_t j = 0; j < categories->width; j++) {
            const int32_t word =
                ls_word_at(categories, ls_rows_at(rows, i) * categories->width + j);
            if (word >= 0 && ++counts[word] == least)
                words[kept++] = ls_dictionary_at(&categories->words, (size_t)word).bytes;
        }
    }
    ls_sort_strings(words, kept);
    for (size_t i = 0; i < kept; i++)
        list = ls_json_push(list, json_string(words[i]));
    free(counts);
    free((void *)words);
    return list;
}

/* About four times the fourth root of the size, in steps that fill vectors. */
static json_int_t embedding_width(size_t size)
{
    return size <= 4 ? 4 : size <= 64 ? 8 : size <= 4096 ? 16 : 32;
}

static json_t *fit_categories(ls_field *field, ls_rows rows, const ls_settings *settings)
{
    json_t *words = ls_sorted_words(field->values, rows, LEAST_COUNT);
    if (words && json_array_size(words) == 0)
        field->reason = ls_dictionary_size(&field->values->words) == 0
                            ? "it is empty"
                            : "none of its values occurs twice";
    const json_int_t width = ls_settings_given(settings, "embedding_dim")
                                 ? ls_settings_int(settings, "embedding_dim")
                                 : embedding_width(json_array_size(words));
    return json_pack("{ss s{ss ss ss* so si} sI}", "type", "embedding", "of", "type", "vocabulary",
                     "key", field->name, "separator", field->separator, "vocabulary", words,
                     "num_oov_buckets", 1, "dimension", width);
}

/* A linear model weighs each category itself, and needs no embedding. */
static json_t *describe_halves(json_t *columns, const ls_settings *settings)
{
    const bool linear = ls_settings_is(settings, "model", "linear");
    json_t *halves = json_pack("{sO*}", ls_half_settings[LS_DEEP], linear ? NULL : columns);
    if (!linear && !ls_settings_is(settings, "model", "wide-deep")) return halves;
    json_t *wide = json_array();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i), *ids = json_object_get(column, "of");
        wide = ls_json_push(wide, json_incref(ids ? ids : column));
    }
    return ls_json_put(halves, ls_half_settings[LS_WIDE], wide);
}

ls_status ls_fit_columns(ls_schema *schema, ls_rows rows, const ls_settings *settings, json_t **out,
                         ls_error *err)
{
    json_t *columns = json_array();
    for (ls_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        if (field->kind == LS_IGNORED || field->target || field->is_weight) continue;
        json_t *column =
            (field->kind == LS_NUMERIC ? fit_numbers : fit_categories)(field, rows, settings);
        if (!field->reason) {
            columns = ls_json_push(columns, column);
            continue;
        }
        json_decref(column);
        field->kind = LS_IGNORED;
        field->values = NULL;
    }
    const size_t count = json_array_size(columns);
    *out = columns ? describe_halves(columns, settings) : NULL;
    json_decref(columns);
    if (!*out) return ls_fail_memory(err);
    if (count > 0) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s has no column to learn from: each is the label, the weight, ignored, empty, "
                   "or text that never repeats",
                   ls_table_name(&schema->table));
}
