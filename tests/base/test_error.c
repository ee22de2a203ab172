#include <stdio.h>

#include "base/error.h"
#include "support/testing.h"

static void assert_field(const ls_error *error, ls_error_field field, const char *wanted)
{
    char text[sizeof error->message];
    assert_int_equal(ls_error_get(error, field, text, sizeof text), wanted != NULL);
    assert_string_equal(text, wanted ? wanted : "");
}

static const char *as_keyword(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "seed") == 0 ? NULL : name;
}

TEST(fields_survive_a_prefix_and_a_copy)
{
    ls_error error;
    ls_error_set(&error, LS_BAD_DATA, "'%.*s' is no number; give --%s skip", 3, "abcdef",
                 "on_bad_row");
    ls_error_prefix(&error, "{file:%s}, line {line:%d}, column '{column:%s}'", "a.csv", 12, "age");
    ls_error_prefix(&error, "{peer:%s}", "worker 1");
    error = ls_error_clean_copy(&error);
    assert_string_equal(error.message, "worker 1: a.csv, line 12, column 'age': 'abc' is no "
                                       "number; give --on-bad-row skip");
    assert_field(&error, LS_ERROR_PEER, "worker 1");
    assert_field(&error, LS_ERROR_FILE, "a.csv");
    assert_field(&error, LS_ERROR_LINE, "12");
    assert_field(&error, LS_ERROR_COLUMN, "age");
    assert_field(&error, LS_ERROR_VALUE, "abc");
    assert_field(&error, LS_ERROR_OPTION, "on_bad_row");
    assert_field(&error, LS_ERROR_ADVICE, "give --on-bad-row skip");
    assert_field(&error, LS_ERROR_ROW, NULL);
    ls_error_drop_advice(&error);
    assert_field(&error, LS_ERROR_OPTION, NULL);
    assert_string_equal(strrchr(error.message, '\''), "' is no number");
}

TEST(users_text_is_never_a_field)
{
    ls_error error;
    ls_error_set(&error, LS_BAD_DATA, "%s, as {text:--list} shows", "--a_b {file:x}; '%s'");
    ls_error_spell_options(&error, as_keyword, NULL);
    assert_string_equal(error.message, "--a_b {file:x}; '%s', as --list shows");
    for (ls_error_field field = LS_ERROR_OPTION; field <= LS_ERROR_ADVICE; field++)
        assert_field(&error, field, NULL);

    ls_error_set(&error, LS_BAD_DATA, "--epochs is wrong");
    (void)snprintf(error.message, sizeof error.message, "my own message");
    assert_field(&error, LS_ERROR_OPTION, NULL);
}

TEST(a_front_spells_options_its_own_way)
{
    ls_error error;
    ls_error_set(&error, LS_INVALID_ARGUMENT,
                 "--batch-size and --seed clash in {file:%s}; --hidden-units may help", "--job");
    ls_error_spell_options(&error, as_keyword, NULL);
    assert_string_equal(error.message,
                        "batch_size and --seed clash in --job; hidden_units may help");
    assert_field(&error, LS_ERROR_FILE, "--job");
    assert_field(&error, LS_ERROR_ADVICE, "hidden_units may help");
}

TEST(a_long_message_is_cut_with_its_fields)
{
    char name[3000] = {0}, found[sizeof name];
    memset(name, 'x', sizeof name - 1);
    ls_error error;
    ls_error_set(&error, LS_IO_ERROR, "no {file:%s}; give --%s", name, "a_b");
    ls_error_append(&error, " or --seed");
    assert_true(ls_error_get(&error, LS_ERROR_FILE, found, sizeof found));
    assert_string_equal(found, error.message + strlen("no "));
    assert_in_range(strlen(found), 900, sizeof error.message);
    assert_field(&error, LS_ERROR_OPTION, NULL);
    assert_int_equal(sizeof error, 1024);
}

RUN_TESTS(CASE(fields_survive_a_prefix_and_a_copy), CASE(users_text_is_never_a_field),
          CASE(a_front_spells_options_its_own_way), CASE(a_long_message_is_cut_with_its_fields))
