#include "data/formatted.h"

#include <math.h>

#include "base/numbers.h"

/* Signs, currencies and brackets, and the spaces that go between them. */
static const char *const ornaments[] = {"+",      "-",      "\u2212", "\u2013", "(",      ")",
                                        "%",      "$",      "US$",    "R$",     "\u20ac", "\u00a3",
                                        "\u00a5", "\u20b9", "\u20a9", "\u20bd", "USD",    "EUR",
                                        "GBP",    "CHF",    " ",      "\u00a0", "\u202f"};

static const char *const group_marks[] = {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"};

static bool take(ls_text *text, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->bytes, prefix, length) != 0) return false;
    *text = (ls_text){text->bytes + length, text->length - length};
    return true;
}

static void skip_ornaments(ls_text *text)
{
    for (size_t i = 0; i < LS_COUNT(ornaments);)
        i = take(text, ornaments[i]) ? 0 : i + 1;
}

static size_t take_digits(ls_text *text)
{
    size_t count = 0;
    while (count < text->length && text->bytes[count] >= '0' && text->bytes[count] <= '9')
        count++;
    *text = (ls_text){text->bytes + count, text->length - count};
    return count;
}

/* The last group has three digits, which tells 1.234.567 from a date or a version. Earlier ones may
 * have two, as in India. */
static void skip_groups(ls_text *text, const char *mark)
{
    for (ls_text rest = *text; take(&rest, mark);) {
        const size_t digits = take_digits(&rest);
        if (digits == 3)
            *text = rest;
        else if (digits != 2 || mark[0] != ',')
            return;
    }
}

/* What follows the first digits, if `mark` divides the thousands. */
static bool ends_number(ls_text text, size_t digits, const char *mark)
{
    if (digits >= 1 && digits <= 3) skip_groups(&text, mark);
    if ((mark[0] != '.' && take(&text, ".")) || (mark[0] != ',' && take(&text, ",")))
        digits += take_digits(&text);
    skip_ornaments(&text);
    return digits > 0 && text.length == 0;
}

/* A quick test that turns most words away. */
static bool may_be_number(ls_text text)
{
    bool digit = false;
    for (size_t i = 0; i < text.length; i++) {
        const char c = text.bytes[i];
        if (c >= 'a' && c <= 'z' && c != 'e') return false;
        digit |= c >= '0' && c <= '9';
    }
    return digit;
}

bool ls_looks_like_number(ls_text text)
{
    if (!may_be_number(text)) return false;
    text = ls_text_trim(text);
    skip_ornaments(&text);
    double value = 0;
    if (ls_parse_number(text, &value)) return true;
    const size_t digits = take_digits(&text);
    for (size_t i = 0; digits > 0 && i < LS_COUNT(group_marks); i++)
        if (ends_number(text, digits, group_marks[i])) return true;
    return ends_number(text, digits, ",");
}

/* Writes the number out plainly and reads that. NaN if `decimal` cannot be its decimal mark. */
static double read_with(ls_text text, char decimal)
{
    char plain[80];
    size_t length = 0;
    if (text.length >= sizeof plain) return (double)NAN;
    if (take(&text, "-") || take(&text, "\u2212"))
        plain[length++] = '-';
    else
        (void)take(&text, "+");
    ls_text rest = text;
    const size_t digits = take_digits(&rest), ungrouped = rest.length;
    const bool may_group = digits >= 1 && digits <= 3 && text.bytes[0] != '0';
    for (size_t i = 0; may_group && rest.length == ungrouped && i < LS_COUNT(group_marks); i++)
        if (group_marks[i][0] != decimal) skip_groups(&rest, group_marks[i]);
    for (const char *at = text.bytes; at < rest.bytes; at++)
        if (*at >= '0' && *at <= '9') plain[length++] = *at;
    if (take(&rest, (char[]){decimal, 0}))
        plain[length++] = '.';
    else if (rest.length > 0 && (rest.bytes[0] | 0x20) != 'e')
        return (double)NAN;
    memcpy(plain + length, rest.bytes, rest.length);
    double value = 0;
    return ls_parse_number((ls_text){plain, length + rest.length}, &value) ? value : (double)NAN;
}

/* Also of no-break spaces. */
static ls_text trim(ls_text text)
{
    text = ls_text_trim(text);
    while (take(&text, "\u00a0"))
        continue;
    while (text.length >= 2 && memcmp(text.bytes + text.length - 2, "\u00a0", 2) == 0)
        text.length -= 2;
    return text;
}

ls_readings ls_read_formatted(ls_text text)
{
    if (!may_be_number(text)) return (ls_readings){(double)NAN, (double)NAN};
    text = trim(text);
    double value = 0;
    if (!ls_parse_number(text, &value))
        return (ls_readings){read_with(text, '.'), read_with(text, ',')};
    if (!memchr(text.bytes, '.', text.length)) return (ls_readings){value, value};
    const bool may_group = text.length > 4 && text.bytes[text.length - 4] == '.';
    return (ls_readings){value, may_group ? read_with(text, ',') : (double)NAN};
}

ls_sign ls_sign_of(ls_readings readings)
{
    if (isnan(readings.point)) return isnan(readings.comma) ? LS_NO_NUMBER : LS_ONLY_COMMA;
    if (isnan(readings.comma)) return LS_ONLY_POINT;
    if (readings.point == readings.comma) return LS_NO_MARK;
    return fabs(readings.point) < fabs(readings.comma) ? LS_OPEN_POINT : LS_OPEN_COMMA;
}
