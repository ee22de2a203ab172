/* Rounds numbers to decimal digits. */
#ifndef LS_BASE_TEXT_DIGITS_H
#define LS_BASE_TEXT_DIGITS_H

#include <stdio.h>
#include <stdlib.h>

/* The nearest number of so many significant decimal digits, up to 17. Any locale will do, as the
 * same one writes and reads. */
static inline double ls_round_to_digits(double value, int digits)
{
    char text[48];
    (void)snprintf(text, sizeof text, "%.*e", digits - 1, value);
    return strtod(text, NULL);
}

/* The number with the fewest digits that rounds to this float: most likely, the one that was typed.
 */
static inline double ls_float_as_typed(float stored)
{
    int digits = 1;
    while (digits < 9 && (float)ls_round_to_digits((double)stored, digits) != stored)
        digits++;
    return ls_round_to_digits((double)stored, digits);
}

#endif
