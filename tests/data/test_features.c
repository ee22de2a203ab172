#include "data/encode/encoder.h"
#include "data/fit/fit.h"

#include "support/testing.h"

static ls_features features;
static ls_examples examples;

/* JSON with single quotes, which are easier to read in C. */
static json_t *json_of(const char *text)
{
    char *copy = scratch_memory(strlen(text) + 1, 1);
    for (size_t i = 0; text[i]; i++)
        copy[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    json_t *parsed = json_loads(copy, 0, NULL);
    REQUIRE(parsed);
    return parsed;
}

static bool holds_all(const void *context, const char *column)
{
    (void)context, (void)column;
    return true;
}

/* With the columns given or, if they are NULL, fitted to the first `fitted_rows`. */
static ls_status encode(const char *csv, const char *columns, size_t fitted_rows)
{
    ls_features_release(&features);
    ls_examples_release(&examples);
    ls_data *data = ls_data_create();
    ls_data_add_files(data, scratch_text("in.csv", csv));
    ls_settings *settings = SETTINGS("numeric_encoding=standard");
    json_t *given = columns ? json_of(columns) : NULL;
    set_json(settings, "dnn_columns", given);
    json_decref(given);
    json_t *list = NULL;
    ls_schema schema;
    ls_status status = ls_schema_read(data, &job_of(settings)->data, &schema, &err);
    ls_split split = {scratch_memory(schema.chunks.rows + 1, sizeof(uint32_t))};
    for (size_t row = fitted_rows; !columns && row < schema.chunks.rows; row++)
        split.held[split.count++] = (uint32_t)row;
    if (status == LS_OK) status = ls_schema_infer(&schema, &split, &err);
    list = json_incref(schema.given.description);
    if (status == LS_OK && !list)
        status = ls_fit_columns(&schema, (ls_fit_options){0}, &list, &err);
    if (status == LS_OK) status = ls_features_parse(list, &features, &err);
    if (status == LS_OK)
        status = ls_encode(
            &(ls_encode_request){&schema.chunks, {holds_all}, schema.options, {&features}},
            &examples, NULL, &err);
    json_decref(list);
    ls_schema_release(&schema);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    return status;
}

static void expect_ids(size_t feed, const int32_t *wanted)
{
    for (size_t row = 0; row < examples.rows; row++)
        assert_int_equal(*(int32_t *)ls_examples_at(&examples, feed, row), wanted[row]);
}

TEST(fitted_columns_use_only_the_training_rows)
{
    OK(encode("x,c,id,blank\n1,b,p,\n3, b,q,\nNA,a,r,\n2,a,s,\n2,z,t,\n1e30,z,t,\n2,,t,\n", NULL,
              5));
    assert_int_equal(features.count, 2);
    assert_string_equal(features.list[0].name, "c_embedding");
    expect_ids(0, (int32_t[]){1, 1, 0, 0, 2, 2, -1});
    const double wanted[][2] = {{-M_SQRT2, 0}, {M_SQRT2, 0}, {0, 1}, {0, 0}, {0, 0}, {10, 0}};
    for (size_t i = 0; i < 2 * LS_COUNT(wanted); i++)
        CLOSE(((float *)ls_examples_at(&examples, 1, i / 2))[i % 2], wanted[i / 2][i % 2], 1e-6);
}

TEST(a_constant_column_becomes_zeros)
{
    OK(encode("x\n0.1\n0.1\n0.1\n", NULL, 3));
    CLOSE(*(float *)ls_examples_at(&examples, 0, 2), 0, 1e-12);
}

TEST(explicit_columns_follow_tensorflow)
{
    const char *csv = "x,y\n-1,0\n0,0\n2,0\n3,0\n,0\n";
    OK(encode(csv, "[{'type':'bucketized','key':'x','boundaries':[0,2.5]}]", 0));
    expect_ids(0, (int32_t[]){0, 1, 1, 2, 2});
    OK(encode(csv, "[{'type':'indicator','of':{'type':'identity','key':'x','num_buckets':3}}]", 0));
    expect_ids(0, (int32_t[]){-1, 0, 2, -1, -1});
    OK(encode(csv,
              "[{'type':'embedding','dimension':2,'of':"
              "{'type':'identity','key':'x','num_buckets':3,'default_value':1}}]",
              0));
    expect_ids(0, (int32_t[]){-1, 0, 2, 1, -1});
    OK(encode(csv,
              "[{'type':'indicator','of':{'type':'vocabulary','key':'x','vocabulary':[3,'0']}}]",
              0));
    expect_ids(0, (int32_t[]){-1, 1, -1, 0, -1});

    REFUSED(encode(csv,
                   "[{'type':'embedding','dimension':2,'of':{'type':'identity','key':'x','num_"
                   "buckets':3}}]",
                   0),
            LS_BAD_DATA, "line 5, column 'x': 3 is not a whole number from 0 to 2");
    REFUSED(encode(csv, "[{'type':'numeric','key':'x'}]", 0), LS_BAD_DATA,
            "line 6, column 'x': the value is missing");
}

TEST(mistakes_in_columns_are_named)
{
    static const char *const cases[][2] = {
        {"[]", "at least one column"},
        {"[{'type':'numerc','key':'x'}]",
         "column 1: unknown type 'numerc'; did you mean 'numeric'?"},
        {"[{'type':'numeric','kye':'x'}]", "did you mean 'key'?"},
        {"[{'type':'numeric','key':'x'},{'type':'numeric','key':'x'}]",
         "two feature columns are named 'x'"},
        {"[{'type':'bucketized','key':'x','boundaries':[2,2]}]", "rising numbers"},
        {"[{'type':'identity','key':'x','num_buckets':2}]",
         "only inside an embedding or an indicator"},
        {"[{'type':'embedding','of':{'type':'identity','key':'x','num_buckets':2}}]",
         "'dimension' must be"},
        {"[{'type':'indicator','of':{'type':'numeric','key':'x'}}]", "'of' must be"},
        {"[{'type':'indicator','of':{'type':'vocabulary','key':'x','vocabulary':['a','a']}}]",
         "twice"}};
    for (size_t i = 0; i < LS_COUNT(cases); i++)
        REFUSED(encode("x\n1\n", cases[i][0], 0), LS_INVALID_ARGUMENT, cases[i][1]);
}

RUN_TESTS(CASE(fitted_columns_use_only_the_training_rows), CASE(a_constant_column_becomes_zeros),
          CASE(explicit_columns_follow_tensorflow), CASE(mistakes_in_columns_are_named))
