#include <stdio.h>

#include "data/schema/schema.h"
#include "support/testing.h"

static ls_data *data;
static ls_settings *settings;
static ls_schema schema;

/* Takes both over, and keeps them for as long as the schema borrows from them. */
static ls_status infer(ls_data *rows, ls_settings *given)
{
    ls_schema_release(&schema);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
    data = rows;
    settings = given ? given : ls_settings_create();
    static const ls_split none;
    LS_TRY(ls_schema_read(data, &job_of(settings)->data, &schema, &err));
    return ls_schema_infer(&schema, &none, &err);
}

static ls_data *file_at(const char *path)
{
    ls_data *rows = ls_data_create();
    ls_data_add_files(rows, path);
    return rows;
}

static ls_data *csv(const char *text)
{
    return file_at(scratch_text("in.csv", text));
}

TEST(a_missing_number_is_matched_by_value)
{
    OK(infer(csv("x,c\n-999,-999\n-999.0,-999.0\n-9.99e2,a\n1,a\n"), SETTINGS("missing=-999")));
    assert_int_equal(schema.fields[0].all.missing, 3);
    assert_int_equal(schema.fields[1].all.missing, 1);

    ls_data *rows = ls_data_create();
    ls_data_add_floats(rows, "float", (float[]){1, -99.9F}, 2, 1);
    ls_data_add_doubles(rows, "double", (double[]){1, -99.9}, 2, 1);
    ls_data_add_doubles(rows, "code", (double[]){1, -99.9}, 2, 1);
    OK(infer(rows, SETTINGS("missing=-99.90", "categorical=code")));
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(schema.fields[i].all.missing, 1);
    assert_true(ls_number_at(ls_table_find(&schema.table, "double"), 1) == -99.9);

    OK(infer(file_at(scratch_file("idx", "\0\0\x08\1\0\0\0\2\7\xff", 10)),
             SETTINGS("missing=255")));
    assert_int_equal(schema.fields[0].all.missing, 1);
    assert_true(ls_number_at(schema.fields[0].values, 0) == 7);
}

/* 5,000 distinct numbers with leading zeros, and some words before or after them. */
static ls_data *codes(int words, bool words_first)
{
    const char *path = scratch_path("codes.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fputs("code\n", file);
    for (int i = 0; i < 5000 + words; i++) {
        const int place = words_first ? (i + 5000) % (5000 + words) : i;
        (void)fprintf(file, "%s%05d\n", place < 5000 ? "" : "C", place);
    }
    REQUIRE(fclose(file) == 0);
    return file_at(path);
}

TEST(a_type_does_not_depend_on_row_order)
{
    for (int first = 0; first < 2; first++) {
        OK(infer(codes(1000, first), NULL));
        assert_int_equal(schema.fields[0].kind, LS_CATEGORICAL);
        const ls_column *values = schema.fields[0].values;
        assert_int_equal(ls_dictionary_size(&values->words), 6000);
        const size_t word = (size_t)ls_word_at(values, first ? 5500 : 4500);
        assert_string_equal(ls_dictionary_at(&values->words, word).bytes, "04500");
        REFUSED(infer(codes(10, first), NULL), LS_BAD_DATA, "'C05000' is not a number");
    }
    OK(infer(codes(0, false), SETTINGS("missing=4500")));
    assert_int_equal(schema.fields[0].all.missing, 1);
}

static ls_data *with_cell(const char *cell)
{
    char text[200];
    (void)snprintf(text, sizeof text, "x,y\n7,0\n\"%s\",1\n\"%s\",0\n", cell, cell);
    return csv(text);
}

static ls_data *twice(const char *cell)
{
    char text[200];
    (void)snprintf(text, sizeof text, "x,y\n0,0\n\"%s\",1\n\"%s\",0\n", cell, cell);
    return csv(text);
}

TEST(money_shares_and_durations_are_numbers)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {{"$1,200.50", 1200.5},
                 {"$1,200", 1200},
                 {"7%", 0.07},
                 {"12,5 %", 0.125},
                 {"(45)", -45},
                 {"($4.50)", -4.5},
                 {"-$.5", -0.5},
                 {"$-5", -5},
                 {"1.234.567,8 \u20ac", 1234567.8},
                 {"CHF 1'200", 1200},
                 {"12 z\u0142", 12},
                 {"45-", -45},
                 {"$ -", 0},
                 {"12:30", 45000},
                 {"26:00:00.25", 93600.25},
                 {"0 days 00:00:01.500000", 1.5},
                 {"2 days", 172800},
                 {"-1 days +23:59:58.100000", -1.9},
                 {"1 day, 2:00:00", 93600},
                 {"P1DT0H1M1.5S", 86461.5}};
    static const char *const others[] = {
        "1.2.3", "10-20", "1,2,3", "12:75", "$",  "5$%", "(555) 123-4567", "192.168.1.1",
        "A1",    "5th",   "P",     "65+",   "(5", "--5", "$5 - $9"};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        OK(infer(twice(cases[i].text), NULL));
        assert_int_equal(schema.fields[0].kind, LS_NUMERIC);
        assert_true(ls_number_at(schema.fields[0].values, 1) == cases[i].value);
    }
    for (size_t i = 0; i < LS_COUNT(others); i++) {
        OK(infer(twice(others[i]), NULL));
        assert_int_equal(schema.fields[0].kind, LS_CATEGORICAL);
    }
}

