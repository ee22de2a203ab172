/* Dates and times in text, and the numbers that a model takes from them. */
#ifndef LS_DATA_TABLE_DATES_H
#define LS_DATA_TABLE_DATES_H

#include "data/table/table.h"

typedef enum ls_date_part {
    LS_NO_DATE,
    LS_DATE_TIME,    /* days since 1970 began, with a fraction */
    LS_DATE_MONTH,   /* from 0 */
    LS_DATE_DAY,     /* of the month, from 0 */
    LS_DATE_WEEKDAY, /* from 0, which is Monday */
    LS_DATE_HOUR,
    LS_DATE_PART_COUNT
} ls_date_part;

/* Of a date that does not start with a year of four digits, such as 01/02/24. */
typedef enum ls_date_order {
    LS_ORDER_UNKNOWN,
    LS_DAY_FIRST,
    LS_MONTH_FIRST,
    LS_YEAR_FIRST,
    LS_DATE_ORDER_COUNT
} ls_date_order;

extern const char *const ls_date_part_names[LS_DATE_PART_COUNT];
extern const char *const ls_date_order_names[LS_DATE_ORDER_COUNT];

/* False if the text is no date. With no order, so is one that could be two. */
bool ls_parse_date(ls_text text, ls_date_order order, double parts[LS_DATE_PART_COUNT]);

/* Whether it is a date with an offset, or in UTC. */
bool ls_is_zoned_date(ls_text text, ls_date_order order);

bool ls_is_missing_date(const ls_table *table, ls_text text);

typedef struct ls_date_style {
    ls_date_order order;
    bool utc; /* the month, day and hour are UTC's, and not those written */
} ls_date_style;

/* A column of numbers in the arena, with NaN for a missing date. */
ls_status ls_date_numbers(const ls_table *table, const ls_column *categories, ls_date_part part,
                          ls_date_style style, ls_arena *arena, const ls_column **out,
                          ls_error *err);

#endif
