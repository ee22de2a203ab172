#include "data/table/notation.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "data/table/convert.h"

typedef struct word {
    double values[2]; /* with a decimal point, and with a comma; infinite if it cannot be used */
    ls_sign sign;
    ls_unit unit;
} word;

typedef struct number_reader {
    const ls_table *table;
    const ls_column *column;
    const word *words; /* by their numbers, from -1 */
    ls_column *numbers;
    bool *bad_rows;
    bool has_units;
    bool marked;  /* some word has a mark that is not surely a decimal point */
    bool refused; /* a bad row has left its message */
} number_reader;

static double usable(double value, double missing)
{
    return value == missing                 ? (double)NAN
           : fabs(value) <= (double)FLT_MAX ? value
                                            : (double)INFINITY;
}

static word read_word(const ls_table *table, ls_text text, double missing)
{
    double value = 0;
    if (ls_cell_number(table, text, &value) && !isfinite(value))
        return (word){.values = {value, value}, .sign = LS_NO_MARK};
    const ls_decimal_values both = ls_read_formatted(text);
    return (word){.values = {usable(both.point, missing), usable(both.comma, missing)},
                  .sign = ls_sign_of(both),
                  .unit = both.unit};
}

static ls_text text_at(const number_reader *in, size_t cell)
{
    return ls_text_trim(ls_text_at(in->column, cell));
}

ls_status ls_refuse_huge(const ls_table *table, const ls_column *column, size_t cell, ls_error *err)
{
    return ls_fail_cell(table, column, cell, err,
                        "the number is infinite or beyond 3.4e38; correct it, or leave the cell "
                        "empty to mark it missing");
}

#define CORRECT "correct it, or train with --categorical if the column holds categories"

static ls_status refuse(const number_reader *in, size_t cell, bool comma, ls_error *err)
{
    const ls_text text = text_at(in, cell);
    const ls_sign sign = in->words[ls_word_at(in->column, cell)].sign;
    if (sign == (comma ? LS_ONLY_POINT : LS_ONLY_COMMA))
        return ls_fail_cell(
            in->table, in->column, cell, err,
            in->table->is_large
                ? "'%.*s' does not fit the decimal %s of the file, which its start or --decimal "
                  "sets; " CORRECT
                : "'%.*s' does not fit the decimal %s of the column's other numbers; " CORRECT,
            LS_QUOTED(text), comma ? "comma" : "point");
    if (sign != LS_NO_NUMBER) return ls_refuse_huge(in->table, in->column, cell, err);
    return ls_fail_cell(in->table, in->column, cell, err,
                        "'%.*s' is not a number; correct it, or train with --missing if it marks a "
                        "missing value, or with --categorical if the column holds categories",
                        LS_QUOTED(text));
}

static ls_status refuse_open(const number_reader *in, ls_range cells, ls_sign sign, ls_error *err)
{
    size_t cell = cells.first;
    while (in->words[ls_word_at(in->column, cell)].sign != sign)
        cell++;
    const ls_text text = text_at(in, cell);
    const ls_decimal_values both = ls_read_formatted(text);
    char point[LS_NUMBER_TEXT_SIZE], comma[LS_NUMBER_TEXT_SIZE];
    ls_format_number(both.point, point);
    ls_format_number(both.comma, comma);
    const bool lines = ls_table_origin(in->table, cell / in->column->width).line > 0;
    (void)ls_fail_cell(in->table, in->column, cell, err,
                       "'%.*s' is %s with a decimal point and %s with a decimal comma; ",
                       LS_QUOTED(text), point, comma);
    ls_error_append(err, lines ? "give --decimal point or --decimal comma" : "write it plainly");
    return LS_BAD_DATA;
}

static ls_status refuse_late_comma(const number_reader *in, ls_range cells, ls_error *err)
{
    size_t cell = cells.first;
    while (in->words[ls_word_at(in->column, cell)].sign != LS_ONLY_COMMA)
        cell++;
    return ls_fail_cell(
        in->table, in->column, cell, err,
        "'%.*s' has a decimal comma, and the start of the file does not settle that; a large file "
        "must keep to one mark, so give --decimal comma or --decimal point",
        LS_QUOTED(text_at(in, cell)));
}

