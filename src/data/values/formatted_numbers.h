/* Reads numbers that are formatted for people: with separators, currencies or percent signs, or as
 * durations. */
#ifndef LS_DATA_VALUES_FORMATTED_NUMBERS_H
#define LS_DATA_VALUES_FORMATTED_NUMBERS_H

#include "base/text/text.h"

/* What a number counts: "" for nothing, "%", LS_SECONDS, or a currency. */
typedef struct ls_unit {
    char text[8];
} ls_unit;

#define LS_SECONDS "seconds"

static inline bool ls_is_currency(ls_unit unit)
{
    return unit.text[0] && strcmp(unit.text, "%") != 0 && strcmp(unit.text, LS_SECONDS) != 0;
}

/* A cell's value if the decimal mark is a point, and if it is a comma. NaN where it has none. */
typedef struct ls_decimal_values {
    double point, comma;
    ls_unit unit;
} ls_decimal_values;

/* Takes plain numbers, decimal commas, thousands separators, the typographic minus, money,
 * accountants' negatives and durations. 7% is 0.07, as a spreadsheet stores it. */
ls_decimal_values ls_read_formatted(ls_text text);

/* What a cell shows of the decimal mark. */
typedef enum ls_sign {
    LS_NO_NUMBER,
    LS_NO_MARK,    /* 12 */
    LS_ONLY_POINT, /* 1.5 and 1,234,567 */
    LS_ONLY_COMMA, /* 1,5 and 1.234.567 */
    LS_OPEN_POINT, /* 1.234 */
    LS_OPEN_COMMA, /* 1,234 */
    LS_SIGN_COUNT
} ls_sign;

ls_sign ls_sign_of(ls_decimal_values both);

static inline bool ls_looks_like_number(ls_text text)
{
    return ls_sign_of(ls_read_formatted(text)) != LS_NO_NUMBER;
}

/* Reads 13:05, 13:05:00.25, "2 days 01:30:00" as pandas, Python and databases write it, and ISO
 * 8601's P2DT1H30M. The result is the double that the seconds would give, written out. */
bool ls_parse_duration(ls_text text, double *seconds);

#endif
