#include "data/values/formatted_numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/numbers.h"
#include "base/text/unicode.h"

/* Beside these, any of Unicode's currency signs is one. The second is the name that it goes by. */
static const char *const currencies[][2] = {
    {"US$", "$"},  {"USD", "$"},   {"EUR", "€"},   {"GBP", "£"},   {"JPY", "¥"},  {"INR", "₹"},
    {"KRW", "₩"},  {"RUB", "₽"}, {"R$", "BRL"},  {"CA$", "CAD"}, {"C$", "CAD"}, {"AU$", "AUD"},
    {"A$", "AUD"}, {"NZ$", "NZD"}, {"HK$", "HKD"}, {"MX$", "MXN"}, {"S$", "SGD"}, {"zł", "PLN"},
    {"Kč", "CZK"}, {"kr.", "kr"},  {"kr"},         {"AUD"},        {"BRL"},       {"CAD"},
    {"CHF"},       {"CNY"},        {"CZK"},        {"DKK"},        {"HKD"},       {"MXN"},
    {"NOK"},       {"NZD"},        {"PLN"},        {"SEK"},        {"SGD"},       {"ZAR"}};

static const char *const group_marks[] = {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"};

/* What stands around a number's digits. */
typedef struct affixes {
    ls_unit unit;
    int minuses, brackets;
    bool clashes;
} affixes;

static void set_unit(affixes *found, ls_text name)
{
    ls_unit unit = {0};
    memcpy(unit.text, name.bytes, name.length);
    /* As in "$5 CAD". */
    const bool refines = strcmp(found->unit.text, "$") == 0 && ls_is_currency(unit);
    found->clashes |= found->unit.text[0] && !refines && strcmp(found->unit.text, unit.text) != 0;
    found->unit = unit;
}

typedef bool taker(ls_text *text, const char *affix);

static bool take_unit(ls_text *text, taker *take, affixes *found)
{
    for (size_t i = 0; i < LS_COUNT(currencies); i++) {
        if (!take(text, currencies[i][0])) continue;
        set_unit(found, ls_text_of(currencies[i][currencies[i][1] != NULL]));
        return true;
    }
    ls_text sign = *text;
    if (take == ls_take_suffix) sign = ls_last_character(sign);
    ls_text after = sign;
    const int32_t code = ls_take_character(&after);
    if (code != '%' && utf8proc_category(code) != UTF8PROC_CATEGORY_SC) return false;
    set_unit(found, (ls_text){sign.bytes, sign.length - after.length});
    return take(text, found->unit.text);
}

static bool take_minus(ls_text *text, taker *take, affixes *found)
{
    const bool minus = take(text, "-") || take(text, "\u2212") || take(text, "\u2013");
    found->minuses += minus;
    return minus;
}

static affixes take_affixes(ls_text *text)
{
    affixes found = {0};
    for (bool signs = true; text->length > 0 && !ls_is_digit(*text->bytes);
         *text = ls_trim_spaces(*text)) {
        if (signs && (ls_take_prefix(text, "+") || take_minus(text, ls_take_prefix, &found)))
            signs = false;
        else if (ls_take_prefix(text, "("))
            found.brackets++;
        else if (!take_unit(text, ls_take_prefix, &found))
            break;
    }
    for (; text->length > 0 && !ls_is_digit(text->bytes[text->length - 1]);
         *text = ls_trim_spaces(*text)) {
        if (ls_take_suffix(text, ")")) {
            found.brackets--;
            found.minuses++;
        } else if (!take_minus(text, ls_take_suffix, &found) &&
                   !take_unit(text, ls_take_suffix, &found)) {
            break;
        }
    }
    found.clashes |= found.brackets != 0 || found.minuses > 1;
    return found;
}

/* The last group has three digits, which tells 1.234.567 from a date or a version. Earlier ones may
 * have two, as in India. */
static void skip_groups(ls_text *text, const char *mark)
{
    for (ls_text rest = *text; ls_take_prefix(&rest, mark);) {
        const size_t digits = ls_take_digits(&rest).length;
        if (digits == 3)
            *text = rest;
        else if (digits != 2 || mark[0] != ',')
            return;
    }
}

/* A quick test that turns most words away. */
static bool may_be_number(ls_text text)
{
    enum { LONGEST = 72 };
    bool figures = false, letters = false, spaces = false;
    for (size_t i = 0; i < text.length; i++) {
        const char c = text.bytes[i];
        figures |= ls_is_digit(c) || c == '-';
        letters |= c >= 'a' && c <= 'z' && c != 'e';
        spaces |= c == ' ' || (c & 0x80);
    }
    return figures && (!letters || (spaces && text.length <= LONGEST));
}

/* Writes the number out plainly and reads that. NaN if `decimal` cannot be its decimal mark. */
static double read_with(ls_text text, char decimal, const affixes *around)
{
    char plain[80];
    size_t length = 0;
    if (text.length + sizeof "e-2" >= sizeof plain) return (double)NAN;
    ls_text rest = text;
    const size_t digits = ls_take_digits(&rest).length, ungrouped = rest.length;
    const bool may_group = digits >= 1 && digits <= 3 && text.bytes[0] != '0';
    for (size_t i = 0; may_group && rest.length == ungrouped && i < LS_COUNT(group_marks); i++)
        if (group_marks[i][0] != decimal) skip_groups(&rest, group_marks[i]);
    for (const char *at = text.bytes; at < rest.bytes; at++)
        if (ls_is_digit(*at)) plain[length++] = *at;
    if (ls_take_prefix(&rest, (char[]){decimal, 0}))
        plain[length++] = '.';
    else if (rest.length > 0 && (rest.bytes[0] | 0x20) != 'e')
        return (double)NAN;
    (void)snprintf(plain + length, sizeof plain - length, "%.*s%s", (int)rest.length, rest.bytes,
                   strcmp(around->unit.text, "%") == 0 ? "e-2" : "");
    double value = 0;
    if (!ls_parse_number(ls_text_of(plain), &value)) return (double)NAN;
    return around->minuses > 0 ? -value : value;
}

/* Where these are written, $1,234 is never a fraction. */
static bool implies_point(ls_unit unit)
{
    static const char *const signs[] = {"$", "£", "¥", "₹", "₩"};
    for (size_t i = 0; i < LS_COUNT(signs); i++)
        if (strcmp(unit.text, signs[i]) == 0) return true;
    return false;
}

ls_decimal_values ls_read_formatted(ls_text text)
{
    const ls_decimal_values none = {.point = (double)NAN, .comma = (double)NAN};
    if (!may_be_number(text)) return none;
    text = ls_trim_spaces(text);
    double value = 0;
    const bool plain = ls_parse_number(text, &value);
    if (plain && !memchr(text.bytes, '.', text.length))
        return (ls_decimal_values){.point = value, .comma = value};
    if (plain && (text.length <= 4 || text.bytes[text.length - 4] != '.'))
        return (ls_decimal_values){.point = value, .comma = (double)NAN};
    if (ls_parse_duration(text, &value))
        return (ls_decimal_values){.point = value, .comma = value, .unit = {LS_SECONDS}};

    const affixes around = take_affixes(&text);
    if (around.clashes) return none;
    /* The accounting format shows zero as "$ -". */
    if (text.length == 0 && around.minuses == 1 && ls_is_currency(around.unit))
        return (ls_decimal_values){.point = 0, .comma = 0, .unit = around.unit};
    ls_decimal_values both = {.point = plain ? value : read_with(text, '.', &around),
                              .comma = read_with(text, ',', &around),
                              .unit = around.unit};
    if (ls_sign_of(both) == LS_OPEN_COMMA && implies_point(around.unit)) both.comma = (double)NAN;
    return both;
}

ls_sign ls_sign_of(ls_decimal_values both)
{
    if (isnan(both.point)) return isnan(both.comma) ? LS_NO_NUMBER : LS_ONLY_COMMA;
    if (isnan(both.comma)) return LS_ONLY_POINT;
    if (both.point == both.comma) return LS_NO_MARK;
    return fabs(both.point) < fabs(both.comma) ? LS_OPEN_POINT : LS_OPEN_COMMA;
}

static const int64_t second = 1000000000; /* in nanoseconds */
enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

typedef struct duration {
    ls_text rest;
    int64_t nanoseconds;
    bool overflowed;
} duration;

static bool take_literal(duration *in, const char *prefix)
{
    return ls_take_prefix(&in->rest, prefix);
}

/* Gives the count of digits. */
static size_t take_count(duration *in, int64_t *count)
{
    size_t digits = 0;
    for (*count = 0; digits < 10 && digits < in->rest.length && ls_is_digit(in->rest.bytes[digits]);
         digits++)
        *count = 10 * *count + (in->rest.bytes[digits] - '0');
    in->rest = (ls_text){in->rest.bytes + digits, in->rest.length - digits};
    return digits;
}

static void add_units(duration *in, int64_t count, int64_t unit)
{
    int64_t part = 0;
    in->overflowed |= __builtin_mul_overflow(count, unit, &part) ||
                      __builtin_add_overflow(in->nanoseconds, part, &in->nanoseconds);
}

static bool take_fraction(duration *in, int sign)
{
    if (!take_literal(in, ".")) return true;
    int64_t fraction = 0, unit = sign * second;
    const size_t digits = take_count(in, &fraction);
    for (size_t i = 0; i < digits; i++)
        unit /= 10;
    add_units(in, fraction, unit);
    return digits > 0 && digits <= 9;
}

static bool take_clock(duration *in, int sign)
{
    int64_t hours = 0, minutes = 0, seconds = 0;
    if (take_count(in, &hours) == 0 || !take_literal(in, ":") || take_count(in, &minutes) != 2)
        return false;
    if (take_literal(in, ":") && (take_count(in, &seconds) != 2 || !take_fraction(in, sign)))
        return false;
    add_units(in, hours * HOUR + minutes * MINUTE + seconds, sign * second);
    return minutes < 60 && seconds < 60;
}

/* The days have a sign of their own: "-1 days +23:00:00" is an hour back. */
static bool take_days_and_clock(duration *in, int sign)
{
    const ls_text start = in->rest;
    int64_t days = 0;
    if (take_count(in, &days) == 0 || !take_literal(in, " day")) {
        in->rest = start;
        return take_clock(in, sign);
    }
    add_units(in, days * DAY, sign * second);
    (void)take_literal(in, "s");
    if (in->rest.length == 0) return true;
    (void)take_literal(in, ",");
    if (!take_literal(in, " ")) return false;
    return take_clock(in, !take_literal(in, "+") && take_literal(in, "-") ? -1 : 1);
}

/* A part that is absent leaves the text as it was. */
static bool take_iso_part(duration *in, const char *letter, int64_t unit, int sign)
{
    const duration before = *in;
    int64_t count = 0;
    if (take_literal(in, "-")) sign = -sign;
    const bool found = take_count(in, &count) > 0 && (unit > 1 || take_fraction(in, sign)) &&
                       take_literal(in, letter);
    if (found)
        add_units(in, count * unit, sign * second);
    else
        *in = before;
    return found;
}

static bool take_iso(duration *in, int sign)
{
    const bool days = take_iso_part(in, "D", DAY, sign);
    if (!take_literal(in, "T")) return days;
    const bool hours = take_iso_part(in, "H", HOUR, sign),
               minutes = take_iso_part(in, "M", MINUTE, sign);
    return take_iso_part(in, "S", 1, sign) || hours || minutes;
}

bool ls_parse_duration(ls_text text, double *seconds)
{
    duration in = {.rest = text};
    const int sign = take_literal(&in, "-") ? -1 : 1;
    if (!(take_literal(&in, "P") ? take_iso(&in, sign) : take_days_and_clock(&in, sign)) ||
        in.rest.length > 0 || in.overflowed)
        return false;
    char digits[LS_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%" PRId64 "e-9", in.nanoseconds);
    return ls_parse_number(ls_text_of(digits), seconds);
}
