#include "data/schema/list_guess.h"

#include <math.h>
#include <stdlib.h>

#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/values/words.h"

/* Enough cells to judge by, and the most values that a short menu of phrases has. */
enum { MOST_JUDGED = 20000, MOST_PHRASES = 64 };

static int compare_lengths(const void *first, const void *second)
{
    const size_t a = *(const size_t *)first, b = *(const size_t *)second;
    return (a > b) - (a < b);
}

/* Of the first distinct cells. */
typedef struct list_counts {
    size_t cells, items, distinct_items;
    size_t shortest, usual; /* 99 in 100 are no longer than the second */
} list_counts;

/* Cells with more than `longest` items are passed over. */
static ls_status count_items(const ls_column *column, const char *separator, size_t most_cells,
                             size_t longest, list_counts *out, ls_error *err)
{
    const size_t count = ls_min(ls_dictionary_size(&column->words), most_cells);
    ls_dictionary items = {0};
    ls_list_splitter splitter = {.form = {.separator = separator, .brackets = true},
                                 .items = &items};
    size_t *lengths = calloc(count + 1, sizeof *lengths);
    bool whole = lengths != NULL;
    *out = (list_counts){0};
    for (size_t i = 0; whole && i < count; i++) {
        const size_t known = ls_dictionary_size(&items);
        splitter.numbers.size = 0;
        whole = ls_split_cell(&splitter, ls_dictionary_at(&column->words, i));
        const size_t length = splitter.numbers.size / sizeof(int32_t);
        if (length == 0 || length > longest) continue;
        lengths[out->cells++] = length;
        out->items += length;
        out->distinct_items += ls_dictionary_size(&items) - known;
    }
    if (whole) {
        qsort(lengths, out->cells, sizeof *lengths, compare_lengths);
        out->shortest = lengths[0];
        out->usual = lengths[(ls_max(out->cells, 1) - 1) * 99 / 100];
    }
    free(lengths);
    ls_list_splitter_release(&splitter);
    ls_dictionary_release(&items);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* A few very long lists would bring many items of their own, so they are left out of the count. */
static ls_status are_lists(const ls_column *column, const char *separator, bool *out, ls_error *err)
{
    list_counts found;
    LS_TRY(count_items(column, separator, SIZE_MAX, SIZE_MAX, &found, err));
    LS_TRY(count_items(column, separator, SIZE_MAX, 4 * found.usual, &found, err));
    *out = 2 * found.distinct_items <= found.cells ||
           (found.cells > MOST_PHRASES && found.shortest < found.usual &&
            2 * found.distinct_items <= found.items);
    return LS_OK;
}

static bool are_bracketed(const ls_column *column)
{
    bool any = false;
    for (size_t i = 0; i < ls_dictionary_size(&column->words); i++) {
        const ls_text cell = ls_text_trim(ls_dictionary_at(&column->words, i));
        if (cell.length == 0 || ls_spells_missing(cell)) continue;
        if (!ls_is_bracketed(cell)) return false;
        any |= memchr(cell.bytes, ',', cell.length) || memchr(cell.bytes, ' ', cell.length) ||
               cell.bytes[1] == '\'' || cell.bytes[1] == '"';
    }
    return any;
}

/* Phrases that repeat often enough are better learnt whole. */
static bool are_sentences(const ls_table *table, const ls_column *column)
{
    enum { LEAST_WORDS = 3, LEAST_SENTENCES = 20, MOST_REPEATS = 50 };
    const size_t distinct = ls_dictionary_size(&column->words),
                 judged = ls_min(distinct, MOST_JUDGED / 10);
    size_t filled = 0;
    for (size_t row = 0; distinct >= LEAST_SENTENCES && row < table->rows; row++)
        filled += ls_word_at(column, row) >= 0;
    if (distinct < LEAST_SENTENCES ||
        filled > distinct * (distinct > MOST_PHRASES ? MOST_REPEATS : 2))
        return false;
    double words = 0;
    for (size_t i = 0; i < judged; i++)
        words += ls_count_spoken_words(ls_dictionary_at(&column->words, i));
    return words >= LEAST_WORDS * (double)judged;
}

ls_status ls_guess_separator(const ls_table *table, const ls_column *column, const char *separator,
                             const char **out, ls_error *err)
{
    *out = NULL;
    if (column->type != LS_CELL_WORD || column->width > 1) return LS_OK;
    bool lists = are_bracketed(column);
    if (!lists && ls_holds_separator(column, separator))
        LS_TRY(are_lists(column, separator, &lists, err));
    if (lists || are_sentences(table, column)) *out = lists ? separator : LS_WORDS;
    return LS_OK;
}

ls_status ls_guess_vectors(const ls_column *column, const char *separator, bool *out, ls_error *err)
{
    enum { CELLS = 256 };
    ls_dictionary items = {0};
    ls_list_splitter splitter = {.form = {.separator = separator, .brackets = true},
                                 .items = &items};
    const size_t cells = ls_min(ls_dictionary_size(&column->words), CELLS);
    size_t width = 0, fractions = 0;
    bool whole = true, fits = column->type == LS_CELL_WORD && column->width == 1;
    for (size_t i = 0; whole && fits && i < cells; i++) {
        splitter.numbers.size = 0;
        whole = ls_split_cell(&splitter, ls_dictionary_at(&column->words, i));
        const size_t length = splitter.numbers.size / sizeof(int32_t);
        fits = length == 0 || (length > 1 && (width == 0 || length == width));
        width = ls_max(width, length);
    }
    for (size_t i = 0; fits && i < ls_dictionary_size(&items); i++) {
        double value = 0;
        fits = ls_parse_number(ls_dictionary_at(&items, i), &value);
        fractions += value != floor(value);
    }
    *out = fits && 2 * fractions > ls_dictionary_size(&items);
    ls_list_splitter_release(&splitter);
    ls_dictionary_release(&items);
    return whole ? LS_OK : ls_fail_memory(err);
}

ls_status ls_complete_list_form(const ls_column *column, ls_list_form *form, ls_error *err)
{
    enum { LEAST = 512 };
    list_counts found = {0};
    if (column->type == LS_CELL_WORD)
        LS_TRY(count_items(column, form->separator, MOST_JUDGED, SIZE_MAX, &found, err));
    form->brackets = *form->separator != '\0';
    form->most_items = ls_min(ls_max(4 * found.usual, LEAST), LS_LONGEST_LIST);
    return LS_OK;
}
