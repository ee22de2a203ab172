#include "distribute/placement/placement.h"
#include "support/testing.h"

static size_t count_or(const json_t *object, const char *key, size_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return value ? (size_t)json_integer_value(value) : fallback;
}

static size_t count_at(const json_t *object, const char *key, size_t index)
{
    return (size_t)json_integer_value(json_array_get(json_object_get(object, key), index));
}

static ls_partitioner partitioner_of(const json_t *each)
{
    const json_t *args = json_object_get(each, "args");
    if (ls_json_text_is(each, "partitioner", "FixedShards"))
        return (ls_partitioner){LS_FIXED_SHARDS, 0, count_or(args, "num_shards", 0)};
    if (ls_json_text_is(each, "partitioner", "MaxSize"))
        return (ls_partitioner){LS_MAX_SIZE, count_or(args, "max_shard_bytes", 0),
                                count_or(args, "max_shards", SIZE_MAX)};
    return (ls_partitioner){
        LS_MIN_SIZE, count_or(args, "min_shard_bytes", count_or(args, "min_slice_size", 256 << 10)),
        count_or(args, "max_shards", count_or(args, "max_partitions", 1))};
}

static size_t row_bytes_of(const json_t *each)
{
    size_t bytes = ls_json_text_is(each, "dtype", "string")
                       ? count_or(json_object_get(each, "args"), "bytes_per_string", 16)
                   : ls_json_text_is(each, "dtype", "float16") ? 2
                   : ls_json_text_is(each, "dtype", "float32") ? 4
                                                               : 8;
    for (size_t axis = 1; axis < json_array_size(json_object_get(each, "shape")); axis++)
        bytes *= count_at(each, "shape", axis);
    return bytes;
}

TEST(the_partitioners_match_tensorflow)
{
    json_t *golden = load_golden("partitioners.json");
    const json_t *cases = json_object_get(golden, "cases");
    assert_int_equal(json_array_size(cases), 179);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *each = json_array_get(cases, i);
        const size_t rows = count_at(each, "shape", 0);
        const ls_partition partition = {
            rows, ls_partitioner_count(partitioner_of(each), rows, row_bytes_of(each))};
        assert_int_equal(partition.count, count_or(each, "num_shards", 0));
        for (size_t slice = 0; slice < partition.count; slice++)
            assert_int_equal(ls_slice_size(partition, slice), count_at(each, "rows", slice));
    }
    json_decref(golden);
}

TEST(div_and_mod_match_tensorflow)
{
    json_t *golden = load_golden("partitioners.json");
    const json_t *cases = json_object_get(golden, "lookups");
    assert_int_equal(json_array_size(cases), 8);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *each = json_array_get(cases, i);
        const ls_partition partition = {count_or(each, "total_rows", 0),
                                        count_or(each, "num_shards", 1),
                                        ls_json_text_is(each, "strategy", "mod")};
        for (size_t id = 0; id < partition.rows; id++) {
            assert_int_equal(ls_locate_id(partition, id).slice, count_at(each, "shard", id));
            assert_int_equal(ls_locate_id(partition, id).row, count_at(each, "row_in_shard", id));
        }
    }
    json_decref(golden);
}

TEST(the_slices_share_out_any_run_of_ids)
{
    dice from = {1, 0};
    for (int round = 0; round < 2000; round++) {
        const ls_partition partition = {1 + roll(&from, 20), 1 + roll(&from, 8), roll(&from, 2)};
        const size_t first = roll(&from, partition.rows),
                     count = roll(&from, partition.rows - first + 1);
        size_t total = 0;
        for (size_t slice = 0; slice < partition.count; slice++) {
            const ls_range rows = ls_slice_rows_of(partition, slice, (ls_range){first, count});
            for (size_t row = rows.first; row < rows.first + rows.count; row++, total++) {
                const size_t id = ls_slice_id(partition, slice, row);
                REQUIRE(id - first < count && ls_locate_id(partition, id).slice == slice &&
                        ls_locate_id(partition, id).row == row);
            }
        }
        assert_int_equal(total, count);
    }
}

static ls_status cut(ls_settings *settings, const char *name, ls_variable_kind kind,
                     size_t mebibytes, size_t *count)
{
    ls_partitioning rules;
    ls_partition partition = {0};
    ls_status status =
        ls_partitioning_read(&job_of(settings)->placement.partition, 5, true, &rules, &err);
    ls_settings_destroy(settings);
    if (status == LS_OK)
        status = ls_partition_variable(
            &rules, &(ls_variable_spec){name, kind, mebibytes << 10, 256}, &partition, &err);
    *count = partition.count;
    return status;
}

TEST(the_settings_choose_by_the_kind_of_variable)
{
    static const struct {
        const char *setting;
        size_t table, linear, hidden; /* of 130, 65 and 1 MiB */
    } cases[] = {{"seed=0", 3, 2, 4},
                 {"partitioner=fixed:7", 7, 7, 7},
                 {"input_layer_partitioner=fixed:2", 2, 2, 4},
                 {"partitioner=min-size:1K", 5, 5, 5},
                 {"partitioner=min-size:1K:9", 9, 9, 9},
                 {"partitioner=max-size:10M", 13, 7, 1},
                 {"partitioner=max-size:10M:8", 8, 7, 1}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        size_t table = 0, linear = 0, hidden = 0;
        OK(cut(SETTINGS(cases[i].setting), "t", LS_VARIABLE_TABLE, 130, &table));
        OK(cut(SETTINGS(cases[i].setting), "linear/w", LS_VARIABLE_MATRIX, 65, &linear));
        OK(cut(SETTINGS(cases[i].setting), "dnn/w", LS_VARIABLE_MATRIX, 1, &hidden));
        REQUIRE(table == cases[i].table && linear == cases[i].linear && hidden == cases[i].hidden);
    }
}

TEST(a_bad_partitioner_is_refused)
{
    static const char *const bad[] = {"fixed",         "fixed:0",      "fixed:-1", "fixed:1.5",
                                      "fixed:2:2",     "fixed:",       "min-size", "min-size:0",
                                      "max-size:lots", "max-size:1M:", "even:2",   "3"};
    size_t count = 0;
    for (size_t i = 0; i < LS_COUNT(bad); i++) {
        ls_settings *settings = ls_settings_create();
        ls_settings_set(settings, "partitioner", bad[i]);
        REFUSED(cut(settings, "t", LS_VARIABLE_TABLE, 1, &count), LS_INVALID_ARGUMENT,
                "takes fixed:N");
    }
    REFUSED(cut(SETTINGS("partitioner=max-size:1"), "t", LS_VARIABLE_TABLE, 5, &count),
            LS_INVALID_ARGUMENT, "cuts 't' into 5120 slices");
}

RUN_TESTS(CASE(the_partitioners_match_tensorflow), CASE(div_and_mod_match_tensorflow),
          CASE(the_slices_share_out_any_run_of_ids),
          CASE(the_settings_choose_by_the_kind_of_variable), CASE(a_bad_partitioner_is_refused))
