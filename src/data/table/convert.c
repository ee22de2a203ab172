#include "data/table/convert.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/text/unicode.h"
#include "data/table/notation.h"
#include "data/values/typed_text.h"

static bool is_missing_category(const ls_table *table, ls_text text)
{
    return text.length == 0 || (table->missing && ls_text_equal(ls_text_of(table->missing), text));
}

static bool is_one_of(ls_text text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ls_text_is_word(text, words[i])) return true;
    return false;
}

bool ls_spells_missing(ls_text text)
{
    static const char *const words[] = {"?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"};
    return text.length <= strlen("null") && is_one_of(text, words, LS_COUNT(words));
}

bool ls_cell_number(const ls_table *table, ls_text text, double *out)
{
    static const char *const infinite[] = {"inf", "+inf", "-inf", "infinity", "-infinity"};
    static const char *const absent[] = {"none",    "nil",    "missing", "n.a.",   "#na",
                                         "-nan",    "(null)", "-",       "--",     "\u2013",
                                         "\u2014",  ".",      "..",      "\u00a0", "#div/0!",
                                         "#value!", "#num!",  "#ref!",   "#name?", "#null!"};
    text = ls_text_trim(text);
    *out = (double)NAN;
    if (is_missing_category(table, text) || ls_parse_number(text, out)) return true;
    if (text.bytes[0] >= '0' && text.bytes[0] <= '9') return false;
    /* Only among numbers: as a category, NA is Namibia. */
    if (!is_one_of(text, infinite, LS_COUNT(infinite)))
        return ls_spells_missing(text) || is_one_of(text, absent, LS_COUNT(absent));
    *out = (double)INFINITY;
    return true;
}

bool ls_cell_integer(ls_text text, int64_t *out)
{
    const size_t sign = text.length > 0 && (text.bytes[0] == '-' || text.bytes[0] == '+');
    bool plain = text.length > sign;
    const int direction = sign && text.bytes[0] == '-' ? -1 : 1;
    *out = 0;
    for (size_t i = sign; plain && i < text.length; i++)
        plain = text.bytes[i] >= '0' && text.bytes[i] <= '9' &&
                !__builtin_mul_overflow(*out, 10, out) &&
                !__builtin_add_overflow(*out, direction * (text.bytes[i] - '0'), out);
    if (plain) return true;
    double value = 0;
    if (!ls_parse_number(text, &value) || value != floor(value) || fabs(value) >= 0x1p53)
        return false;
    *out = (int64_t)value;
    return true;
}

void ls_settle_column(ls_column *column)
{
    if (column->type != LS_CELL_TEXT) return;
    if (!column->borrowed) ls_buffer_release(&column->spellings);
    column->type = LS_CELL_DOUBLE;
}

/* An empty column of the same name and size, which `*slot` then owns. */
static ls_status derive(ls_table *table, const ls_column *column, ls_cell_type type,
                        ls_column **slot, ls_error *err)
{
    const size_t size = table->rows * column->width * ls_cell_size(type);
    ls_column *derived = LS_NEW(&table->arena, ls_column, 1);
    if (!derived) return ls_fail_memory(err);
    *derived = (ls_column){.name = column->name, .type = type, .width = column->width};
    if (!ls_buffer_reserve(&derived->cells, size)) return ls_fail_memory(err);
    derived->cells.size = size;
    *slot = derived;
    return LS_OK;
}

double ls_missing_number(const ls_table *table, const ls_column *column)
{
    double value = 0;
    if (!table->missing || !ls_parse_number(ls_text_trim(ls_text_of(table->missing)), &value))
        return (double)NAN;
    return column->type == LS_CELL_FLOAT ? (double)(float)value : value;
}

/* The cells may be another table's, so those that --missing marks are blanked in a copy. */
static ls_status blank_missing(ls_table *table, ls_column *column, ls_error *err)
{
    const double missing = ls_missing_number(table, column);
    const size_t cells = table->rows * column->width;
    bool any = false;
    for (size_t cell = 0; !isnan(missing) && !any && cell < cells; cell++)
        any = ls_number_at(column, cell) == missing;
    if (!any) return LS_OK;
    LS_TRY(derive(table, column, LS_CELL_DOUBLE, &column->numbers, err));
    for (size_t cell = 0; cell < cells; cell++) {
        const double value = ls_number_at(column, cell);
        ((double *)column->numbers->cells.data)[cell] = value == missing ? (double)NAN : value;
    }
    return LS_OK;
}

static ls_status parse_words(ls_table *table, ls_column *column, ls_error *err)
{
    LS_TRY(derive(table, column, LS_CELL_DOUBLE, &column->numbers, err));
    const ls_status status = ls_read_words(table, column, column->numbers, NULL, err);
    if (status == LS_OK) return LS_OK;
    ls_buffer_release(&column->numbers->cells);
    column->numbers = NULL;
    return status;
}

