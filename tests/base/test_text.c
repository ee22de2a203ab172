#include <stdio.h>
#include <stdlib.h>

#include "base/dictionary.h"
#include "support/testing.h"

TEST(numbers_parse_as_the_c_library_rounds_them)
{
    static const char *const formats[] = {"%.3f", "%.15g", "%.17g", "%.25e", "%+.0f"};
    dice from = {1, 0};
    for (size_t i = 0; i < 20000; i++) {
        char text[400];
        const double mantissa = (double)roll_float(&from) / 3;
        const double value =
            ldexp(mantissa, i % 2 ? (int)roll(&from, 60) - 20 : (int)roll(&from, 2000) - 1050);
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        (void)snprintf(text, sizeof text, formats[i % LS_COUNT(formats)], value);
        double got = 0;
        REQUIRE(ls_parse_number(ls_text_of(text), &got));
        if (got != strtod(text, NULL)) FAIL("%s gave %.17g", text, got);
        ls_format_number(value, text);
        assert_true(strtod(text, NULL) == value);
    }
}

TEST(a_digit_far_to_the_right_breaks_a_tie)
{
    char text[1200] = "9007199254740993.";
    memset(text + strlen(text), '0', 1000);
    double got = 0;
    REQUIRE(ls_parse_number(ls_text_of(text), &got) && got == 0x1p53);
    text[strlen(text)] = '1';
    REQUIRE(ls_parse_number(ls_text_of(text), &got) && got == 0x1p53 + 2);
}

TEST(only_decimals_are_numbers)
{
    static const char *const words[] = {"",     "-",   ".",   "e5",  "1e",  "1e+", "1.2.3",
                                        "0x10", "nan", "inf", "1,5", "1 2", "--1"};
    double got = 0;
    for (size_t i = 0; i < LS_COUNT(words); i++)
        assert_false(ls_parse_number(ls_text_of(words[i]), &got));
    REQUIRE(ls_parse_number(ls_text_of("-.5E1"), &got) && got == -5);
    REQUIRE(ls_parse_number(ls_text_of("1e99999999999999999999"), &got) && isinf(got));
}

TEST(numbers_are_written_briefly)
{
    char text[LS_NUMBER_TEXT_SIZE];
    ls_format_number(0.1, text);
    assert_string_equal(text, "0.1");
    ls_format_number(1e15, text);
    assert_string_equal(text, "1000000000000000");
    ls_format_number(-0.0, text);
    assert_string_equal(text, "0");
}

TEST(malformed_utf8_is_found)
{
    static const char *const bad[] = {"\x80",         "\xc0\x80",         "\xe2\x82",
                                      "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe9t"};
    for (size_t i = 0; i < LS_COUNT(bad); i++)
        assert_int_equal(ls_utf8_valid_length(bad[i], strlen(bad[i])), 0);
    assert_int_equal(ls_utf8_valid_length("a\xc3\xa9\xe6\x9d\xb1\xf0\x9f\x8c\xb5", 10), 10);
    ls_error_set(&err, LS_BAD_DATA, "'%s'", "a\n\033[2J\xff");
    assert_string_equal(err.message, "'a  [2J?'");
}

TEST(the_nearest_name_is_near)
{
    static const char *const names[] = {"income", "age", "learning-rate", "median_house_value"};
    assert_string_equal(ls_nearest_name("Incmoe", names, 4), "income");
    assert_string_equal(ls_nearest_name("learning_rate", names, 4), "learning-rate");
    assert_string_equal(ls_nearest_name("value", names, 4), "median_house_value");
    assert_null(ls_nearest_name("salary", names, 4));
}

TEST(tensorflows_names_lead_to_ours)
{
    static const char *const names[] = {"vocabulary_file", "vocabulary", "dnn-columns", "steps"};
    assert_string_equal(ls_nearest_name("vocabulary_list", names, 4), "vocabulary");
    assert_string_equal(ls_nearest_name("feature-columns", names, 4), "dnn-columns");
    assert_string_equal(ls_nearest_name("max_steps", names, 4), "steps");
    assert_null(ls_nearest_name("max_steps", names, 3));
}

TEST(a_dictionary_numbers_words_as_they_come)
{
    ls_dictionary words = {0};
    for (int i = 0; i < 2000; i++) {
        char text[16];
        (void)snprintf(text, sizeof text, "%d", i % 1000);
        assert_int_equal(ls_dictionary_find(&words, ls_text_of(text)), i < 1000 ? -1 : i % 1000);
        assert_int_equal(ls_dictionary_add(&words, ls_text_of(text)), i % 1000);
    }
    assert_string_equal(ls_dictionary_at(&words, 77).bytes, "77");
    ls_dictionary_release(&words);
}

RUN_TESTS(CASE(numbers_parse_as_the_c_library_rounds_them),
          CASE(a_digit_far_to_the_right_breaks_a_tie), CASE(only_decimals_are_numbers),
          CASE(numbers_are_written_briefly), CASE(malformed_utf8_is_found),
          CASE(the_nearest_name_is_near), CASE(tensorflows_names_lead_to_ours),
          CASE(a_dictionary_numbers_words_as_they_come))
