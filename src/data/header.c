#include "data/header.h"

#include <math.h>
#include <stdlib.h>

#include "data/convert.h"

/* What a name says of the line that it is in. */
typedef enum clue {
    NONE,
    NAME,     /* no cell of the column would be like it */
    NEW_WORD, /* it is not among the cells, but new words are common there */
    ECHO,     /* one cell is the same, which may be chance */
    CATEGORY, /* several cells are */
    NUMBER,   /* a number above numbers */
    YEAR,     /* a year above numbers that are not all years */
    CLUE_COUNT
} clue;

static bool is_year(double value)
{
    return value >= 1900 && value <= 2100 && value == floor(value);
}

/* False unless the column holds numbers and nothing else. */
static bool holds_numbers(const ls_table *table, const ls_column *column, bool *only_years)
{
    bool any = column->type != LS_CELL_WORD;
    *only_years = !any;
    for (size_t i = 0; i < ls_dictionary_size(&column->words); i++) {
        double value = 0;
        if (!ls_cell_number(table, ls_dictionary_at(&column->words, i), &value)) return false;
        if (isnan(value)) continue;
        any = true;
        *only_years &= is_year(value);
    }
    return any;
}

static ls_status weigh_word(const ls_table *table, const ls_column *column, clue *out,
                            ls_error *err)
{
    const size_t word_count = ls_dictionary_size(&column->words);
    size_t *counts = calloc(word_count + 1, sizeof *counts);
    if (!counts) return ls_fail_memory(err);
    for (size_t row = 0; row < table->rows; row++)
        counts[ls_word_at(column, row)]++;
    size_t filled = 0, single = 0, same = 0;
    for (size_t i = 0; i < word_count; i++) {
        const ls_text word = ls_text_trim(ls_dictionary_at(&column->words, i));
        if (word.length == 0) continue;
        filled += counts[i];
        single += counts[i] == 1;
        if (word.length == strlen(column->name) &&
            memcmp(word.bytes, column->name, word.length) == 0)
            same += counts[i];
    }
    free(counts);
    /* The share of words that occur once is the chance that one more row brings a new one. */
    *out = same > 1                ? CATEGORY
           : same == 1             ? ECHO
           : filled == 0           ? NONE
           : 20 * single <= filled ? NAME
                                   : NEW_WORD;
    return LS_OK;
}

static ls_status weigh(const ls_table *table, const ls_column *column, clue *out, ls_error *err)
{
    *out = NONE;
    if (column->unnamed) return LS_OK;
    bool only_years = false;
    if (!holds_numbers(table, column, &only_years)) return weigh_word(table, column, out, err);
    double value = 0;
    if (!ls_cell_number(table, ls_text_of(column->name), &value))
        *out = NAME;
    else if (!isnan(value))
        *out = is_year(value) && !only_years ? YEAR : NUMBER;
    return LS_OK;
}

/* Whether the names that are numbers count 0, 1, 2 as pandas does or, beside a name that could be
 * real, rise in even steps. Alone, 1,2,3 is as likely to be a row. */
static bool is_series(const ls_table *table, bool beside_name)
{
    size_t count = 0;
    double last = 0, step = 0;
    bool positions = true, even = true;
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const char *name = ls_table_column_at(table, i)->name;
        double value = 0;
        if (!ls_parse_number(ls_text_of(name), &value)) continue;
        if (count == 1) step = value - last;
        positions &= value == (double)count && !strchr(name, '.');
        even &= count == 0 || (step > 0 && value - last == step);
        last = value;
        count++;
    }
    const size_t least_positions = ls_table_column_count(table) == 1 ? 1 : 2;
    return (positions && count >= least_positions) || (even && count >= 3 && beside_name);
}

ls_status ls_check_header(const ls_table *table, ls_error *err)
{
    if (table->from_idx || table->origins.size == 0) return LS_OK;
    const size_t count = ls_table_column_count(table);
    size_t clues[CLUE_COUNT] = {0};
    const char *example[CLUE_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        const ls_column *column = ls_table_column_at(table, i);
        clue found = NONE;
        LS_TRY(weigh(table, column, &found, err));
        if (found == NAME) return LS_OK;
        if (clues[found]++ == 0) example[found] = column->name;
    }
    const char *suspect = clues[ECHO] == count ? example[ECHO] : example[CATEGORY];
    if (!suspect && !is_series(table, clues[NEW_WORD] > 0)) suspect = example[NUMBER];
    if (!suspect) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "%s: the first line looks like a row of data, as '%.60s' could be a cell of its "
                   "column; add a header that names the columns or, if this is one, give it names "
                   "that are unlike the cells",
                   ls_table_name(table), suspect);
}