TEST(a_column_has_one_unit)
{
    OK(infer(csv("x\n$1\n2 USD\n3\n"), NULL));
    REFUSED(infer(csv("x\n$1\n\u20ac2\n"), NULL), LS_BAD_DATA,
            "line 3, column 'x': '\u20ac2' is in another currency");
    REFUSED(infer(with_cell("12%"), NULL), LS_BAD_DATA,
            "line 3, column 'x': '12%' is in another unit");
    REFUSED(infer(with_cell("1:30"), NULL), LS_BAD_DATA, "another unit");
    OK(infer(with_cell("12%"), SETTINGS("categorical=x")));
    OK(infer(with_cell("12%"), SETTINGS("ignore=x")));
}

TEST(separators_in_numbers_are_read)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {{"\u22123.5", -3.5},    {"1,5", 1.5},        {"-1.234.567,8", -1234567.8},
                 {"1\u00a0234", 1234},   {"1'234.5", 1234.5}, {"12,34,567", 1234567},
                 {"\u22121e-3", -1e-3},  {"1,5E+3", 1500},    {"0,125", 0.125},
                 {"1234,567", 1234.567}, {"12\u00a0", 12}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        OK(infer(with_cell(cases[i].text), SETTINGS("numeric=x")));
        assert_true(ls_number_at(schema.fields[0].values, 1) == cases[i].value);
    }
}

TEST(a_first_line_of_data_is_a_row)
{
    static const char *const headless[] = {
        "5.1,3.5,setosa\n4.9,3.0,setosa\n6.2,2.9,virginica\n",
        "1,2,3\n4,5,6\n",
        "0.0,1.0\n0.5,2.0\n",
        "0,ann\n1,bob\n2,cy\n",
        "ann,1984\nbob,1990\ncy,2001\n",
        "?,,7\n1,2,3\n",
        "p1, red, yes\np2, red, no\np3, red, yes\np4, blue, no\n",
        "red,yes\nred,no\nblue,yes\n"};
    static const char *const headed[] = {"0,1,2,label\n0,1,2,0\n3,4,5,1\n",
                                         "0,1,2,label\n0,1,2,cat\n3,4,5,dog\n",
                                         ",0,1,2\n0,0.5,1,2\n1,3,4,5\n",
                                         "country,2019,2020\nPeru,1,2500\nChad,3,4\n",
                                         "country,2019\nPeru,1\nChad,3\n",
                                         "sample,10,20,30\na,1,2,3\nb,4,5,6\n",
                                         "0.5,17,kind\n1,2,a\n3,4,a\n5,6,b\n7,8,b\n",
                                         "name,city\nname,Rome\nann,Oslo\n"};
    for (size_t i = 0; i < LS_COUNT(headless); i++)
        REFUSED(infer(csv(headless[i]), SETTINGS("label=y")), LS_INVALID_ARGUMENT,
                "its first line was read as a row");
    for (size_t i = 0; i < LS_COUNT(headed); i++) {
        OK(infer(csv(headed[i]), NULL));
        assert_false(schema.table.headerless);
    }
}

TEST(text_that_looks_the_same_is_one_category)
{
    OK(infer(csv("city\nNew York\nNew\u00a0York\u00a0\n\u00a0\n"), NULL));
    assert_int_equal(schema.fields[0].all.distinct, 1);
    assert_int_equal(schema.fields[0].all.missing, 1);
    OK(infer(csv("city\nZ\u00fcrich\nZu\u0308rich\nZurich\n"), NULL));
    assert_int_equal(schema.fields[0].all.distinct, 2);
}

RUN_TESTS(CASE(a_missing_number_is_matched_by_value), CASE(a_type_does_not_depend_on_row_order),
          CASE(money_shares_and_durations_are_numbers), CASE(a_column_has_one_unit),
          CASE(separators_in_numbers_are_read), CASE(a_first_line_of_data_is_a_row),
          CASE(text_that_looks_the_same_is_one_category))
