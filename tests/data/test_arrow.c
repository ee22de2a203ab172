#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "support/cells.h"
#include "support/expect.h"
#include "support/sample.h"

typedef struct column {
    struct ArrowSchema schema;
    struct ArrowArray array;
    const void *buffers[5];
    struct ArrowSchema *schemas[8];
    struct ArrowArray *arrays[8];
} column;

static int unreleased;

static column *make(const char *format, int64_t length, const void *values, const void *more)
{
    column *own = scratch_memory(1, sizeof *own);
    *own = (column){{format, "a", .children = own->schemas},
                    {length, .n_buffers = 3, .buffers = own->buffers, .children = own->arrays},
                    {NULL, values, more}};
    return own;
}

static column *with_nulls(column *own, const char *valid_bits)
{
    own->array.null_count = -1;
    own->buffers[0] = valid_bits;
    return own;
}

static column *skipping(column *own, int64_t count)
{
    own->array.offset += count;
    own->array.length -= count;
    return own;
}

static column *with_child(column *own, const char *name, column *child)
{
    child->schema.name = name;
    own->schemas[own->schema.n_children++] = &child->schema;
    own->arrays[own->array.n_children++] = &child->array;
    return own;
}

static column *with_dictionary(column *own, column *words)
{
    own->schema.dictionary = &words->schema;
    own->array.dictionary = &words->array;
    return own;
}

static column *batch_of(const char *name, column *only)
{
    return with_child(make("+s", only->array.length, NULL, NULL), name, only);
}

/* It hands out the rows of one batch in slices, and then ends or fails. */
typedef struct producer {
    const column *batch;
    int64_t next, slice;
    int failure;
} producer;

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
    unreleased--;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
    unreleased--;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
    unreleased--;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    *out = ((const producer *)stream->private_data)->batch->schema;
    out->release = release_schema;
    unreleased++;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    producer *own = stream->private_data;
    *out = own->batch->array;
    if (own->next >= out->length) return own->failure;
    out->offset += own->next;
    out->length = out->length - own->next < own->slice ? out->length - own->next : own->slice;
    out->release = release_array;
    own->next += own->slice;
    unreleased++;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "the disk is gone";
}

static ls_data *add(ls_data *data, producer own)
{
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &own};
    unreleased++;
    ls_data_add_arrow(data, &stream);
    assert_null(stream.release);
    return data;
}

static ls_data *data_of(const column *batch)
{
    return add(ls_data_create(), (producer){batch, .slice = 2});
}

static ls_status load(column *only)
{
    return load_data(data_of(batch_of("a", only)), NULL);
}

#define READS(only, wanted) (OK(load(only)), CELLS("a", wanted))

TEST(numbers_keep_their_digits)
{
    READS(make("c", 2, (int8_t[]){-128, 127}, NULL), "-128,127");
    READS(make("C", 1, (uint8_t[]){255}, NULL), "255");
    READS(make("s", 1, (int16_t[]){-300}, NULL), "-300");
    READS(make("S", 1, (uint16_t[]){65535}, NULL), "65535");
    READS(make("I", 1, (uint32_t[]){UINT32_MAX}, NULL), "4294967295");
    READS(make("l", 2, (int64_t[]){INT64_MIN, 9007199254740993}, NULL),
          "-9223372036854775808,9007199254740993");
    READS(make("L", 1, (uint64_t[]){UINT64_MAX}, NULL), "18446744073709551615");
    READS(make("e", 4, (uint16_t[]){0xc100, 1, 0x7c00, 0x7e00}, NULL), "-2.5,5.9604645e-08,inf,");
    READS(make("f", 3, (float[]){0.1F, 40, NAN}, NULL), "0.1,40,");
    READS(make("g", 2, (double[]){0.1 + 0.2, -0.0}, NULL), "0.30000000000000004,0");
    READS(make("d:9,2", 2, (int64_t[]){-150, -1, 7, 0}, NULL), "-1.50,0.07");
    READS(make("d:9,1,32", 2, (int32_t[]){15, 2}, NULL), "1.5,0.2");
    READS(make("i", 1, &"\0\1\1\0\0"[1], NULL), "257");
}