ls_decimal ls_decimal_shown(const size_t signs[LS_SIGN_COUNT])
{
    const bool comma = signs[LS_ONLY_COMMA] > signs[LS_ONLY_POINT];
    const size_t sure = signs[comma ? LS_ONLY_COMMA : LS_ONLY_POINT];
    if (sure == 0) return LS_DECIMAL_PLAIN;
    /* One mistyped 1,5 must not turn a column of 1.234s into thousands, nor the other way round. */
    if (10 * sure < signs[comma ? LS_OPEN_POINT : LS_OPEN_COMMA]) return LS_DECIMAL_UNKNOWN;
    return comma ? LS_DECIMAL_COMMA : LS_DECIMAL_POINT;
}

/* The column's own cells come first, and then what the rest of the file says. */
static ls_status choose_mark(const number_reader *in, ls_range cells, bool *comma, ls_error *err)
{
    size_t signs[LS_SIGN_COUNT] = {0};
    for (size_t i = 0; in->marked && i < cells.count; i++)
        signs[in->words[ls_word_at(in->column, cells.first + i)].sign]++;
    /* In large data only the file's counts, or the mark would depend on where a chunk ends. */
    const bool large = in->table->is_large;
    const ls_decimal own = large ? LS_DECIMAL_PLAIN : ls_decimal_shown(signs);
    const ls_decimal file = ls_table_origin(in->table, cells.first / in->column->width).decimal;
    *comma = own == LS_DECIMAL_COMMA;
    if (own == LS_DECIMAL_POINT || own == LS_DECIMAL_COMMA) return LS_OK;
    if (large && file == LS_DECIMAL_UNKNOWN && signs[LS_ONLY_COMMA] > 0)
        return refuse_late_comma(in, cells, err);
    *comma = (in->marked || large) && file == LS_DECIMAL_COMMA;
    if (file == LS_DECIMAL_POINT || file == LS_DECIMAL_COMMA) return LS_OK;
    if (signs[LS_OPEN_COMMA] > 0) return refuse_open(in, cells, LS_OPEN_COMMA, err);
    if (signs[LS_OPEN_POINT] > 0 && (file == LS_DECIMAL_UNKNOWN || own == LS_DECIMAL_UNKNOWN))
        return refuse_open(in, cells, LS_OPEN_POINT, err);
    return LS_OK;
}

static ls_status refuse_units(const number_reader *in, size_t cell, const char *other,
                              ls_error *err)
{
    return ls_fail_cell(in->table, in->column, cell, err,
                        "'%.*s' is in another unit than the column's %s; write them all in one, or "
                        "name the column in --categorical or --ignore",
                        LS_QUOTED(text_at(in, cell)), other);
}

/* A bare number may be money, but 7 beside 7% or 7:00 could mean several things. */
static ls_status check_units(number_reader *in, ls_range cells, ls_error *err)
{
    const word *first = NULL;
    ls_unit *currency = &in->numbers->currency;
    for (size_t cell = cells.first; cell < cells.first + cells.count; cell++) {
        const word *each = &in->words[ls_word_at(in->column, cell)];
        const bool money = ls_is_currency(each->unit);
        if (money && !currency->text[0]) *currency = each->unit;
        if (money && strcmp(each->unit.text, currency->text) != 0)
            return ls_fail_cell(in->table, in->column, cell, err,
                                "'%.*s' is in another currency than the column's %s; convert them "
                                "to one, or give the currency a column of its own",
                                LS_QUOTED(text_at(in, cell)), currency->text);
        const double value = isfinite(each->values[0]) ? each->values[0] : each->values[1];
        if (!isfinite(value) || value == 0) continue;
        if (!first) first = each;
        const char *expected = ls_is_currency(first->unit) ? "" : first->unit.text;
        if (strcmp(money ? "" : each->unit.text, expected) != 0)
            return refuse_units(in, cell,
                                !*expected         ? "plain numbers"
                                : *expected == '%' ? "percentages"
                                                   : "durations",
                                err);
    }
    return LS_OK;
}

/* Two fields are hours and minutes. Beside three, those that would be over a day are more likely
 * minutes and seconds, as in the times of a race. */
