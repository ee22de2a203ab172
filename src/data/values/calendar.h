/* The Gregorian calendar, as days since 1970 began. Years are counted from 1 March, which puts each
 * leap day at the end of its year. */
#ifndef LS_DATA_VALUES_CALENDAR_H
#define LS_DATA_VALUES_CALENDAR_H

#include <stdint.h>

typedef struct ls_date {
    int64_t year;
    int month, day; /* from 1 */
} ls_date;

/* For a year from 1 on. */
static inline int64_t ls_days_of_date(ls_date when)
{
    const int64_t year = when.year - (when.month < 3), month = (when.month + 9) % 12;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + when.day -
           719469;
}

/* Divides, rounding down, and leaves the remainder in `*value`. */
static inline int64_t ls_take_whole(int64_t *value, int64_t unit)
{
    const int64_t rest = *value % unit, whole = *value / unit - (rest < 0);
    *value = rest < 0 ? rest + unit : rest;
    return whole;
}

static inline ls_date ls_date_of_days(int64_t days)
{
    int64_t day = days + 719468;
    const int64_t era = ls_take_whole(&day, 146097);
    const int64_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= 365 * year + year / 4 - year / 100;
    const int64_t month = (5 * day + 2) / 153;
    return (ls_date){.year = 400 * era + year + (month >= 10),
                     .month = (int)((month + 2) % 12 + 1),
                     .day = (int)(day - (153 * month + 2) / 5 + 1)};
}

#endif