TEST(times_are_iso_8601)
{
    READS(make("tdD", 2, (int32_t[]){-1, 19782}, NULL), "1969-12-31,2024-02-29");
    READS(make("tdm", 1, (int64_t[]){86400000}, NULL), "1970-01-02");
    READS(make("tss:", 1, (int64_t[]){61}, NULL), "1970-01-01T00:01:01");
    READS(make("tsu:Asia/Tokyo", 1, (int64_t[]){1500000}, NULL), "1970-01-01T00:00:01.5Z");
    READS(make("ttm", 2, (int32_t[]){0, 3600001}, NULL), "00:00:00,01:00:00.001");
    READS(make("tDm", 1, (int64_t[]){-1500}, NULL), "-1.5");
    READS(make("tiM", 1, (int32_t[]){1}, NULL), "2592000");
    READS(make("tiD", 1, (int32_t[]){1, -500}, NULL), "86399.5");
    READS(make("tin", 1, (int32_t[]){0, 2, 7, 0}, NULL), "172800.000000007");
}

static column *words(void)
{
    static const int32_t offsets[] = {0, 3, 3, 7, 9};
    return make("u", 4, offsets, "redblue\xff!");
}

static column *views(int32_t buffer, int32_t start)
{
    static const int64_t sizes[] = {0, 16};
    int32_t *cells = scratch_memory(8, sizeof *cells);
    memcpy(cells, "\x0c\0\0\0twelve bytes", 16);
    memcpy(cells + 4, (int32_t[]){14, 0, buffer, start}, 16);
    column *own = make("vu", 2, cells, NULL);
    own->array.n_buffers = 5;
    own->buffers[3] = "..fourteen bytes";
    own->buffers[4] = sizes;
    return own;
}

TEST(text_comes_in_every_layout)
{
    READS(words(), "red,,blue,\\xff!");
    READS(make("Z", 2, (int64_t[]){0, 0, 0}, NULL), ",");
    READS(make("w:2", 2, "abc\0", NULL), "ab,c\\x00");
    READS(views(1, 2), "twelve bytes,fourteen bytes");
    READS(with_dictionary(with_nulls(make("c", 4, (int8_t[]){1, 99, 1, 0}, NULL), "\x0d"),
                          skipping(with_nulls(words(), "\x0d"), 1)),
          "blue,,blue,");
}

TEST(nulls_and_offsets_count_at_every_level)
{
    READS(make("n", 3, NULL, NULL), ",,");
    READS(skipping(with_nulls(make("b", 11, "\x80\x02", NULL), "\xff\x06"), 6),
          "false,true,,true,false");
    column *values = skipping(make("i", 5, (int32_t[]){0, 1, 2, 3, 4}, NULL), 1);
    OK(load_data(data_of(skipping(with_nulls(batch_of("a", values), "\x0b"), 1)), NULL));
    CELLS("a", "2,,4");
}

TEST(lists_are_joined_by_the_separator)
{
    column *items =
        skipping(with_nulls(make("s", 7, (int16_t[]){0, 1, 2, 3, 4, 5, 6}, NULL), "\x5f"), 1);
    column *lists = with_child(make("+l", 5, (int32_t[]){0, 1, 3, 3, 3, 6}, NULL), "", items);
    READS(skipping(with_nulls(lists, "\x17"), 1), "2|3,,,4||6");
    READS(skipping(with_child(make("+w:2", 3, NULL, NULL), "", items), 1), "3|4,|6");
    READS(with_child(make("+vL", 2, (int64_t[]){2, 0}, (int64_t[]){1, 3}), "", items), "3,1|2|3");

    column *keys = with_dictionary(make("S", 2, (uint16_t[]){2, 0}, NULL), words());
    const column *tags =
        batch_of("a", with_child(make("+L", 1, (int64_t[]){0, 2}, NULL), "", keys));
    OK(load_data(data_of(tags), SETTINGS("list_separator=::")));
    CELLS("a", "blue::red");
    OK(load_data(data_of(tags), SETTINGS("list_separator=u")));
    REFUSED(ls_check_readable(&loaded, ls_table_column_at(&loaded, 0), &err), LS_BAD_DATA,
            "column 'a' cannot be used, as an item of a list holds the separator 'u'");
}

