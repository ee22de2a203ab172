#include "data/table/number_guess.h"

#include <math.h>
#include <stdlib.h>

#include "data/table/convert.h"

/* A column with more distinct numbers than this, in nine cells of ten, is numbers with a mistake in
 * them. Reading it as categories would quietly give a poor model. */
enum { MANY_NUMBERS = 20 };

typedef enum meaning { MISSING, NUMBER, TEXT, MEANING_COUNT } meaning;

static meaning meaning_of(const ls_table *table, ls_text text)
{
    double value = 0;
    if (ls_cell_number(table, text, &value)) return isnan(value) ? MISSING : NUMBER;
    return ls_looks_like_number(text) ? NUMBER : TEXT;
}

bool ls_is_no_number(const ls_table *table, ls_text text)
{
    return meaning_of(table, text) == TEXT;
}

typedef struct tally {
    size_t words[MEANING_COUNT], cells[MEANING_COUNT];
    size_t padded_words, padded_cells, padded_length; /* of numbers such as 00501 */
    size_t short_cells;                               /* of others that could have been */
    bool irregular; /* a number is not all digits, or does not keep to that length */
} tally;

static void note_length(tally *found, ls_text number, size_t cells)
{
    const bool padded = ls_is_zero_padded(number);
    (void)ls_take_suffix(&number, ".0");
    const size_t length = ls_take_digits(&number).length;
    found->irregular |= number.length > 0 || length > found->padded_length;
    found->padded_words += padded;
    found->padded_cells += padded ? cells : 0;
    found->short_cells += !padded && length < found->padded_length ? cells : 0;
}

/* Stops once most cells are text, which decides the matter. */
static ls_status count_meanings(const ls_table *table, const ls_column *column, tally *out,
                                ls_error *err)
{
    *out = (tally){0};
    const size_t word_count = ls_dictionary_size(&column->words);
    const size_t cells = table->rows * column->width;
    size_t plain = 0, longest = 0;
    for (; plain < word_count; plain++) {
        const ls_text word = ls_text_trim(ls_dictionary_at(&column->words, plain));
        if (meaning_of(table, word) == TEXT || ls_is_zero_padded(word)) break;
    }
    if (plain == word_count) return LS_OK;
    for (size_t i = plain; i < word_count; i++) {
        const ls_text word = ls_text_trim(ls_dictionary_at(&column->words, i));
        if (ls_is_zero_padded(word)) longest = ls_max(longest, word.length);
    }
    out->padded_length = longest;
    size_t *counts = calloc(word_count + 1, sizeof *counts);
    if (!counts) return ls_fail_memory(err);
    for (size_t cell = 0; cell < cells; cell++)
        counts[ls_word_at(column, cell) + 1]++;
    for (size_t i = 0; i < word_count && 2 * out->cells[TEXT] <= cells; i++) {
        const ls_text word = ls_text_trim(ls_dictionary_at(&column->words, i));
        const meaning found = meaning_of(table, word);
        if (found == NUMBER) note_length(out, word, counts[i + 1]);
        out->words[found]++;
        out->cells[found] += counts[i + 1];
    }
    free(counts);
    return LS_OK;
}

static bool has_few_words(const tally *found)
{
    enum { FEW_MARKS = 3 }; /* such as "<5" or "unknown", which may fill many cells */
    return found->words[NUMBER] > MANY_NUMBERS &&
           found->cells[NUMBER] >= (found->words[TEXT] <= FEW_MARKS ? 1 : 9) * found->cells[TEXT];
}

/* One padded number is a slip, and those that hardly repeat are amounts in a field of fixed width.
 * Some codes may have lost their zeros, in a file that was joined to the others. */
static bool are_codes(const tally *found)
{
    return !found->irregular && (found->padded_words > 1 || found->padded_cells > 2) &&
           10 * found->padded_cells >= found->short_cells &&
           3 * found->words[NUMBER] <= 2 * found->cells[NUMBER];
}

ls_status ls_guess_numeric(const ls_table *table, const ls_column *column, bool *out, ls_error *err)
{
    tally found = {0};
    if (column->type == LS_CELL_WORD) LS_TRY(count_meanings(table, column, &found, err));
    *out = (found.cells[TEXT] == 0 || has_few_words(&found)) && !are_codes(&found);
    return LS_OK;
}
