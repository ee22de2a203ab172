#include "data/screen.h"

#include <stdlib.h>

static const char constant[] = "it is the same in every row";
static const char counter[] = "it counts the rows; name it in --numeric to use it";

size_t ls_least_count(const ls_schema *schema, const ls_field *field, ls_rows rows)
{
    const bool many = ls_dictionary_size(&field->values->words) > 1000 && rows.count > 5000;
    return many && !ls_settings_given(schema->settings, "hash_buckets") &&
                   ls_settings_is(schema->settings, "numeric_encoding", "auto")
               ? 5
               : 2;
}

static bool counts_rows(const ls_schema *schema, const ls_field *field)
{
    enum { LEAST_ROWS = 50 };
    const size_t rows = schema->table.rows;
    if (rows < LEAST_ROWS || field->values->width > 1 ||
        ls_settings_lists(schema->settings, "numeric", field->name))
        return false;
    const double first = ls_number_at(field->values, 0);
    for (size_t row = 0; row < rows; row++)
        if (ls_number_at(field->values, row) != first + (double)row) return false;
    return first == 0 || first == 1;
}

static const char *judge_numbers(const ls_schema *schema, const ls_field *field, ls_rows rows)
{
    const ls_column *numbers = field->values;
    const double first = ls_number_at(numbers, ls_rows_at(rows, 0) * numbers->width);
    for (size_t i = 0; i < rows.count * numbers->width; i++) {
        const double value = ls_number_at(
            numbers, ls_rows_at(rows, i / numbers->width) * numbers->width + i % numbers->width);
        if (isnan(first) ? !isnan(value) : value != first)
            return counts_rows(schema, field) ? counter : NULL;
    }
    return isnan(first) ? "it is empty" : constant;
}

static ls_status judge_words(const ls_schema *schema, ls_field *field, ls_rows rows, ls_error *err)
{
    const ls_column *words = field->values;
    const size_t distinct = ls_dictionary_size(&words->words),
                 least = ls_least_count(schema, field, rows);
    if (distinct == 0) field->reason = "it is empty";
    if (distinct == 1 && field->missing == 0) field->reason = constant;
    if (field->reason || field->kind == LS_DATETIME) return LS_OK;
    uint8_t *counts = calloc(distinct + 1, 1);
    if (!counts) return ls_fail_memory(err);
    bool repeats = false;
    for (size_t i = 0; !repeats && i < rows.count * words->width; i++) {
        const int32_t word =
            ls_word_at(words, ls_rows_at(rows, i / words->width) * words->width + i % words->width);
        repeats = word >= 0 && ++counts[word] == least;
    }
    free(counts);
    if (!repeats)
        field->reason = ls_is_id_name(field->name) ? "it looks like a row id"
                                                   : "its values seldom or never repeat";
    return LS_OK;
}

ls_status ls_screen_fields(ls_schema *schema, ls_rows rows, ls_error *err)
{
    ls_field *end = schema->fields + schema->count;
    bool any = false;
    for (ls_field *field = schema->fields; field < end; field++) {
        if (!ls_is_input(field)) continue;
        if (field->kind == LS_NUMERIC)
            field->reason = judge_numbers(schema, field, rows);
        else
            LS_TRY(judge_words(schema, field, rows, err));
        any |= !field->reason;
    }
    for (ls_field *field = schema->fields; field < end; field++) {
        /* With nothing else, the user must mean these. */
        if (!any && field->kind == LS_NUMERIC &&
            (field->reason == counter || field->reason == constant))
            field->reason = NULL;
        if (field->reason)
            *field = (ls_field){field->name, LS_IGNORED, .reason = field->reason,
                                .missing = field->missing};
    }
    return LS_OK;
}
