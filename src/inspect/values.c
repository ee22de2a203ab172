/* The sample names the values that may be common, and one pass over all the rows counts just those,
 * so memory does not grow with the distinct values. */
#include "inspect/values.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/math/exact_sum.h"
#include "data/values/calendar.h"

enum { MOST_VALUES = 5, MOST_CLASSES = 20 };

typedef struct counted {
    const char *text; /* or NULL, for a number */
    double number;
    size_t count;
} counted;

typedef struct summing {
    const ls_field *field;
    double least, greatest;
    ls_exact_sum sum;
    size_t numbers;
    ls_dictionary words; /* those of the candidates, in their order */
    counted candidates[4 * MOST_CLASSES];
    size_t candidate_count;
} summing;

static int compare_counted(const void *first, const void *second)
{
    const counted *a = first, *b = second;
    if (a->count != b->count) return a->count < b->count ? 1 : -1;
    return a->text ? strcmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);
}

/* By word. NULL when out of memory. */
static counted *count_words(const ls_column *values, size_t rows)
{
    const size_t distinct = ls_dictionary_size(&values->words);
    counted *list = calloc(distinct + 1, sizeof *list);
    for (size_t i = 0; list && i < distinct; i++)
        list[i].text = ls_dictionary_at(&values->words, i).bytes;
    for (size_t cell = 0; list && cell < rows * values->width; cell++)
        if (ls_word_at(values, cell) >= 0) list[ls_word_at(values, cell)].count++;
    return list;
}

static ls_status choose_words(summing *in, size_t rows, ls_error *err)
{
    const size_t distinct = ls_dictionary_size(&in->field->values->words);
    counted *list = count_words(in->field->values, rows);
    if (!list) return ls_fail_memory(err);
    qsort(list, distinct, sizeof *list, compare_counted);
    bool whole = true;
    for (size_t i = 0; whole && i < ls_min(distinct, LS_COUNT(in->candidates)); i++) {
        whole = ls_dictionary_add(&in->words, ls_text_of(list[i].text)) >= 0;
        in->candidates[in->candidate_count++].text = list[i].text;
    }
    free(list);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status add_words(summing *in, const ls_column *values, size_t rows, ls_error *err)
{
    counted *list = count_words(values, rows);
    if (!list) return ls_fail_memory(err);
    for (size_t i = 0; i < ls_dictionary_size(&values->words); i++) {
        const int32_t found = ls_dictionary_find(&in->words, ls_dictionary_at(&values->words, i));
        if (found >= 0) in->candidates[found].count += list[i].count;
    }
    free(list);
    return LS_OK;
}

/* A label of a few whole numbers may be classes. One candidate too many rules that out. */
static void count_class(summing *in, double value)
{
    size_t place = 0;
    while (place < in->candidate_count && in->candidates[place].number != value)
        place++;
    in->candidates[place].number = value;
    in->candidates[place].count++;
    in->candidate_count =
        value == floor(value) ? ls_max(in->candidate_count, place + 1) : MOST_CLASSES + 1;
}

static void add_numbers(summing *in, const ls_column *numbers, size_t rows)
{
    const bool is_label = in->field->target && in->field->kind == LS_NUMERIC && numbers->width == 1;
    for (size_t cell = 0; cell < rows * numbers->width; cell++) {
        const double value = ls_number_at(numbers, cell) + 0.0; /* -0 is 0 */
        if (isnan(value)) continue;
        if (value < in->least) in->least = value;
        if (value > in->greatest) in->greatest = value;
        ls_exact_sum_add(&in->sum, value);
        in->numbers++;
        if (is_label && in->candidate_count <= MOST_CLASSES) count_class(in, value);
    }
}

static ls_status add_chunk(void *context, const ls_table *chunk, const ls_column *values,
                           ls_error *err)
{
    summing *in = context;
    if (in->field->kind == LS_CATEGORICAL) return add_words(in, values, chunk->rows, err);
    add_numbers(in, values, chunk->rows);
    return LS_OK;
}

static json_t *describe_end(const ls_field *field, double value)
{
    if (field->kind == LS_NUMERIC) return ls_json_number(value);
    const ls_date date = ls_date_of_days((int64_t)floor(value));
    return json_sprintf("%04d-%02d-%02d", (int)date.year, date.month, date.day);
}

static json_t *list_common(summing *in, size_t most)
{
    qsort(in->candidates, in->candidate_count, sizeof *in->candidates, compare_counted);
    json_t *list = json_array();
    for (size_t i = 0; i < ls_min(in->candidate_count, most) && in->candidates[i].count > 0; i++) {
        const counted *own = &in->candidates[i];
        char number[LS_NUMBER_TEXT_SIZE];
        ls_format_number(own->number, number);
        list = ls_json_push(list, json_pack("{ss so}", "value", own->text ? own->text : number,
                                            "count", ls_json_count(own->count)));
    }
    return list;
}

/* NULL when out of memory. */
static json_t *describe(summing *in)
{
    const ls_field *field = in->field;
    json_t *found = json_object();
    if (in->numbers > 0) {
        found = ls_json_put(found, "least", describe_end(field, in->least));
        found = ls_json_put(found, "greatest", describe_end(field, in->greatest));
    }
    if (in->numbers > 0 && field->kind == LS_NUMERIC)
        found = ls_json_put(found, "mean",
                            ls_json_number(ls_exact_sum_value(&in->sum) / (double)in->numbers));
    if (in->candidate_count == 0 || (in->numbers > 0 && in->candidate_count > MOST_CLASSES))
        return found;
    return ls_json_put(found, "common_values",
                       list_common(in, field->target ? MOST_CLASSES : MOST_VALUES));
}

ls_status ls_describe_values(const ls_schema *schema, const ls_field *field, json_t *entry,
                             ls_error *err)
{
    if (field->kind == LS_IGNORED) return LS_OK;
    summing in = {.field = field, .least = HUGE_VAL, .greatest = -HUGE_VAL};
    ls_status status =
        field->kind == LS_CATEGORICAL ? choose_words(&in, schema->table.rows, err) : LS_OK;
    if (status == LS_OK) status = ls_visit_field(schema, field, add_chunk, &in, err);
    if (status == LS_OK && json_object_update_new(entry, describe(&in)) != 0)
        status = ls_fail_memory(err);
    ls_dictionary_release(&in.words);
    return status;
}
