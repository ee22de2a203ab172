/* Threads share the fitting of columns, and none of it depends on their count. */
#include <stdio.h>

#include "base/math/random.h"
#include "data/fit/fit.h"
#include "support/testing.h"

enum { ROWS = 12000, CODED = 40, CODES = 100 }; /* enough cells for four threads */

static unsigned draw(uint32_t stream, size_t index, unsigned count)
{
    return ls_random(ls_random_key_for(1, LS_FOR_GENERATED_DATA, stream), index, 0).v[0] % count;
}

/* The label jumps about with a code, which each of the first columns gives in its own way. */
static const char *write_table(void)
{
    const char *path = scratch_path("coded.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    for (unsigned i = 0; i < CODED; i++)
        (void)fprintf(file, "code%02u,", i);
    (void)fputs("day,kind,told,y\n", file);
    for (size_t row = 0; row < ROWS; row++) {
        const unsigned code = draw(0, row, CODES), y = draw(1, code, 2) ^ (draw(2, row, 8) == 0);
        for (unsigned i = 0; i < CODED; i++)
            (void)fprintf(file, "%u,", (code + i) % CODES);
        (void)fprintf(file, "202%u-%02u-%02u,k%u,%u,%u\n", draw(3, row, 5), 1 + draw(4, row, 12),
                      1 + draw(5, row, 28), draw(6, row, 9), 7 * y, y);
    }
    REQUIRE(fclose(file) == 0);
    return path;
}

static json_t *fit(const char *path, ls_settings *settings)
{
    static const ls_split none;
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    ls_schema schema = {0};
    json_t *description = NULL;
    OK(ls_schema_read(data, &job_of(settings)->data, &schema, &err));
    OK(ls_schema_infer(&schema, &none, &err));
    OK(ls_fit_columns(&schema, (ls_fit_options){0}, &description, &err));
    for (const ls_field *field = schema.fields; field < schema.fields + schema.count; field++)
        assert_int_equal(field->warning != NULL, strcmp(field->name, "told") == 0);
    ls_schema_release(&schema);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return description;
}

TEST(columns_are_fitted_alike_on_any_threads)
{
    const char *path = write_table();
    json_t *wanted = fit(path, SETTINGS("label=y", "threads=1"));
    const json_t *columns = json_object_get(wanted, ls_tower_settings[LS_DEEP]);
    size_t bucketized = 0;
    for (size_t i = 0; i < json_array_size(columns); i++)
        bucketized += ls_json_text_is(json_array_get(columns, i), "type", "bucketized");
    assert_int_equal(bucketized, 1024 / (CODES - 1)); /* the allowance is for the whole table */

    static const char *const threads[] = {"threads=3", "threads=64"};
    for (size_t i = 0; i < LS_COUNT(threads); i++) {
        json_t *got = fit(path, SETTINGS("label=y", threads[i]));
        assert_true(json_equal(got, wanted));
        json_decref(got);
    }
    json_decref(wanted);
}

RUN_TESTS(CASE(columns_are_fitted_alike_on_any_threads))
