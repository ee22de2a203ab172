#include <stdio.h>
#include <time.h>

#include "data/table/dates.h"
#include "support/testing.h"

static double days_of(const char *text, ls_date_order order)
{
    double parts[LS_DATE_PART_COUNT];
    return ls_parse_date(ls_text_of(text), order, parts) ? parts[LS_DATE_TIME] : -1;
}

TEST(parts_agree_with_the_c_library)
{
    dice luck = {7};
    for (int i = 0; i < 3000; i++) {
        const time_t moment =
            ((time_t)roll(&luck, 200000) - 100000) * 86400 + (time_t)roll(&luck, 86400);
        struct tm wanted;
        char text[64];
        double parts[LS_DATE_PART_COUNT];
        REQUIRE(strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&moment, &wanted)) > 0);
        REQUIRE(ls_parse_date(ls_text_of(text), LS_ORDER_UNKNOWN, parts));
        CLOSE(parts[LS_DATE_TIME] * 86400, moment, 1e-14);
        CLOSE(parts[LS_DATE_MONTH], wanted.tm_mon, 0);
        CLOSE(parts[LS_DATE_DAY], wanted.tm_mday - 1, 0);
        CLOSE(parts[LS_DATE_WEEKDAY], (wanted.tm_wday + 6) % 7, 0);
        CLOSE(parts[LS_DATE_HOUR], wanted.tm_hour, 0);
    }
}

TEST(many_spellings_give_one_moment)
{
    static const char *const spellings[] = {"2024-03-15 18:00",
                                            "2024/3/15 18:00:00.000",
                                            "2024-03-15T18:00:00Z",
                                            "2024-03-15 20:30:00+02:30",
                                            "2024-03-15 13:00 -05",
                                            "15.03.2024 18:00",
                                            "3/15/24 6:00 PM",
                                            "15-Mar-24 18:00",
                                            "March 15, 2024, 6:00pm",
                                            "15 March 2024 18:00 UTC",
                                            "Fri, 15 Mar 2024 18:00:00 GMT",
                                            "2024-03-15  18:00:00 +0000 UTC"};
    for (size_t i = 0; i < LS_COUNT(spellings); i++)
        CLOSE(days_of(spellings[i], LS_ORDER_UNKNOWN), 19797.75, 1e-14);
    CLOSE(days_of("1/2/1970 12:00 AM", LS_MONTH_FIRST), 1, 0);
    CLOSE(days_of("1/2/1970", LS_DAY_FIRST), 31, 0);
}

TEST(other_text_is_no_date)
{
    static const char *const others[] = {"",
                                         "2023-02-29",
                                         "2024-13-01",
                                         "1.2.10",
                                         "10-11-12",
                                         "2024-03",
                                         "2024-03/15",
                                         "12 13 2024",
                                         "2024-03-15 25:00",
                                         "2024-03-15x",
                                         "555-12-1234",
                                         "01/02/2024",
                                         "may may 2024"};
    for (size_t i = 0; i < LS_COUNT(others); i++)
        if (days_of(others[i], LS_ORDER_UNKNOWN) != -1) FAIL("'%s' was read as a date", others[i]);
}

RUN_TESTS(CASE(parts_agree_with_the_c_library), CASE(many_spellings_give_one_moment),
          CASE(other_text_is_no_date))
