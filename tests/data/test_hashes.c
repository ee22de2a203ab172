/* TensorFlow's hashes, and the ids that its categorical columns give. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/encode/encoder.h"
#include "data/load/data.h"
#include "data/load/loading.h"
#include "data/values/hash.h"
#include "support/testing.h"

static uint64_t hex(const json_t *text)
{
    return strtoull(json_string_value(text), NULL, 16);
}

TEST(fingerprints_of_every_length_match)
{
    json_t *golden = load_golden("hashes.json");
    const char *digits = ls_json_text(golden, "prefix_buffer_hex");
    const json_t *wanted = json_object_get(golden, "prefix_fingerprint64");
    char *bytes = scratch_memory(strlen(digits), 1);
    for (size_t i = 0; digits[2 * i]; i++)
        bytes[i] = (char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    assert_int_equal(json_array_size(wanted), 301);
    for (size_t i = 0; i < json_array_size(wanted); i++)
        assert_int_equal(ls_hash_text((ls_text){bytes, i}), hex(json_array_get(wanted, i)));
    json_decref(golden);
}

static void write_item(FILE *file, const json_t *item)
{
    if (json_is_string(item)) (void)fputs(json_string_value(item), file);
    if (json_is_integer(item)) (void)fprintf(file, "%lld", json_integer_value(item));
    if (json_is_real(item)) (void)fprintf(file, "%.17g", json_real_value(item));
}

/* Each member is a column, whose rows are values or lists of them. */
static const char *write_csv(json_t *columns)
{
    const char *path = scratch_path("rows.csv");
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    for (void *each = json_object_iter(columns); each; each = json_object_iter_next(columns, each))
        (void)fprintf(file, "%s,", json_object_iter_key(each));
    (void)fputs("end\n", file);
    for (size_t row = 0; row < json_array_size(json_object_iter_value(json_object_iter(columns)));
         row++) {
        for (void *each = json_object_iter(columns); each;
             each = json_object_iter_next(columns, each)) {
            const json_t *cell = json_array_get(json_object_iter_value(each), row);
            write_item(file, cell);
            for (size_t i = 0; i < json_array_size(cell); i++) {
                if (i > 0) (void)fputc('|', file);
                write_item(file, json_array_get(cell, i));
            }
            (void)fputc(',', file);
        }
        (void)fputs("0\n", file);
    }
    REQUIRE(fclose(file) == 0);
    return path;
}

static bool keeps_text(const void *context, const char *column)
{
    (void)context, (void)column;
    return true;
}

static void expect_row(const ls_examples *examples, size_t row, const json_t *wanted)
{
    const int32_t *ids = ls_examples_at(examples, 0, row);
    REQUIRE(json_array_size(wanted) <= examples->widths[0]);
    for (size_t i = 0; i < examples->widths[0]; i++)
        assert_int_equal(ids[i], i < json_array_size(wanted)
                                     ? json_integer_value(json_array_get(wanted, i))
                                     : -1);
}

/* The column's name, which is TensorFlow's, must also be the one that we would give it. */
static void expect_ids(const char *path, const char *inputs, json_t *column, const json_t *wanted)
{
    json_t *list = json_pack("[o]", json_deep_copy(column));
    (void)json_object_del(json_array_get(list, 0), "name");
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, "inputs", inputs);
    set_json(settings, "linear_columns", list);
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    ls_features features;
    ls_chunks chunks;
    ls_examples examples;
    OK(ls_features_given(&job_of(settings)->data, &features, &err));
    const ls_encode_request how = {&chunks, {keeps_text}, &job_of(settings)->data, {&features}};
    OK(ls_load_chunks(data, (ls_row_filter){how.options, how.filter}, &chunks, &err));
    OK(ls_encode(&how, &examples, NULL, &err));
    assert_string_equal(features.list[0].name, ls_json_text(column, "name"));
    assert_int_equal(examples.rows, json_array_size(wanted));
    for (size_t row = 0; row < examples.rows; row++)
        expect_row(&examples, row, json_array_get(wanted, row));
    ls_examples_release(&examples);
    ls_chunks_release(&chunks);
    ls_features_release(&features);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    json_decref(list);
}

TEST(columns_give_tensorflows_ids)
{
    const char *inputs = "{\"s\": \"string_list\", \"t\": \"string_list\", \"i\": \"int64_list\", "
                         "\"k\": \"int64_list\", \"f\": \"float\", \"d\": \"string\"}";
    static const char *const sets[] = {"columns", "dense_key_columns"};
    json_t *golden = load_golden("hashes.json"), *rows = json_object_get(golden, "column_inputs");
    REQUIRE(json_object_set(rows, "d", json_object_get(golden, "dense_input_d")) == 0);
    const char *path = write_csv(rows);
    for (size_t set = 0; set < LS_COUNT(sets); set++) {
        const json_t *cases = json_object_get(golden, sets[set]);
        REQUIRE(json_array_size(cases) > 0);
        for (size_t i = 0; i < json_array_size(cases); i++)
            expect_ids(path, inputs, json_object_get(json_array_get(cases, i), "column"),
                       json_object_get(json_array_get(cases, i), "ids"));
    }
    json_decref(golden);
}

static void expect_buckets(const json_t *golden, const json_t *entry, const char *key)
{
    const json_t *sizes = json_object_get(golden, "bucket_sizes"),
                 *buckets = json_object_get(entry, "buckets");
    const uint64_t hash = ls_hash_text(ls_text_of(ls_json_text(entry, key)));
    REQUIRE(json_array_size(sizes) == json_array_size(buckets));
    for (size_t i = 0; i < json_array_size(sizes); i++)
        assert_int_equal(hash % (uint64_t)json_integer_value(json_array_get(sizes, i)),
                         json_integer_value(json_array_get(buckets, i)));
}

TEST(text_and_integers_fall_in_tensorflows_buckets)
{
    json_t *golden = load_golden("hashes.json");
    const json_t *strings = json_object_get(golden, "strings"),
                 *ints = json_object_get(golden, "ints");
    REQUIRE(json_array_size(strings) > 0 && json_array_size(ints) > 0);
    for (size_t i = 0; i < json_array_size(strings); i++)
        expect_buckets(golden, json_array_get(strings, i), "text");

    /* These go through a column, as integers are respelled on their way to the hash. */
    json_t *values = json_array(), *ids = json_array();
    for (size_t i = 0; i < json_array_size(ints); i++) {
        const json_t *entry = json_array_get(ints, i);
        expect_buckets(golden, entry, "value");
        if (ls_json_text_is(entry, "value", "-1")) continue;
        values = ls_json_push(values, json_incref(json_object_get(entry, "value")));
        ids = ls_json_push(ids,
                           json_pack("[O]", json_array_get(json_object_get(entry, "buckets"), 1)));
    }
    json_t *rows = json_pack("{so}", "n", values);
    json_t *column =
        json_pack("{ss ss ss sO}", "name", "n", "type", "hash", "key", "n", "num_buckets",
                  json_array_get(json_object_get(golden, "bucket_sizes"), 1));
    expect_ids(write_csv(rows), "{\"n\": \"int64\"}", column, ids);
    json_decref(column);
    json_decref(rows);
    json_decref(ids);
    json_decref(golden);
}

RUN_TESTS(CASE(fingerprints_of_every_length_match), CASE(columns_give_tensorflows_ids),
          CASE(text_and_integers_fall_in_tensorflows_buckets))
