/* The part of base/text/text.h that reads and writes numbers. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/text/text.h"

/* A decimal number as digits × 10^exponent. No double depends on more than 768 digits, so any
 * further ones only count as being zero or not. */
enum { MOST_DIGITS = 770 };

typedef struct decimal {
    char digits[MOST_DIGITS + 24];
    size_t count;
    long exponent;
} decimal;

static void scan_digits(const char **cursor, const char *end, decimal *number)
{
    bool fraction = false;
    const char *at = *cursor;
    for (; at < end && (ls_is_digit(*at) || (*at == '.' && !fraction)); at++) {
        if (*at == '.') {
            fraction = true;
            continue;
        }
        number->exponent -= fraction;
        if (number->count == MOST_DIGITS) {
            number->exponent++;
            if (*at != '0') number->digits[MOST_DIGITS - 1] = '1';
        } else if (number->count > 0 || *at != '0') {
            number->digits[number->count++] = *at;
        }
    }
    *cursor = at;
}

static bool scan_sign(const char **cursor, const char *end)
{
    if (*cursor == end || (**cursor != '-' && **cursor != '+')) return false;
    return *(*cursor)++ == '-';
}

static inline bool scan_exponent(const char *at, const char *end, long *total)
{
    if (at == end) return true;
    if ((*at++ | 0x20) != 'e') return false;
    const bool negative = scan_sign(&at, end);
    if (at == end) return false;
    long exponent = 0;
    for (; at < end && ls_is_digit(*at); at++)
        if (exponent < 100000000) exponent = exponent * 10 + (*at - '0');
    *total += negative ? -exponent : exponent;
    return at == end;
}

/* The general way, for numbers that are very long, large or small. */
static __attribute__((noinline)) double read_slowly(const char *at, const char *end)
{
    decimal number;
    number.count = 0;
    number.exponent = 0;
    scan_digits(&at, end, &number);
    (void)scan_exponent(at, end, &number.exponent);
    if (number.count == 0) return 0;
    /* Without a decimal point, the locale has no say. */
    (void)snprintf(number.digits + number.count, sizeof number.digits - number.count, "e%ld",
                   number.exponent);
    return strtod(number.digits, NULL);
}

/* Appends the digits at `at` to `*whole`, which wraps after 19 of them, and returns their end. */
static inline const char *add_digits(const char *at, const char *end, uint64_t *whole)
{
    for (; at < end && ls_is_digit(*at); at++)
        *whole = *whole * 10 + (uint64_t)(*at - '0');
    return at;
}

static inline bool are_digits(uint64_t eight)
{
    return !(((eight + 0x4646464646464646) | (eight - 0x3030303030303030)) & 0x8080808080808080);
}

/* The same, eight at a time, which pays in a fraction. `start` is where the text starts. */
static inline const char *add_many_digits(const char *start, const char *at, const char *end,
                                          uint64_t *whole)
{
    static const uint64_t shifts[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    uint64_t eight = 0;
    for (; end - at > 8; at += 8) {
        memcpy(&eight, at, 8);
        if (!are_digits(eight)) return add_digits(at, end, whole);
        *whole = *whole * shifts[8] + ls_join_digits(eight);
    }
    if (end - start < 8 || at == end) return add_digits(at, end, whole);
    /* The text's last eight bytes, with zeros for those that are already taken. */
    const uint64_t left = UINT64_MAX << (64 - 8 * (end - at));
    memcpy(&eight, end - 8, 8);
    eight = (eight & left) | (0x3030303030303030 & ~left);
    if (!are_digits(eight)) return add_digits(at, end, whole);
    *whole = *whole * shifts[end - at] + ls_join_digits(eight);
    return end;
}

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* whole / 10^places, where `whole` may be too long for a double. The quotient has 62 bits or more,
 * and its last says whether anything remained, so the conversion rounds as the exact value would.
 */
static double divide_exactly(uint64_t whole, int places)
{
    __extension__ typedef unsigned __int128 wide;
    uint64_t bits = 0;
    memcpy(&bits, &powers_of_ten[places], sizeof bits);
    const uint64_t divisor = (bits << 11 | 1ULL << 63) >> 11;
    const int spare = __builtin_clzll(whole);
    const wide dividend = (wide)(whole << spare) << 51;
    const uint64_t quotient = (uint64_t)(dividend / divisor);
    const uint64_t inexact = quotient * divisor != (uint64_t)dividend;
    const uint64_t scale_bits = (uint64_t)(2 * 1023 + 1 - spare - (int)(bits >> 52)) << 52;
    double scale = 0;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)(quotient | inexact) * scale;
}

bool ls_parse_number(ls_text text, double *out)
{
    if (text.length == 0) return false;
    const char *end = text.bytes + text.length;
    const bool negative = text.bytes[0] == '-';
    const char *start = text.bytes + (negative | (text.bytes[0] == '+'));
    uint64_t whole = 0;
    const char *at = add_digits(start, end, &whole);
    long digits = at - start, exponent = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = add_many_digits(text.bytes, fraction, end, &whole);
        exponent = fraction - at;
        digits -= exponent;
    }
    if (digits == 0 || !scan_exponent(at, end, &exponent)) return false;
    for (at = start; digits > 19 && (*at == '0' || *at == '.'); at++)
        digits -= *at == '0';

    const bool fits = digits <= 19 && labs(exponent) < (long)LS_COUNT(powers_of_ten);
    double value = 0;
    if (fits &&
        (digits <= 15 || whole == 0)) /* Both operands are exact, so one operation rounds right. */
        value = exponent < 0 ? (double)(int64_t)whole / powers_of_ten[-exponent]
                             : (double)(int64_t)whole * powers_of_ten[exponent];
    else if (fits && exponent <= 0)
        value = divide_exactly(whole, (int)-exponent);
    else
        value = read_slowly(start, end);
    /* Signs come at random, so a branch on them would be slow. */
    *out = value * (1 - 2 * negative);
    return true;
}

void ls_format_number(double value, char text[LS_NUMBER_TEXT_SIZE])
{
    if (!isfinite(value) || (value == floor(value) && fabs(value) < 1e18)) {
        (void)snprintf(text, LS_NUMBER_TEXT_SIZE, "%.0f", value + 0.0);
        return;
    }
    /* Rounding a normal number to 15 digits finds any shorter text too. */
    for (int digits = isnormal(value) ? 15 : 1; digits <= 17; digits++) {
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

bool ls_parse_size(ls_text text, double *bytes)
{
    static const char units[] = "kmgt";
    for (const char *ending = "bi"; *ending; ending++)
        text.length -= text.length > 0 && (text.bytes[text.length - 1] | ' ') == *ending;
    const char *unit = text.length > 0 ? strchr(units, text.bytes[text.length - 1] | ' ') : NULL;
    text.length -= unit != NULL;
    if (!ls_parse_number(ls_text_trim(text), bytes)) return false;
    if (unit) *bytes = ldexp(*bytes, 10 * (int)(unit + 1 - units));
    return true;
}

bool ls_parse_count(ls_text text, size_t most, size_t *out)
{
    size_t value = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!ls_is_digit(text.bytes[i])) return false;
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (size_t)(text.bytes[i] - '0'), &value))
            return false;
    }
    if (text.length == 0 || value > most) return false;
    *out = value;
    return true;
}
