#include "score/figures.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FLOAT_DIGITS = 9, DOUBLE_DIGITS = 17, COPIED = 16 };

/* A number above 0, as its digits with a point after the first, times a power of ten. */
typedef struct decimal {
    char digits[DOUBLE_DIGITS + COPIED];
    int count; /* without the zeros at the end */
    int exponent;
} decimal;

/* Copies of a fixed size are faster, and what they write beyond the text does no harm. */
static inline char *lay_out(char *to, const decimal *number, int precision)
{
    const int exponent = number->exponent, count = number->count;
    const bool plain = exponent >= -4 && exponent < precision;
    if (plain && exponent < 0) {
        memcpy(to, "0.000", sizeof "0.000");
        memcpy(to + 1 - exponent, number->digits, COPIED + 1);
        return to + 1 - exponent + count;
    }
    const int whole = plain ? exponent + 1 : 1;
    memcpy(to, number->digits, COPIED + 1);
    to[whole] = '.';
    memcpy(to + whole + 1, number->digits + whole, COPIED);
    to += count > whole ? count + 1 : whole;
    if (plain) return to;
    const int size = abs(exponent);
    *to++ = 'e';
    *to++ = exponent < 0 ? '-' : '+';
    if (size >= 100) *to++ = (char)('0' + size / 100);
    *to++ = (char)('0' + size / 10 % 10);
    *to++ = (char)('0' + size % 10);
    return to;
}

/* Only the digits are taken from printf, so the locale has no say. */
static char *write_slowly(char *to, double value, int precision)
{
    char text[LS_FIGURES_ROOM];
    if (!isfinite(value) || value == 0)
        return mempcpy(to, text, (size_t)snprintf(text, sizeof text, "%.0f", value));
    (void)snprintf(text, sizeof text, "%.*e", precision - 1, value);
    decimal number = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') number.digits[number.count++] = *at;
    while (number.digits[number.count - 1] == '0')
        number.count--;
    number.exponent = (int)strtol(at + 1, NULL, 10);
    *to = '-';
    return lay_out(to + (value < 0), &number, precision);
}

char *ls_write_double(char *to, double value)
{
    return write_slowly(to, value, DOUBLE_DIGITS);
}

/* A number below 10^8 as a byte for each digit, with the first in the lowest. */
static uint64_t spread_digits(uint64_t number)
{
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = (fours * 5243 >> 19) & 0x0000007f0000007f;
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

#define TEN_FROM(tens)                                                                         \
    1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6, \
        1e##tens##7, 1e##tens##8, 1e##tens##9

char *ls_write_float(char *to, float value)
{
    static const double powers[] = {TEN_FROM(0), TEN_FROM(1), TEN_FROM(2), TEN_FROM(3),
                                    TEN_FROM(4)};
    enum { MOST_EXACT_PLACES = 12 }; /* a float's 24 bits times 5^12 still fit a double */
    const double size = fabs((double)value);
    if (size == 0 && !signbit(value)) return mempcpy(to, "0", 1);
    if (!(size >= 1e-38 && size < 1e8)) return write_slowly(to, (double)value, FLOAT_DIGITS);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    /* The logarithm of the power of two gives the exponent, or one less. */
    int places = FLOAT_DIGITS - 1 - (((int)(bits >> 23 & 0xff) + 4096 - 127) * 1233 / 4096 - 1233);
    places -= size * powers[places] >= 1e9;
    const double scaled = size * powers[places], rounded = scaled + 0x1p52 - 0x1p52;
    if (rounded >= 1e9 || scaled < 1e8 ||
        (places > MOST_EXACT_PLACES && fabs(scaled - rounded) > 0.49999))
        return write_slowly(to, (double)value, FLOAT_DIGITS);
    const uint64_t digits = (uint64_t)(int64_t)rounded, rest = spread_digits(digits % 100000000);
    decimal number = {.digits = {(char)('0' + digits / 100000000)},
                      .count = rest == 0 ? 1 : FLOAT_DIGITS - __builtin_clzll(rest) / 8,
                      .exponent = FLOAT_DIGITS - 1 - places};
    memcpy(number.digits + 1, &(uint64_t){rest | 0x3030303030303030}, sizeof rest);
    *to = '-';
    return lay_out(to + (bits >> 31), &number, FLOAT_DIGITS);
}
