/* Knows times that are written as numbers, such as 1640995200 or 20220101. An id or an amount can
 * have the same digits, so the column's name must speak of a time too. */
#ifndef LS_DATA_VALUES_NUMERIC_TIMES_H
#define LS_DATA_VALUES_NUMERIC_TIMES_H

#include <math.h>
#include <stdbool.h>

bool ls_is_time_name(const char *name);

/* For a column of times with this range: the latest that its notation holds. Otherwise NaN. */
double ls_latest_time(const char *name, double least, double greatest);

static inline bool ls_holds_times(const char *name, double least, double greatest)
{
    return !isnan(ls_latest_time(name, least, greatest));
}

#endif
