#include "data/formats/csv/header.h"

#include <math.h>

#include "data/table/convert.h"
#include "data/values/formatted_numbers.h"

/* What a cell says of the line that it is in. */
typedef enum clue {
    NONE,
    NAME,     /* a word above numbers */
    RARE,     /* it is not among the cells below, which repeat */
    NEW_WORD, /* it is not among them, but new words are common there */
    ECHO,     /* one cell is the same, which may be chance */
    CATEGORY, /* several cells are */
    NUMBER,   /* a number above numbers */
    YEAR,     /* a year above numbers that are not all years */
    CLUE_COUNT
} clue;

/* A cell and the column below it. */
typedef struct place {
    const ls_csv_preview *preview;
    size_t record, field;
} place;

static bool is_missing(ls_text text)
{
    static const ls_table no_spelling_of_its_own;
    double value = 0;
    return ls_cell_number(&no_spelling_of_its_own, text, &value) && isnan(value);
}

static bool is_year(ls_text text)
{
    double value = 0;
    return ls_parse_number(text, &value) && value >= 1900 && value <= 2100 && value == floor(value);
}

/* Dates and times count too, as no name is only digits and punctuation by choice. */
static bool is_figure(ls_text text)
{
    size_t digits = 0, others = 0;
    for (size_t i = 0; i < text.length; i++) {
        digits += text.bytes[i] >= '0' && text.bytes[i] <= '9';
        others += strchr("-/:.+ TZ", text.bytes[i]) != NULL;
    }
    return (digits > 0 && text.bytes[0] != 'T' && text.bytes[0] != 'Z' &&
            digits + others == text.length) ||
           ls_looks_like_number(text);
}

/* A stray word, such as a total's or a unit, does not count against them. */
static bool above_numbers(place at, bool *only_years)
{
    size_t numbers = 0, words = 0;
    *only_years = true;
    for (size_t row = at.record + 1; row < at.preview->count; row++) {
        const ls_text cell = ls_csv_preview_cell(at.preview, row, at.field);
        if (is_figure(cell)) {
            numbers++;
            *only_years = *only_years && is_year(cell);
        } else {
            words += !is_missing(cell);
        }
    }
    return numbers > words && words <= 1 + numbers / 20;
}

static ls_status weigh_word(place at, ls_text word, clue *out, ls_error *err)
{
    ls_dictionary once = {0}, again = {0};
    size_t filled = 0, same = 0;
    bool whole = true;
    for (size_t row = at.record + 1; whole && row < at.preview->count; row++) {
        const ls_text cell = ls_csv_preview_cell(at.preview, row, at.field);
        if (cell.length == 0) continue;
        filled++;
        same += ls_text_equal(cell, word);
        whole = ls_dictionary_add(ls_dictionary_find(&once, cell) < 0 ? &once : &again, cell) >= 0;
    }
    /* The share of words that occur once is the chance that one more row brings a new one. */
    const size_t single = ls_dictionary_size(&once) - ls_dictionary_size(&again);
    *out = same > 1                ? CATEGORY
           : same == 1             ? ECHO
           : filled == 0           ? NONE
           : 20 * single <= filled ? RARE
                                   : NEW_WORD;
    ls_dictionary_release(&once);
    ls_dictionary_release(&again);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status weigh(place at, clue *out, ls_error *err)
{
    const ls_text cell = ls_csv_preview_cell(at.preview, at.record, at.field);
    *out = NONE;
    if (cell.length == 0) return LS_OK;
    bool only_years = false;
    if (!above_numbers(at, &only_years)) return weigh_word(at, cell, out, err);
    if (is_figure(cell))
        *out = is_year(cell) && !only_years ? YEAR : NUMBER;
    else if (!is_missing(cell))
        *out = NAME;
    return LS_OK;
}

/* Whether the cells that are numbers count 0, 1, 2 as pandas does or, beside a name that could be
 * real, rise in even steps. Alone, 1,2,3 is as likely to be a row. */
static bool is_series(const ls_csv_preview *preview, size_t record, bool beside_name)
{
    const size_t width = preview->records[record].count;
    size_t count = 0;
    double last = 0, step = 0;
    bool positions = true, even = true;
    for (size_t i = 0; i < width; i++) {
        const ls_text cell = ls_csv_preview_cell(preview, record, i);
        double value = 0;
        if (!ls_parse_number(cell, &value)) continue;
        if (count == 1) step = value - last;
        positions &= value == (double)count && !memchr(cell.bytes, '.', cell.length);
        even &= count == 0 || (step > 0 && value - last == step);
        last = value;
        count++;
    }
    return (positions && count >= ls_min(width, 2)) || (even && count >= 3 && beside_name);
}

/* How often the same line comes again, as it does where files were joined end to end. */
static size_t count_repeats(const ls_csv_preview *preview, size_t record)
{
    size_t repeats = 0;
    for (size_t row = record + 1; row < preview->count; row++) {
        size_t field = 0;
        while (field < preview->records[record].count &&
               ls_text_equal(ls_csv_preview_cell(preview, row, field),
                             ls_csv_preview_cell(preview, record, field)))
            field++;
        repeats += field == preview->records[record].count;
    }
    return repeats;
}

ls_status ls_judge_header(const ls_csv_preview *preview, size_t record, ls_header_guess *out,
                          ls_error *err)
{
    const size_t width = preview->records[record].count;
    size_t clues[CLUE_COUNT] = {0};
    for (size_t field = 0; field < width; field++) {
        clue found = NONE;
        LS_TRY(weigh((place){.preview = preview, .record = record, .field = field}, &found, err));
        clues[found]++;
    }
    const size_t like_cells = clues[NUMBER] + clues[YEAR] + clues[CATEGORY] + clues[ECHO];
    const bool named =
        clues[NAME] > 0 && (clues[NAME] >= clues[CATEGORY] || count_repeats(preview, record) > 0);
    if (named || clues[RARE] > like_cells)
        *out = LS_HEADER;
    else if (clues[RARE] > clues[CATEGORY])
        *out = LS_LIKELY_HEADER;
    else if (clues[CATEGORY] > 0 || clues[ECHO] == width)
        *out = LS_ROW;
    else
        *out = clues[NUMBER] > 0 && !is_series(preview, record, clues[NEW_WORD] > 0) ? LS_ROW
                                                                                     : LS_EITHER;
    return LS_OK;
}

bool ls_is_subheading(const ls_csv_preview *preview, size_t record)
{
    if (record + 2 >= preview->count) return false;
    for (size_t field = 0; field < preview->records[record].used; field++)
        if (is_figure(ls_csv_preview_cell(preview, record, field))) return false;
    size_t above = 0, words = 0;
    for (size_t field = 0; field < preview->width; field++) {
        if (is_missing(ls_csv_preview_cell(preview, record, field))) continue;
        bool only_years = false;
        above += above_numbers((place){.preview = preview, .record = record, .field = field},
                               &only_years);
        words++;
    }
    /* One word may be a mistake in a row, unless the row has nothing else. */
    return above >= 2 || (above == 1 && words == 1 && preview->width > 1);
}