ls_status ls_as_numbers(ls_table *table, ls_column *column, const ls_column **out, ls_error *err)
{
    LS_TRY(ls_check_readable(table, column, err));
    ls_settle_column(column);
    if (!column->numbers)
        LS_TRY((column->type == LS_CELL_WORD ? parse_words : blank_missing)(table, column, err));
    *out = column->numbers ? column->numbers : column;
    if (column->type == LS_CELL_BYTE || column->type == LS_CELL_WORD) return LS_OK;
    const ls_column numbers = **out;
    for (size_t cell = 0, cells = table->rows * column->width; cell < cells; cell++)
        if (fabs(ls_number_at(&numbers, cell)) > (double)FLT_MAX)
            return ls_refuse_huge(table, column, cell, err);
    return LS_OK;
}

static bool add_category(const ls_table *table, ls_column *categories, ls_text text, int32_t *word)
{
    text = ls_trim_spaces(text);
    const bool missing = is_missing_category(table, text);
    *word = missing ? -1 : ls_dictionary_add(&categories->words, text);
    return missing || *word >= 0;
}

static bool are_categories(const ls_table *table, const ls_column *column)
{
    bool plain = column->type == LS_CELL_WORD;
    for (size_t i = 0; plain && i < ls_dictionary_size(&column->words); i++) {
        const ls_text text = ls_dictionary_at(&column->words, i);
        plain = ls_trim_spaces(text).length == text.length && !is_missing_category(table, text);
    }
    return plain;
}

static bool clean_words(const ls_table *table, const ls_column *column)
{
    const size_t word_count = ls_dictionary_size(&column->words);
    int32_t *cleaned = calloc(word_count + 1, sizeof *cleaned);
    bool whole = cleaned != NULL;
    for (size_t i = 0; whole && i < word_count; i++)
        whole = add_category(table, column->categories, ls_dictionary_at(&column->words, i),
                             &cleaned[i]);
    int32_t *cells = column->categories->cells.data;
    for (size_t cell = 0; whole && cell < table->rows * column->width; cell++)
        cells[cell] = ls_word_at(column, cell) < 0 ? -1 : cleaned[ls_word_at(column, cell)];
    free(cleaned);
    return whole;
}

/* Codes repeat, so it remembers recent ones. */
static bool spell_numbers(const ls_table *table, const ls_column *column)
{
    enum { RECENT_BITS = 8 };
    int32_t *cells = column->categories->cells.data;
    const double missing = ls_missing_number(table, column);
    size_t recent[1 << RECENT_BITS] = {0}; /* cells */
    for (size_t cell = 0; cell < table->rows * column->width; cell++) {
        const double value = ls_number_at(column, cell);
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        size_t *earlier = &recent[(bits ^ bits >> 32) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
        if (cell > 0 && ls_number_at(column, *earlier) == value) {
            cells[cell] = cells[*earlier];
            continue;
        }
        *earlier = cell;
        ls_spelling room;
        const ls_text text = value == missing ? ls_text_of("") : ls_spell_number(value, &room);
        if (!add_category(table, column->categories, text, &cells[cell])) return false;
    }
    return true;
}

ls_status ls_as_categories(ls_table *table, ls_column *column, const ls_column **out, ls_error *err)
{
    LS_TRY(ls_check_readable(table, column, err));
    ls_settle_column(column);
    if (!column->categories && are_categories(table, column)) {
        column->categories = LS_NEW(&table->arena, ls_column, 1);
        if (!column->categories) return ls_fail_memory(err);
        *column->categories = (ls_column){.name = column->name,
                                          .type = LS_CELL_WORD,
                                          .width = column->width,
                                          .cells = column->cells,
                                          .words = column->words,
                                          .borrowed = true};
    } else if (!column->categories) {
        LS_TRY(derive(table, column, LS_CELL_WORD, &column->categories, err));
        if (!(column->type == LS_CELL_WORD ? clean_words : spell_numbers)(table, column))
            return ls_fail_memory(err);
    }
    *out = column->categories;
    return LS_OK;
}

size_t ls_count_missing(const ls_column *column)
{
    const void *cells = column->cells.data;
    const size_t size = column->cells.size;
    size_t missing = 0;
    if (column->type == LS_CELL_WORD)
        for (size_t i = 0; i < size / sizeof(int32_t); i++)
            missing += ((const int32_t *)cells)[i] < 0;
    if (column->type == LS_CELL_DOUBLE)
        for (size_t i = 0; i < size / sizeof(double); i++)
            missing += isnan(((const double *)cells)[i]) != 0;
    if (column->type == LS_CELL_FLOAT)
        for (size_t i = 0; i < size / sizeof(float); i++)
            missing += isnan(((const float *)cells)[i]) != 0;
    return missing;
}
