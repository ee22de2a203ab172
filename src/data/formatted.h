/* Numbers as people and spreadsheets dress them. */
#ifndef LS_DATA_FORMATTED_H
#define LS_DATA_FORMATTED_H

#include "base/text.h"

/* A cell's value if the decimal mark is a point, and if it is a comma. NaN where it has none. */
typedef struct ls_readings {
    double point, comma;
} ls_readings;

/* Takes plain numbers, decimal commas, thousands separators and the typographic minus. */
ls_readings ls_read_formatted(ls_text text);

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

ls_sign ls_sign_of(ls_readings readings);

/* Also true of "$1,200.50", "12%" and "(45)". Those are never read, because a column may mix
 * currencies, 12% may be 12 or 0.12, and brackets may mark a note. */
bool ls_looks_like_number(ls_text text);

#endif
