#include "report/bins.h"

#include <stdlib.h>

#include "data/table/convert.h"
#include "report/html.h"

/* A row with its value, or a word's first row with its count. */
typedef struct entry {
    double value;
    uint32_t row;
} entry;

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    if (a->value != b->value) return a->value < b->value ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

/* Four figures, unless the ends need more to differ. */
static const char *name_range(ls_arena *arena, ls_bin_kind kind, double least, double most)
{
    ls_phrase (*const spell)(double) = kind == LS_DATE_BINS ? ls_date_phrase : ls_rounded;
    ls_phrase from = spell(least), to = spell(most);
    if (kind == LS_NUMBER_BINS && least < most && strcmp(from.text, to.text) == 0) {
        ls_format_number(least, from.text);
        ls_format_number(most, to.text);
    }
    return strcmp(from.text, to.text) == 0 ? ls_arena_format(arena, "%s", from.text)
                                           : ls_arena_format(arena, "%s to %s", from.text, to.text);
}

/* Equal values stay together, and one that could fill a bin has it to itself. */
static size_t end_of_range(const entry *sorted, size_t first, size_t count, size_t bins_left)
{
    const size_t wanted = ls_ceil_div(count - first, bins_left);
    size_t start = first + wanted - 1, end = start + 1;
    while (start > first && sorted[start - 1].value == sorted[start].value)
        start--;
    while (end < count && sorted[end].value == sorted[start].value)
        end++;
    return start > first && end - start >= wanted && bins_left > 1 ? start : end;
}

static void bin_numbers(ls_table *table, const ls_column *numbers, size_t most, entry *sorted,
                        ls_bins *bins)
{
    size_t count = 0;
    for (uint32_t row = 0; row < table->rows; row++)
        if (!isnan(ls_number_at(numbers, row)))
            sorted[count++] = (entry){ls_number_at(numbers, row), row};
    qsort(sorted, count, sizeof *sorted, compare_entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_range(sorted, first, count, most - bins->count);
        for (size_t i = first; i < end; i++)
            bins->of_row[sorted[i].row] = (uint8_t)bins->count;
        bins->list[bins->count++] = (ls_bin){
            name_range(&table->arena, bins->kind, sorted[first].value, sorted[end - 1].value),
            end - first, sorted[(first + end) / 2].value};
    }
}

static void bin_words(ls_table *table, const ls_column *words, size_t most, entry *counts,
                      ls_bins *bins)
{
    const size_t distinct = ls_dictionary_size(&words->words);
    for (uint32_t row = 0; row < table->rows; row++) {
        const int32_t word = ls_word_at(words, row);
        if (word >= 0 && counts[word].value == 0) counts[word].row = row;
        if (word >= 0) counts[word].value--; /* so that the commonest sort first */
    }
    qsort(counts, distinct, sizeof *counts, compare_entries);
    for (; bins->count < ls_min(most, distinct) && counts[bins->count].value < 0; bins->count++) {
        const entry own = counts[bins->count];
        bins->list[bins->count] = (ls_bin){ls_text_at(words, own.row).bytes, (size_t)-own.value};
        for (size_t row = own.row; row < table->rows; row++)
            if (ls_word_at(words, row) == ls_word_at(words, own.row))
                bins->of_row[row] = (uint8_t)bins->count;
    }
}

static void bin_missing(const ls_table *table, const ls_column *values, ls_bins *bins)
{
    ls_bin *missing = &bins->list[bins->count];
    for (uint32_t row = 0; row < table->rows; row++) {
        if (values->type == LS_CELL_WORD ? ls_word_at(values, row) >= 0
                                         : !isnan(ls_number_at(values, row)))
            continue;
        bins->of_row[row] = (uint8_t)bins->count;
        missing->rows++;
    }
    bins->count += missing->rows > 0;
}

static const ls_transform *date_reader(const ls_features *features, const char *column)
{
    for (size_t i = 0; i < features->transform_count; i++) {
        const ls_transform *each = &features->transforms[i];
        if (each->date_part != LS_NO_DATE && strcmp(each->key, column) == 0) return each;
    }
    return NULL;
}

/* As the model reads them. It gives NULL where a row has several. */
static ls_status read_values(ls_sampled_rows *sample, ls_bins *bins, const ls_column **out,
                             ls_error *err)
{
    ls_table *table = &sample->table;
    const ls_use *use = ls_features_use(sample->ahead.features, bins->column);
    const ls_transform *dates = date_reader(sample->ahead.features, bins->column);
    ls_column *column = ls_table_find(table, bins->column);
    if (!use || use->list.separator || !column || column->width != 1 || column->joined_by)
        return LS_OK;
    bins->kind = dates ? LS_DATE_BINS : use->as_numbers ? LS_NUMBER_BINS : LS_WORD_BINS;
    LS_TRY(
        (bins->kind == LS_NUMBER_BINS ? ls_as_numbers : ls_as_categories)(table, column, out, err));
    if (!dates) return LS_OK;
    ls_date_style style = dates->date_style;
    if (sample->ahead.date_orders) style.order = sample->ahead.date_orders[dates->key_number];
    return ls_date_numbers(table, *out, LS_DATE_TIME, style, &table->arena, out, err);
}

ls_status ls_bin_rows(ls_sampled_rows *sample, const char *column, ls_bin_limits most, ls_bins *out,
                      ls_error *err)
{
    ls_table *table = &sample->table;
    const ls_column *values = NULL;
    *out = (ls_bins){.column = column};
    LS_TRY(read_values(sample, out, &values, err));
    if (!values) return LS_OK;
    out->of_row = LS_NEW(&table->arena, uint8_t, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    entry *room = calloc(ls_max(table->rows, ls_dictionary_size(&values->words)), sizeof *room);
    if (!room) return ls_fail_memory(err);
    memset(out->of_row, LS_NO_BIN, table->rows);
    if (out->kind == LS_WORD_BINS)
        bin_words(table, values, most.words, room, out);
    else
        bin_numbers(table, values, most.ranges, room, out);
    free(room);
    bin_missing(table, values, out);
    return ls_arena_check(&table->arena, err);
}