TEST(a_column_of_another_type_is_an_error_only_if_it_is_used)
{
    column *const others[] = {batch_of("inner", words()), make("+r", 4, NULL, NULL),
                              make("d:9", 4, NULL, NULL),
                              with_child(make("+w:1", 4, NULL, NULL), "",
                                         with_child(make("+w:1", 4, NULL, NULL), "", words()))};
    static const char *const uses[] = {"label=b", "numeric=b", "categorical=b", "weight=b"};
    for (size_t i = 0; i < LS_COUNT(others); i++) {
        ls_data *data =
            data_of(with_child(batch_of("a", make("C", 4, "\1\2\7\1", NULL)), "b", others[i]));
        ls_settings *settings = SETTINGS(uses[i]);
        ls_report *report = NULL;
        REFUSED(ls_data_inspect(data, settings, &report, &err), LS_BAD_DATA,
                "column 'b' cannot be used, as its type is not");
        OK(ls_data_inspect(data, NULL, &report, &err));
        char text[1024];
        (void)ls_report_json(report, text, sizeof text);
        assert_non_null(strstr(text, "its type is not a number"));
        ls_report_destroy(report);
        ls_settings_destroy(settings);
        ls_data_destroy(data);
    }
}

TEST(unsound_arrays_are_refused)
{
    column *const outside[] = {make("u", 2, (int32_t[]){0, 9, 2}, "ab"),
                               make("u", 1, (int32_t[]){-1, 1}, "ab"),
                               views(2, 0),
                               views(1, 3),
                               with_dictionary(make("c", 1, (int8_t[]){4}, NULL), words()),
                               with_dictionary(make("c", 1, (int8_t[]){-1}, NULL), words()),
                               with_child(make("+l", 1, (int32_t[]){2, 1}, NULL), "", words()),
                               with_child(make("+w:5", 1, NULL, NULL), "", words())};
    for (size_t i = 0; i < LS_COUNT(outside); i++)
        REFUSED(load(outside[i]), LS_BAD_DATA, "column 'a': the Arrow array has an offset");
    REFUSED(load(make("i", 1, NULL, NULL)), LS_BAD_DATA, "does not fit its type");
    REFUSED(load_data(data_of(with_child(make("+s", 5, NULL, NULL), "a", words())), NULL),
            LS_BAD_DATA, "or its batch");
    REFUSED(load_data(data_of(words()), NULL), LS_BAD_DATA, "is not a table");
    REFUSED(load_data(data_of(with_child(batch_of("a", words()), " a", words())), NULL),
            LS_BAD_DATA, "columns 1 and 2 are both named 'a'");
    REFUSED(load(make("i", 0, NULL, NULL)), LS_BAD_DATA, "no rows");
}

TEST(streams_are_joined_by_name_and_always_released)
{
    column *numbers = make("C", 4, "\1\2\3\4", NULL);
    ls_data *data = data_of(with_child(batch_of("a", words()), "b", numbers));
    OK(load_data(add(data, (producer){with_child(batch_of("B", words()), "a",
                                                 make("C", 4, "\5\6\7\0", NULL)),
                                      .slice = 9}),
                 NULL));
    CELLS("b", "1,2,3,4,red,,blue,\\xff!");
    data = data_of(with_child(batch_of("a", words()), "b", numbers));
    REFUSED(load_data(add(data, (producer){batch_of("a", words()), .slice = 9}), NULL), LS_BAD_DATA,
            "Arrow stream 2 has no column 'b'");

    const producer failing = {batch_of("a", words()), .slice = 1, .failure = EIO};
    REFUSED(load_data(add(add(ls_data_create(), failing), failing), NULL), LS_IO_ERROR,
            "the Arrow stream failed: the disk is gone");
    (void)add(NULL, failing);
    data = ls_data_create();
    ls_data_add_arrow(data, NULL);
    REFUSED(load_data(data, NULL), LS_INVALID_ARGUMENT, "NULL or already released");
    REFUSED(load_data(add(sample_rows(0, 4), (producer){failing.batch, .slice = 1}), NULL),
            LS_INVALID_ARGUMENT, "only one of them");
    unload();
    assert_int_equal(unreleased, 0);
}

