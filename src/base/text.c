#include "base/text.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/tensorflow_names.h"
#include "lockstep/settings.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

ls_text ls_text_trim(ls_text text)
{
    while (text.length > 0 && is_blank(text.bytes[text.length - 1]))
        text.length--;
    while (text.length > 0 && is_blank(text.bytes[0]))
        text = (ls_text){text.bytes + 1, text.length - 1};
    return text;
}

bool ls_text_is_word(ls_text text, const char *word)
{
    size_t i = 0;
    while (i < text.length && word[i] && lower(text.bytes[i]) == word[i])
        i++;
    return i == text.length && !word[i];
}

/* The length of the multi-byte character at `bytes`, or 0 if it is malformed. */
static size_t utf8_character(const unsigned char *bytes, size_t left)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > left) return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t ls_utf8_valid_length(const char *bytes, size_t length)
{
    const unsigned char *text = (const unsigned char *)bytes;
    size_t at = 0;
    while (at < length) {
        const size_t step = text[at] < 0x80 ? 1 : utf8_character(text + at, length - at);
        if (step == 0) break;
        at += step;
    }
    return at;
}

/* A decimal number as digits × 10^exponent. No double depends on more than 768 digits, so any
 * further ones only count as being zero or not. */
enum { MOST_DIGITS = 770 };

typedef struct decimal {
    char digits[MOST_DIGITS + 24];
    size_t count;
    long exponent;
} decimal;

static bool scan_digits(const char **cursor, const char *end, decimal *number)
{
    bool any = false, fraction = false;
    const char *at = *cursor;
    for (; at < end && (is_digit(*at) || (*at == '.' && !fraction)); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        any = true;
        number->exponent -= fraction;
        if (number->count == MOST_DIGITS) {
            number->exponent++;
            if (*at != '0') number->digits[MOST_DIGITS - 1] = '1';
        } else if (number->count > 0 || *at != '0') {
            number->digits[number->count++] = *at;
        }
    }
    *cursor = at;
    return any;
}

static bool scan_sign(const char **cursor, const char *end)
{
    if (*cursor == end || (**cursor != '-' && **cursor != '+')) return false;
    return *(*cursor)++ == '-';
}

static bool scan_exponent(const char *at, const char *end, decimal *number)
{
    if (at == end) return true;
    if (lower(*at++) != 'e') return false;
    const bool negative = scan_sign(&at, end);
    if (at == end) return false;
    long exponent = 0;
    for (; at < end && is_digit(*at); at++)
        if (exponent < 100000000) exponent = exponent * 10 + (*at - '0');
    number->exponent += negative ? -exponent : exponent;
    return at == end;
}

static double decimal_value(decimal *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->count == 0) return 0;
    if (number->count <= 15 && labs(number->exponent) < (long)LS_COUNT(powers)) {
        /* Both operands are exact, so one operation rounds correctly. */
        int64_t whole = 0;
        for (size_t i = 0; i < number->count; i++)
            whole = whole * 10 + (number->digits[i] - '0');
        return number->exponent < 0 ? (double)whole / powers[-number->exponent]
                                    : (double)whole * powers[number->exponent];
    }
    /* Without a decimal point, the locale has no say. */
    (void)snprintf(number->digits + number->count, sizeof number->digits - number->count, "e%ld",
                   number->exponent);
    return strtod(number->digits, NULL);
}

bool ls_parse_number(ls_text text, double *out)
{
    if (text.length == 0) return false;
    const char *at = text.bytes, *end = at + text.length;
    decimal number;
    number.count = 0;
    number.exponent = 0;
    const bool negative = scan_sign(&at, end);
    if (!scan_digits(&at, end, &number) || !scan_exponent(at, end, &number)) return false;
    const double value = decimal_value(&number);
    *out = negative ? -value : value;
    return true;
}

void ls_format_number(double value, char text[LS_NUMBER_TEXT_SIZE])
{
    if (!isfinite(value) || (value == floor(value) && fabs(value) < 1e18)) {
        (void)snprintf(text, LS_NUMBER_TEXT_SIZE, "%.0f", value + 0.0);
        return;
    }
    for (int digits = 1; digits <= 17; digits++) {
        (void)snprintf(text, LS_NUMBER_TEXT_SIZE, "%.*g", digits, value);
        char *point = text + strspn(text, "-0123456789");
        const size_t point_length = strcspn(point, "0123456789e");
        if (point_length > 0) {
            *point = '.';
            memmove(point + 1, point + point_length, strlen(point + point_length) + 1);
        }
        double back = 0;
        if (ls_parse_number(ls_text_of(text), &back) && back == value) return;
    }
}

enum { LONGEST_NAME = 64 };

/* Edits between two names, ignoring case; swapping neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    unsigned char edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                const bool differ = lower(a[i - 1]) != lower(b[j - 1]);
                best = ls_min(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = ls_min(best, (size_t)edits[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = ls_min(best, (size_t)edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[rows][columns];
}

const char *ls_nearest_name(const char *name, const char *const *candidates, size_t count)
{
    if (!name || !candidates) return NULL;
    const char *ours = ls_our_name_for(name, candidates, count);
    if (ours) return ours;
    const size_t length = strlen(name), allowed = (length + 1) / 3;
    const char *nearest = NULL;
    size_t least = allowed + 1;
    for (size_t i = 0; i < count; i++) {
        if (!candidates[i]) continue;
        size_t distance = edit_distance(name, candidates[i]);
        if (length >= 3 && strstr(candidates[i], name)) distance = ls_min(distance, allowed);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void ls_error_suggest(ls_error *err, const char *name, const char *const *candidates, size_t count)
{
    enum { MOST_LISTED = 16 };
    const char *nearest = ls_nearest_name(name, candidates, count);
    if (nearest) {
        ls_error_append(err, "; did you mean '%s'?", nearest);
        return;
    }
    for (size_t i = 0; i < ls_min(count, MOST_LISTED); i++)
        ls_error_append(err, "%s'%.40s'", i == 0 ? "; the choices are " : ", ", candidates[i]);
    if (count > MOST_LISTED) ls_error_append(err, " and %zu more", count - MOST_LISTED);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void ls_sort_strings(const char **strings, size_t count)
{
    if (count > 1) qsort((void *)strings, count, sizeof *strings, compare_strings);
}
