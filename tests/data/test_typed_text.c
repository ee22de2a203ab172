#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "data/values/typed_text.h"
#include "support/testing.h"

static ls_spelling room;

static void expect_text(ls_text got, const char *wanted)
{
    if (got.length != strlen(wanted) || memcmp(got.bytes, wanted, got.length) != 0)
        FAIL("'%.*s' is not '%s'", (int)got.length, got.bytes, wanted);
}

static double widen_plainly(float value)
{
    char text[32];
    for (int digits = 1;; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, (double)value);
        if (strtof(text, NULL) == value) return strtod(text, NULL);
    }
}

TEST(a_float_becomes_the_double_of_its_shortest_text)
{
    dice from = {1, 0};
    for (int i = 0; i < 60000; i++) {
        const uint32_t bits = (uint32_t)roll(&from, 0x7f800000) | 1;
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        if (i % 3 == 1) value = roll_float(&from) * 1000;
        if (i % 3 == 2) value = (float)((double)roll(&from, 100000) / 1000);
        if (ls_widen_float(value) != widen_plainly(value)) FAIL("%a", (double)value);
    }
    /* At 2^87, the nearest decimal of eight digits is another float, but the one above is not. */
    const double cases[] = {0.1, -1.35, 0, 16777216, 123456790, 3.4028235e38, 1e-45, 1.5474251e26};
    for (size_t i = 0; i < LS_COUNT(cases); i++)
        assert_true(ls_widen_float((float)cases[i]) == cases[i]);
    assert_true(isnan(ls_widen_float(NAN)) && isinf(ls_widen_float(-INFINITY)));
}

TEST(numbers_are_spelt_as_everywhere_else)
{
    dice from = {2, 0};
    for (int i = 0; i < 30000; i++) {
        const double digits = (double)roll(&from, (size_t)1 << (1 + roll(&from, 31)));
        const double value = (i % 2 ? -digits : digits) * (i % 5 ? 1 : 1000003.0 * 4099) /
                             pow(10, (double)roll(&from, 20));
        char wanted[LS_NUMBER_TEXT_SIZE];
        ls_format_number(value, wanted);
        expect_text(ls_spell_number(value, &room), wanted);
    }
    expect_text(ls_spell_number((double)NAN, &room), "");
    expect_text(ls_spell_number(-(double)INFINITY, &room), "-inf");
    expect_text(ls_spell_integer(UINT64_MAX, false, &room), "18446744073709551615");
}

TEST(decimals_keep_every_digit)
{
    expect_text(ls_spell_decimal(&(int32_t){-1250}, 4, 2, &room), "-12.50");
    expect_text(ls_spell_decimal(&(int32_t){5}, 4, 3, &room), "0.005");
    expect_text(ls_spell_decimal(&(int32_t){0}, 4, -3, &room), "0");
    expect_text(ls_spell_decimal(&(int64_t){-0x100000000}, 8, -2, &room), "-429496729600");
    expect_text(ls_spell_decimal((int64_t[]){0, 1}, 16, 1, &room), "1844674407370955161.6");
    const int64_t least[] = {0, 0, 0, INT64_MIN};
    expect_text(ls_spell_decimal(least, 32, 0, &room),
                "-57896044618658097711785492504343953926634992332820282019728792003956564819968");
    assert_int_equal(ls_spell_decimal(least, 32, -LS_LARGEST_SCALE, &room).length, 178);
    assert_int_equal(ls_spell_decimal(least, 32, LS_LARGEST_SCALE, &room).length, 103);
}

TEST(times_agree_with_the_c_library)
{
    dice from = {3, 0};
    for (int i = 0; i < 20000; i++) {
        const time_t seconds =
            ((time_t)roll(&from, 600000) - 300000) * 86400 + (time_t)roll(&from, 86400);
        struct tm parts;
        char wanted[32];
        REQUIRE(strftime(wanted, sizeof wanted, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts)));
        expect_text(ls_spell_time(seconds * 1000, 3, LS_UNIVERSAL, &room), wanted);
    }
    expect_text(ls_spell_time(-1, 9, LS_LOCAL, &room), "1969-12-31T23:59:59.999999999");
    expect_text(ls_spell_time(600250000, 6, LS_TIME, &room), "00:10:00.25");
    expect_text(ls_spell_time(951782400, 0, LS_DATE, &room), "2000-02-29");
    expect_text(ls_spell_time(INT64_MAX, 0, LS_LOCAL, &room), "+292277026596-12-04T15:30:07");
    expect_text(ls_spell_time(INT64_MIN, 9, LS_LOCAL, &room), "1677-09-21T00:12:43.145224192");
}

TEST(only_bytes_that_are_not_text_are_escaped)
{
    static const char bytes[] = "\xff\xc3\xa9\0\0a\xc3";
    ls_buffer text = {0};
    REQUIRE(ls_append_escaped(&text, (ls_text){bytes, sizeof bytes - 1}));
    expect_text((ls_text){text.data, text.size}, "\\xff\xc3\xa9\\x00\\x00a\\xc3");
    ls_buffer_release(&text);
}

RUN_TESTS(CASE(a_float_becomes_the_double_of_its_shortest_text),
          CASE(numbers_are_spelt_as_everywhere_else), CASE(decimals_keep_every_digit),
          CASE(times_agree_with_the_c_library), CASE(only_bytes_that_are_not_text_are_escaped))