enum { ROWS = 5000 };

TEST(many_distinct_numbers_are_doubles_until_text_comes)
{
    static float values[ROWS];
    for (int i = 0; i < ROWS; i++)
        values[i] = i == 1 ? NAN : (float)(i / 10.0);
    const column *batch = batch_of("number", make("f", ROWS, values, NULL));
    OK(load_data(data_of(batch), NULL));
    const ls_column *numbers = ls_table_column_at(&loaded, 0);
    assert_int_equal(numbers->type, LS_CELL_DOUBLE);
    for (size_t row = 0; row < ROWS; row++)
        assert_true(row == 1 ? isnan(ls_number_at(numbers, 1))
                             : ls_number_at(numbers, row) == (double)row / 10);
    OK(load_data(add(data_of(batch), (producer){batch_of("number", words()), .slice = 9}), NULL));
    assert_string_equal(cell_at("number", 1), "");
    assert_string_equal(cell_at("number", ROWS - 1), "499.9");
    assert_string_equal(cell_at("number", ROWS), "red");
}

static const char *train_on(ls_data *data, const char *directory)
{
    directory = scratch_path(directory);
    OK(train_sample(SETTINGS("label=y", "steps=20", "hidden_units=8", "list_separator=|"),
                    directory, data, NULL));
    ls_data_destroy(data);
    char *path = scratch_memory(strlen(directory) + 64, 1);
    (void)sprintf(path, "%s/checkpoint-000000020.safetensors", directory);
    return path;
}

TEST(arrow_trains_to_the_same_bytes_as_csv)
{
    static float x[ROWS];
    static uint8_t items[2 * ROWS], y[ROWS];
    static int32_t offsets[ROWS + 1];
    dice from = {1, 0};
    FILE *file = fopen(scratch_path("rows.csv"), "w");
    REQUIRE(file);
    (void)fputs("tags,x,y\n", file);
    for (size_t row = 0; row < ROWS; row++) {
        offsets[row + 1] = offsets[row] + (int32_t)roll(&from, 3);
        for (int32_t i = offsets[row]; i < offsets[row + 1]; i++) {
            items[i] = (uint8_t)roll(&from, 9);
            (void)fprintf(file, "%s%d", i > offsets[row] ? "|" : "", items[i]);
        }
        const double number = (double)roll(&from, 999999) / 1000;
        x[row] = (float)number;
        y[row] = number > 500;
        (void)fprintf(file, ",%.3f,%d\n", number, y[row]);
    }
    REQUIRE(fclose(file) == 0);
    ls_data *csv = ls_data_create();
    ls_data_add_files(csv, scratch_path("rows.csv"));
    column *batch = batch_of("tags", with_child(make("+l", ROWS, offsets, NULL), "",
                                                make("C", offsets[ROWS], items, NULL)));
    with_child(with_child(batch, "x", make("f", ROWS, x, NULL)), "y", make("C", ROWS, y, NULL));
    assert_true(same_files(train_on(csv, "csv"), train_on(data_of(batch), "arrow")));
}

RUN_TESTS(CASE(numbers_keep_their_digits), CASE(times_are_iso_8601),
          CASE(text_comes_in_every_layout), CASE(nulls_and_offsets_count_at_every_level),
          CASE(lists_are_joined_by_the_separator),
          CASE(a_column_of_another_type_is_an_error_only_if_it_is_used),
          CASE(unsound_arrays_are_refused), CASE(streams_are_joined_by_name_and_always_released),
          CASE(many_distinct_numbers_are_doubles_until_text_comes),
          CASE(arrow_trains_to_the_same_bytes_as_csv))
