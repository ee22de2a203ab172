#include "data/fit/typical.h"

#include <stdlib.h>

#include "data/values/typed_text.h"

/* Sorting takes the time, so a wide table gives fewer rows for each column. */
enum { QUANTILES = 32, FEWEST_ROWS = 512, MOST_ROWS = 8192, MOST_CELLS = 1 << 18 };

/* A rarer word may identify someone, and a hashed column stores none otherwise. */
enum { LEAST_COUNT = 5, MOST_WORDS = 64, LONGEST_WORD = 256 };

static int compare_numbers(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The quantiles then have nearly the column's mean, and each is a value that it can take. */
static double nearest_to_mean(const double *values, size_t count)
{
    double mean = 0, nearest = values[0];
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 1; i < count; i++)
        if (fabs(values[i] - mean) < fabs(nearest - mean)) nearest = values[i];
    return nearest;
}

static json_t *describe_numbers(const ls_schema *schema, const ls_column *numbers, ls_arena *arena)
{
    const ls_rows rows = schema->training;
    const size_t drawn =
        ls_min(rows.count, ls_min(ls_max(MOST_CELLS / schema->count, FEWEST_ROWS), MOST_ROWS));
    double *values = LS_NEW(arena, double, drawn);
    if (!values) return NULL;
    size_t count = 0;
    for (size_t i = 0; i < drawn; i++) {
        const size_t row = ls_rows_at(rows, ls_draw_evenly(rows.count, drawn, i));
        values[count] = ls_number_at(numbers, row) + 0.0; /* -0 is 0 */
        count += isfinite(values[count]) != 0;
    }
    qsort(values, count, sizeof *values, compare_numbers);
    json_t *list = json_array();
    for (size_t i = 0, parts = ls_min(count, QUANTILES); i < parts; i++) {
        const size_t first = i * count / parts, end = (i + 1) * count / parts;
        list = ls_json_push(list, json_real(nearest_to_mean(values + first, end - first)));
    }
    return json_pack("{so}", "quantiles", list);
}

typedef struct common_word {
    const char *text;
    size_t count;
} common_word;

static int compare_words(const void *first, const void *second)
{
    return strcmp(((const common_word *)first)->text, ((const common_word *)second)->text);
}

/* An empty cell counts as the empty word. */
static json_t *describe_words(const ls_schema *schema, const ls_column *column, ls_arena *arena)
{
    const ls_rows rows = schema->training;
    const size_t distinct = ls_dictionary_size(&column->words) + 1,
                 least = ls_max(ls_ceil_div(rows.count, MOST_WORDS), LEAST_COUNT);
    uint32_t *counts = LS_NEW(arena, uint32_t, distinct);
    if (!counts) return NULL;
    for (size_t i = 0; i < rows.count; i++)
        counts[ls_word_at(column, ls_rows_at(rows, i)) + 1]++;
    common_word common[MOST_WORDS];
    size_t count = 0;
    for (size_t i = 0; i < distinct; i++) {
        if (counts[i] < least) continue;
        const ls_text text = i > 0 ? ls_dictionary_at(&column->words, i - 1) : ls_text_of("");
        if (text.length <= LONGEST_WORD && ls_is_clean_text(text))
            common[count++] = (common_word){text.bytes, counts[i]};
    }
    qsort(common, count, sizeof *common, compare_words);
    json_t *shares = json_object();
    for (size_t i = 0; i < count; i++)
        shares = ls_json_put(shares, common[i].text,
                             json_real((double)common[i].count / (double)rows.count));
    return json_pack("{so}", "common", shares);
}

ls_status ls_find_typical_values(const ls_schema *schema, const ls_field *field, json_t **out,
                                 ls_error *err)
{
    *out = NULL;
    const ls_column *values = field->values;
    const bool single = field->all.width <= 1 && values->width == 1 && !field->list.separator;
    ls_arena arena = {0};
    const ls_status status =
        single && field->kind == LS_DATETIME
            ? ls_date_numbers(&schema->table, values, LS_DATE_TIME,
                              (ls_date_style){.order = field->date_order}, &arena, &values, err)
            : LS_OK;
    if (status == LS_OK)
        *out = !single                        ? json_object()
               : values->type == LS_CELL_WORD ? describe_words(schema, values, &arena)
                                              : describe_numbers(schema, values, &arena);
    ls_arena_release(&arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
