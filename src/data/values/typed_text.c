#include "data/values/typed_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "data/values/calendar.h"

/* Those that a double holds exactly. */
static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Within these, a float times a power of ten is near enough to exact to be rounded. */
enum { MOST_PLACES = 12, FEWEST_PLACES = -6 };

/* The decimal with so many places that is nearest to `size`, or the one `above` steps higher. */
static double round_quickly(double size, int places, int above)
{
    if (places >= 0) return (rint(size * powers[places]) + above) / powers[places];
    return (rint(size / powers[-places]) + above) * powers[-places];
}

/* The same for so many significant digits, at any size. */
static double round_slowly(double size, int digits, int above)
{
    char text[48];
    (void)snprintf(text, sizeof text, "%.*e", digits - 1, size);
    const char *at = text;
    int64_t whole = 0;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') whole = whole * 10 + (*at - '0');
    const long exponent = strtol(at + 1, NULL, 10) - (digits - 1);
    (void)snprintf(text, sizeof text, "%" PRId64 "e%ld", whole + above, exponent);
    return strtod(text, NULL);
}

/* A frame's floats are widened in every pass over it, so the usual fraction has a short way. With
 * just enough places to tell floats apart, the nearest decimal reads back as the float. With one
 * fewer, at most one does, and any shorter decimal is that one. This gives 0 if it is in doubt. */
static double widen_fraction(float size)
{
    uint32_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    const int last_bit = 150 - (int)(bits >> 23); /* is worth 2 to the minus this */
    if (last_bit < 1 || last_bit > 72 || (bits & 0x7fffff) == 0) return 0;
    const int fewer = last_bit * 1233 / 4096; /* about the logarithm of 2 */
    const uint64_t half_bits = (uint64_t)(1022 - last_bit) << 52;
    double half = 0;
    memcpy(&half, &half_bits, sizeof half);
    const double coarse = (double)size * powers[fewer];
    const double margin = half * powers[fewer] - fabs(coarse - (coarse + 0x1p52 - 0x1p52));
    const double power = powers[fewer + (margin < 0)], scaled = (double)size * power;
    const double digits = scaled + 0x1p52 - 0x1p52;
    return fabs(margin) < 1e-6 || fabs(scaled - digits) > 0.499999 ? 0 : digits / power;
}

double ls_widen_float(float value)
{
    const float size = fabsf(value);
    if (!isfinite(value) || (size < 0x1p24F && size == (float)(int32_t)size)) return (double)value;
    const double usual = widen_fraction(size);
    if (usual > 0) return copysign(usual, (double)value);
    int exponent = 0;
    /* Floats lie twice as far apart above a power of two, so the farther decimal may be the one. */
    const int sides = frexpf(size, &exponent) == 0.5F ? 2 : 1;
    /* This gives five or six digits, and rounding to so few finds any shorter decimal too. */
    const int first = 4 - (int)floor((exponent - 1) * 0.30103);
    const bool quick = first >= FEWEST_PLACES && first + 4 <= MOST_PLACES;
    for (int more = isnormal(value) ? 0 : -4; more <= 4; more++) {
        for (int above = 0; above < sides; above++) {
            const double decimal = quick ? round_quickly((double)size, first + more, above)
                                         : round_slowly((double)size, 5 + more, above);
            if ((float)decimal == size) return copysign(decimal, (double)value);
        }
    }
    return (double)value;
}

/* Writes from the right, with the point before the last `places` digits. */
static ls_text spell_digits(uint64_t digits, int places, bool negative, ls_spelling *room)
{
    char *const end = room->bytes + sizeof room->bytes;
    char *at = end;
    for (int written = 0; digits > 0 || written <= places; digits /= 10) {
        *--at = (char)('0' + digits % 10);
        if (++written == places) *--at = '.';
    }
    if (negative) *--at = '-';
    return (ls_text){at, (size_t)(end - at)};
}

ls_text ls_spell_integer(uint64_t size, bool negative, ls_spelling *room)
{
    return spell_digits(size, 0, negative, room);
}

ls_text ls_spell_number(double value, ls_spelling *room)
{
    if (isnan(value)) return ls_text_of("");
    const double size = fabs(value);
    const int most = size >= 1e-4 ? 18 : 0;
    for (int places = 0; places <= most && size * powers[places] < 1e15; places++) {
        const int64_t digits = (int64_t)rint(size * powers[places]);
        if ((double)digits / powers[places] == size)
            return spell_digits((uint64_t)digits, places, value < 0, room);
    }
    ls_format_number(value, room->bytes);
    return ls_text_of(room->bytes);
}

