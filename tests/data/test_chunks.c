/* Several threads work on the chunks of large data, and give what one would. */
#include <stdio.h>

#include "support/sample.h"

enum { COLUMNS = 120, ROWS = 24000 };

/* The rows from `first_bad` on have a negative weight. */
static ls_data *wide_rows(size_t first_bad)
{
    const char *path = scratch_path("wide.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    for (size_t column = 0; column < COLUMNS; column++)
        (void)fprintf(file, "x%zu,", column);
    (void)fputs("c,w,y\n", file);
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t column = 0; column < COLUMNS; column++)
            (void)fprintf(file, "%zu,", row * (column + 1) % 97);
        (void)fprintf(file, "c%zu,%d,%zu\n", row % 900, row < first_bad ? 1 : -1, row % 2);
    }
    REQUIRE(fclose(file) == 0);
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    return data;
}

static ls_status train(const ls_data *data, const char *threads, const char *memory,
                       ls_report **out)
{
    ls_settings *settings = SETTINGS("steps=2", "validation=0.01", "weight=w", "model=linear",
                                     "numeric_encoding=standard", threads, memory);
    ls_settings_set(settings, "cache_dir", scratch_path("cache"));
    remove_tree(scratch_path("model"));
    return train_sample(settings, scratch_path("model"), data, out);
}

TEST(the_weights_do_not_depend_on_the_threads)
{
    ls_data *data = wide_rows(ROWS);
    ls_report *one = NULL, *three = NULL;
    OK(train(data, "threads=1", "memory=1M", &one));
    OK(train(data, "threads=3", "memory=1G", &three));
    assert_string_equal(ls_report_text(one, "weights_digest"),
                        ls_report_text(three, "weights_digest"));
    ls_report_destroy(one);
    ls_report_destroy(three);
    ls_data_destroy(data);
}

TEST(the_first_bad_row_is_the_one_named)
{
    ls_data *data = wide_rows(ROWS * 2 / 3);
    REFUSED(train(data, "threads=3", "memory=1G", NULL), LS_BAD_DATA, "line 16002, column 'w'");
    ls_data_destroy(data);
}

RUN_TESTS(CASE(the_weights_do_not_depend_on_the_threads), CASE(the_first_bad_row_is_the_one_named))