static ls_status check_clocks(const number_reader *in, ls_range cells, ls_error *err)
{
    enum { HOUR = 3600 };
    size_t doubtful = SIZE_MAX, full = SIZE_MAX;
    for (size_t cell = cells.first; cell < cells.first + cells.count; cell++) {
        const word *each = &in->words[ls_word_at(in->column, cell)];
        if (strcmp(each->unit.text, LS_SECONDS) != 0) continue;
        const ls_text text = text_at(in, cell);
        size_t colons = 0;
        for (size_t i = 0; i < text.length; i++)
            colons += text.bytes[i] == ':';
        if (colons == 2) full = cell;
        if (colons == 1 && text.length == sizeof "25:00" - 1 && each->values[0] >= 25 * HOUR)
            doubtful = cell;
        if (doubtful != SIZE_MAX && full != SIZE_MAX)
            return ls_fail_cell(in->table, in->column, doubtful, err,
                                "'%.*s' beside '%.*s' may be hours and minutes, or minutes and "
                                "seconds; write each time with all three, or as a number",
                                LS_QUOTED(text_at(in, doubtful)), LS_QUOTED(text_at(in, full)));
    }
    return LS_OK;
}

static ls_status read_file(number_reader *in, ls_range cells, ls_error *err)
{
    bool comma = false;
    LS_TRY(choose_mark(in, cells, &comma, err));
    if (in->has_units) LS_TRY(check_units(in, cells, err));
    if (in->has_units) LS_TRY(check_clocks(in, cells, err));
    const int32_t *words = in->column->cells.data;
    double *numbers = in->numbers->cells.data;
    for (size_t cell = cells.first; cell < cells.first + cells.count; cell++) {
        numbers[cell] = in->words[words[cell]].values[comma];
        if (!(fabs(numbers[cell]) > (double)FLT_MAX)) continue;
        if (!in->bad_rows) return refuse(in, cell, comma, err);
        if (!in->refused) (void)refuse(in, cell, comma, err);
        in->refused = in->bad_rows[cell / in->column->width] = true;
    }
    return LS_OK;
}

/* True and false are 1 and 0, but only where no other number shows that they are a mistake. */
static void read_booleans(const ls_dictionary *texts, word *words)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < ls_dictionary_size(texts); i++) {
            const ls_text text = ls_text_trim(ls_dictionary_at(texts, i));
            const double value = words[i].values[0], is_true = ls_text_is_word(text, "true");
            const bool boolean = is_true == 1 || ls_text_is_word(text, "false");
            if (!boolean && !isnan(value) && value != 0 && value != 1) return;
            if (boolean && pass == 1)
                words[i] = (word){.values = {is_true, is_true}, .sign = LS_NO_MARK};
        }
    }
}

ls_status ls_read_words(const ls_table *table, const ls_column *column, ls_column *numbers,
                        bool *bad_rows, ls_error *err)
{
    const size_t word_count = ls_dictionary_size(&column->words);
    word *words = calloc(word_count + 1, sizeof *words);
    if (!words) return ls_fail_memory(err);
    number_reader in = {.table = table, .column = column, .words = words + 1, .numbers = numbers};
    in.bad_rows = bad_rows;
    words[0] = (word){.values = {(double)NAN, (double)NAN}, .sign = LS_NO_MARK};
    const double missing = ls_missing_number(table, column);
    for (size_t i = 0; i < word_count; i++) {
        words[i + 1] = read_word(table, ls_dictionary_at(&column->words, i), missing);
        in.marked |= words[i + 1].sign > LS_ONLY_POINT;
        in.has_units |= words[i + 1].unit.text[0] != '\0';
    }
    read_booleans(&column->words, words + 1);
    ls_status status = LS_OK;
    for (size_t row = 0, end = 0; status == LS_OK && row < table->rows; row = end) {
        end = ls_table_file_end(table, row);
        status = read_file(&in, (ls_range){row * column->width, (end - row) * column->width}, err);
    }
    free(words);
    return status;
}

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
        const ls_text text = ls_text_trim(ls_dictionary_at(&column->words, plain));
        if (meaning_of(table, text) == TEXT || ls_is_zero_padded(text)) break;
    }
    if (plain == word_count) return LS_OK;
    for (size_t i = plain; i < word_count; i++) {
        const ls_text text = ls_text_trim(ls_dictionary_at(&column->words, i));
        if (ls_is_zero_padded(text)) longest = ls_max(longest, text.length);
    }
    out->padded_length = longest;
    size_t *counts = calloc(word_count + 1, sizeof *counts);
    if (!counts) return ls_fail_memory(err);
    for (size_t cell = 0; cell < cells; cell++)
        counts[ls_word_at(column, cell) + 1]++;
    for (size_t i = 0; i < word_count && 2 * out->cells[TEXT] <= cells; i++) {
        const ls_text text = ls_text_trim(ls_dictionary_at(&column->words, i));
        const meaning found = meaning_of(table, text);
        if (found == NUMBER) note_length(out, text, counts[i + 1]);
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