/* Divides by ten, drops the limbs that become zero at the top, and gives the remainder. */
static char take_digit(uint32_t *limbs, size_t *count)
{
    uint64_t carried = 0;
    for (size_t i = *count; i-- > 0;) {
        carried = carried << 32 | limbs[i];
        limbs[i] = (uint32_t)(carried / 10);
        carried %= 10;
    }
    while (*count > 0 && limbs[*count - 1] == 0)
        --*count;
    return (char)('0' + carried);
}

ls_text ls_spell_decimal(const void *bytes, size_t size, int scale, ls_spelling *room)
{
    uint32_t limbs[8] = {0}, any = 0;
    size_t count = size / sizeof *limbs;
    memcpy(limbs, bytes, size);
    const bool negative = limbs[count - 1] >> 31;
    for (size_t i = 0; i < count; i++) {
        if (negative) limbs[i] = ~limbs[i] + (any == 0);
        any |= limbs[i];
    }
    char *const end = room->bytes + sizeof room->bytes;
    char *at = end;
    for (int zeros = scale; any && zeros < 0; zeros++)
        *--at = '0';
    for (int written = 0; count > 0 || written <= scale;) {
        *--at = take_digit(limbs, &count);
        if (++written == scale) *--at = '.';
    }
    if (negative) *--at = '-';
    return (ls_text){at, (size_t)(end - at)};
}

ls_text ls_spell_seconds(int64_t ticks, int scale, ls_spelling *room)
{
    for (; scale > 0 && ticks % 10 == 0; scale--)
        ticks /= 10;
    return spell_digits(ticks < 0 ? -(uint64_t)ticks : (uint64_t)ticks, scale, ticks < 0, room);
}

static int write_date(ls_date when, char *to, size_t size)
{
    const char *sign = when.year < 0 ? "-" : when.year > 9999 ? "+" : "";
    return snprintf(to, size, "%s%04lld-%02d-%02d", sign, llabs(when.year), when.month, when.day);
}

ls_text ls_spell_time(int64_t ticks, int scale, ls_time_form form, ls_spelling *room)
{
    char *text = room->bytes;
    int64_t seconds = ls_take_whole(&ticks, (int64_t)powers[scale]);
    const int64_t days = ls_take_whole(&seconds, 86400);
    int length = form == LS_TIME ? 0 : write_date(ls_date_of_days(days), text, sizeof room->bytes);
    if (form == LS_DATE) return (ls_text){text, (size_t)length};
    length +=
        snprintf(text + length, sizeof room->bytes - (size_t)length, "%s%02d:%02d:%02d.%0*" PRId64,
                 form == LS_TIME ? "" : "T", (int)(seconds / 3600), (int)(seconds / 60 % 60),
                 (int)(seconds % 60), scale, ticks);
    /* Without the zeros at its end, the text does not depend on the unit. */
    while (text[length - 1] == '0')
        length--;
    length -= text[length - 1] == '.';
    if (form == LS_UNIVERSAL) text[length++] = 'Z';
    return (ls_text){text, (size_t)length};
}

int32_t ls_parse_hex(ls_text digits)
{
    int32_t value = 0;
    for (size_t i = 0; i < digits.length; i++) {
        const int letter = digits.bytes[i] | 0x20;
        if (ls_is_digit(digits.bytes[i]))
            value = 16 * value + digits.bytes[i] - '0';
        else if (letter >= 'a' && letter <= 'f')
            value = 16 * value + letter - 'a' + 10;
        else
            return -1;
    }
    return value;
}

bool ls_is_clean_text(ls_text text)
{
    return text.length == 0 || (ls_utf8_valid_length(text.bytes, text.length) == text.length &&
                                !memchr(text.bytes, 0, text.length));
}

bool ls_append_escaped(ls_buffer *to, ls_text bytes)
{
    static const char hex[] = "0123456789abcdef";
    for (size_t at = 0, valid_end = 0; at < bytes.length; at++) {
        if (at >= valid_end)
            valid_end = at + ls_utf8_valid_length(bytes.bytes + at, bytes.length - at);
        const size_t clean = strnlen(bytes.bytes + at, valid_end - at);
        if (!ls_buffer_append(to, bytes.bytes + at, clean)) return false;
        at += clean;
        if (at == bytes.length) break;
        const uint8_t byte = (uint8_t)bytes.bytes[at];
        const char escape[] = {'\\', 'x', hex[byte >> 4], hex[byte & 15]};
        if (!ls_buffer_append(to, escape, sizeof escape)) return false;
    }
    return true;
}
