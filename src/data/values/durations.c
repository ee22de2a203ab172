#include "data/values/durations.h"

#include <inttypes.h>
#include <stdio.h>

static const int64_t second = 1000000000; /* in nanoseconds */
enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

typedef struct duration {
    ls_text rest;
    int64_t nanoseconds;
    bool overflowed;
} duration;

static bool take(duration *in, const char *prefix)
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

static void add(duration *in, int64_t count, int64_t unit)
{
    int64_t part = 0;
    in->overflowed |= __builtin_mul_overflow(count, unit, &part) ||
                      __builtin_add_overflow(in->nanoseconds, part, &in->nanoseconds);
}

static bool take_fraction(duration *in, int sign)
{
    if (!take(in, ".")) return true;
    int64_t fraction = 0, unit = sign * second;
    const size_t digits = take_count(in, &fraction);
    for (size_t i = 0; i < digits; i++)
        unit /= 10;
    add(in, fraction, unit);
    return digits > 0 && digits <= 9;
}

static bool take_clock(duration *in, int sign)
{
    int64_t hours = 0, minutes = 0, seconds = 0;
    if (take_count(in, &hours) == 0 || !take(in, ":") || take_count(in, &minutes) != 2)
        return false;
    if (take(in, ":") && (take_count(in, &seconds) != 2 || !take_fraction(in, sign))) return false;
    add(in, hours * HOUR + minutes * MINUTE + seconds, sign * second);
    return minutes < 60 && seconds < 60;
}

/* The days have a sign of their own: "-1 days +23:00:00" is an hour back. */
static bool take_days_and_clock(duration *in, int sign)
{
    const ls_text start = in->rest;
    int64_t days = 0;
    if (take_count(in, &days) == 0 || !take(in, " day")) {
        in->rest = start;
        return take_clock(in, sign);
    }
    add(in, days * DAY, sign * second);
    (void)take(in, "s");
    if (in->rest.length == 0) return true;
    (void)take(in, ",");
    if (!take(in, " ")) return false;
    return take_clock(in, !take(in, "+") && take(in, "-") ? -1 : 1);
}

/* A part that is absent leaves the text as it was. */
static bool take_iso_part(duration *in, const char *letter, int64_t unit, int sign)
{
    const duration before = *in;
    int64_t count = 0;
    if (take(in, "-")) sign = -sign;
    const bool found =
        take_count(in, &count) > 0 && (unit > 1 || take_fraction(in, sign)) && take(in, letter);
    if (found)
        add(in, count * unit, sign * second);
    else
        *in = before;
    return found;
}

static bool take_iso(duration *in, int sign)
{
    const bool days = take_iso_part(in, "D", DAY, sign);
    if (!take(in, "T")) return days;
    const bool hours = take_iso_part(in, "H", HOUR, sign),
               minutes = take_iso_part(in, "M", MINUTE, sign);
    return take_iso_part(in, "S", 1, sign) || hours || minutes;
}

bool ls_parse_duration(ls_text text, double *seconds)
{
    duration in = {.rest = text};
    const int sign = take(&in, "-") ? -1 : 1;
    if (!(take(&in, "P") ? take_iso(&in, sign) : take_days_and_clock(&in, sign)) ||
        in.rest.length > 0 || in.overflowed)
        return false;
    char digits[LS_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%" PRId64 "e-9", in.nanoseconds);
    return ls_parse_number(ls_text_of(digits), seconds);
}
