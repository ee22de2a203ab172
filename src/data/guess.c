#include "data/guess.h"

#include <stdlib.h>

#include "data/convert.h"
#include "data/formatted.h"
#include "data/targets.h"

/* A column with more distinct numbers than this, in nine cells of ten, is numbers with a mistake in
 * them. Reading it as categories would quietly give a poor model. */
enum { MANY_NUMBERS = 20 };

typedef enum meaning { MISSING, NUMBER, FORMATTED, TEXT, MEANING_COUNT } meaning;

static meaning meaning_of(const ls_table *table, ls_text text)
{
    double value = 0;
    if (ls_cell_number(table, text, &value)) return isnan(value) ? MISSING : NUMBER;
    if (ls_sign_of(ls_read_formatted(text)) != LS_NO_NUMBER) return NUMBER;
    return ls_looks_like_number(text) ? FORMATTED : TEXT;
}

bool ls_is_no_number(const ls_table *table, ls_text text)
{
    return meaning_of(table, text) == TEXT;
}

static ls_status refuse_formatted(const ls_table *table, const ls_field *field,
                                  const ls_column *column, size_t cell, ls_error *err)
{
    const ls_text text = ls_dictionary_at(&column->words, (size_t)ls_word_at(column, cell));
    ls_cell_error(table, column, cell, err,
                  "'%.*s' is a formatted number; write the column's numbers plainly, like -1200.5, "
                  "or name it in --categorical to read it as categories",
                  LS_QUOTED(text));
    if (!field->target) ls_error_append(err, ", or in --ignore to leave it out");
    return LS_BAD_DATA;
}

typedef struct tally {
    size_t words[MEANING_COUNT], cells[MEANING_COUNT];
    int32_t first_formatted;
} tally;

/* Stops once most cells are text, which decides the matter. */
static ls_status count_meanings(const ls_table *table, const ls_column *column, tally *out,
                                ls_error *err)
{
    *out = (tally){0};
    const size_t word_count = ls_dictionary_size(&column->words);
    const size_t cells = table->rows * column->width;
    size_t plain = 0;
    while (plain < word_count &&
           meaning_of(table, ls_dictionary_at(&column->words, plain)) <= NUMBER)
        plain++;
    if (plain == word_count) return LS_OK;
    size_t *counts = calloc(word_count + 1, sizeof *counts);
    if (!counts) return ls_fail_memory(err);
    for (size_t cell = 0; cell < cells; cell++)
        counts[ls_word_at(column, cell) + 1]++;
    for (size_t i = 0; i < word_count && 2 * out->cells[TEXT] <= cells; i++) {
        const meaning found = meaning_of(table, ls_dictionary_at(&column->words, i));
        if (found == FORMATTED && out->cells[FORMATTED] == 0) out->first_formatted = (int32_t)i;
        out->words[found]++;
        out->cells[found] += counts[i + 1];
    }
    free(counts);
    return LS_OK;
}

static bool has_few_words(const tally *found)
{
    enum { FEW_MARKS = 3 }; /* such as "<5" or "unknown", which may fill many cells */
    const size_t numbers = found->cells[NUMBER] + found->cells[FORMATTED];
    const bool marks = found->words[TEXT] <= FEW_MARKS && found->words[NUMBER] > MANY_NUMBERS;
    return numbers >= (marks ? 1 : 9) * found->cells[TEXT];
}

static bool is_formatted(const tally *found)
{
    return found->cells[FORMATTED] > (has_few_words(found) ? 0 : found->cells[TEXT]);
}

static bool is_numeric(const tally *found)
{
    return found->cells[TEXT] == 0 || (has_few_words(found) && found->words[NUMBER] > MANY_NUMBERS);
}

ls_status ls_guess_numeric(const ls_table *table, const ls_column *column, bool *out, ls_error *err)
{
    tally found = {0};
    if (column->type == LS_CELL_WORD) LS_TRY(count_meanings(table, column, &found, err));
    /* A few prices among plain numbers are mistakes, but a column of them is not a run of bad rows.
     */
    *out = is_numeric(&found) && found.cells[NUMBER] >= 9 * found.cells[FORMATTED];
    return LS_OK;
}

ls_status ls_guess_kind(const ls_table *table, ls_field *field, ls_column *column, ls_error *err)
{
    ls_settle_column(column);
    tally found = {0};
    if (column->type == LS_CELL_WORD) LS_TRY(count_meanings(table, column, &found, err));
    field->kind = is_numeric(&found) ? LS_NUMERIC : LS_CATEGORICAL;
    if (!is_formatted(&found)) return LS_OK;
    size_t cell = 0;
    while (ls_word_at(column, cell) != found.first_formatted)
        cell++;
    return refuse_formatted(table, field, column, cell, err);
}

/* Among many classes, such as countries, NA is more likely to be one of them. */
static ls_status check_text_classes(const ls_table *table, const ls_column *labels, ls_error *err)
{
    size_t classes = 0;
    for (size_t i = 0; i < ls_dictionary_size(&labels->words); i++)
        classes += !ls_spells_missing(ls_dictionary_at(&labels->words, i));
    if (classes > LS_FEW_CLASSES || classes == ls_dictionary_size(&labels->words)) return LS_OK;
    for (size_t cell = 0; cell < table->rows * labels->width; cell++) {
        if (ls_word_at(labels, cell) < 0) continue;
        const ls_text text = ls_dictionary_at(&labels->words, (size_t)ls_word_at(labels, cell));
        if (ls_spells_missing(text))
            return ls_fail_cell(table, labels, cell, err,
                                "the label '%.*s' looks missing; fill it in or remove the row, or "
                                "name the column in --categorical if this is a class",
                                LS_QUOTED(text));
    }
    return LS_OK;
}

static bool has_few_values(const ls_column *numbers, size_t cells)
{
    double seen[LS_FEW_CLASSES];
    size_t count = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        const double value = ls_number_at(numbers, cell);
        bool known = isnan(value);
        for (size_t i = 0; i < count; i++)
            known |= seen[i] == value;
        if (known) continue;
        if (count == LS_FEW_CLASSES) return false;
        seen[count++] = value;
    }
    return true;
}

/* From 2^53 on, neighbouring whole numbers are one double, and would be one class. */
static ls_status check_numeric_classes(const ls_table *table, const json_t *target,
                                       const ls_column *labels, ls_error *err)
{
    const size_t cells = table->rows * labels->width;
    if (ls_target_is_quantity(target) ||
        (!json_object_get(target, "task") && !has_few_values(labels, cells)))
        return LS_OK;
    for (size_t cell = 0; cell < cells; cell++)
        if (fabs(ls_number_at(labels, cell)) >= 0x1p53)
            return ls_fail_cell(table, labels, cell, err,
                                "the label is 2^53 or more in size, where numbers cannot be told "
                                "from their neighbours; name the column in --categorical to read "
                                "its classes as text, or train with --task regression");
    return LS_OK;
}

ls_status ls_check_label(const ls_table *table, const ls_field *label, ls_error *err)
{
    if (label->kind == LS_CATEGORICAL) return check_text_classes(table, label->values, err);
    return check_numeric_classes(table, label->target, label->values, err);
}
