#include <stdio.h>
#include <stdlib.h>

#include "data/load/data.h"
#include "data/table/convert.h"
#include "support/testing.h"

static ls_data *data;
static ls_settings *settings;
static ls_table table;

static bool is_named_text(const void *context, const char *column)
{
    (void)context;
    return strncmp(column, "text", 4) == 0;
}

static ls_status load(const char *path, const char *labels)
{
    ls_table_release(&table);
    ls_data_destroy(data);
    data = ls_data_create();
    ls_data_add_files(data, path);
    if (labels) ls_data_add_labels(data, labels);
    table.missing = job_of(settings)->data.missing;
    return ls_data_read(data, &job_of(settings)->data, (ls_text_filter){is_named_text, NULL},
                        &table, &err);
}

/* Takes them over, for the loads that follow. */
static void use(ls_settings *given)
{
    ls_settings_destroy(settings);
    settings = given;
}

static ls_status load_text(const char *text)
{
    return load(scratch_text("in.csv", text), NULL);
}

#define LOAD_BYTES(literal, labels) load(scratch_file("in", literal, sizeof(literal) - 1), labels)

static const char *cell(size_t row, size_t column)
{
    return ls_text_at(ls_table_column_at(&table, column), row).bytes;
}

static const char *random_cell(dice *from)
{
    static const char alphabet[] = "ab1 ,\"\r\n";
    char *text = scratch_memory(24, 1);
    for (size_t i = roll(from, 24); i-- > 0;)
        text[i] = alphabet[roll(from, sizeof alphabet - 1)];
    return text;
}

static void write_cell(FILE *file, const char *text, bool always_quoted)
{
    const bool quoted = always_quoted || strpbrk(text, ",\"\r\n");
    if (quoted) (void)fputc('"', file);
    for (; *text; text++)
        (void)fprintf(file, "%s%c", *text == '"' ? "\"" : "", *text);
    if (quoted) (void)fputc('"', file);
}

/* The file spans many windows, so records are cut at every kind of place. */
TEST(any_cells_come_back_as_they_were_written)
{
    enum { ROWS = 60000, COLUMNS = 3, CELLS = ROWS * COLUMNS };
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    dice from = {1, 0};
    const char **cells = scratch_memory(CELLS, sizeof *cells), *path = scratch_path("random.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fputs("\xef\xbb\xbftext1,text2,text3", file);
    for (size_t i = 0; i < CELLS; i++) {
        (void)fputs(i % COLUMNS ? "," : line_ends[roll(&from, 3)], file);
        cells[i] = i % COLUMNS == 1 ? "not a blank row" : random_cell(&from);
        write_cell(file, cells[i], roll(&from, 4) == 0);
    }
    REQUIRE(fclose(file) == 0);
    static const char *const threads[] = {"threads=1", "threads=2", "threads=5"};
    for (size_t run = 0; run < LS_COUNT(threads); run++) {
        use(SETTINGS(threads[run]));
        OK(load(path, NULL));
        assert_int_equal(table.rows, ROWS);
        assert_non_null(ls_table_find(&table, "text1"));
        int32_t next_word = 0;
        for (size_t i = 0; i < CELLS; i++) {
            assert_string_equal(cell(i / COLUMNS, i % COLUMNS), cells[i]);
            const int32_t word = ls_word_at(ls_table_column_at(&table, 0), i / COLUMNS);
            assert_true(word <= next_word);
            next_word += word == next_word;
        }
    }
    use(NULL);
}

/* Every thousandth row is ragged, and every seventh takes two lines. One is longer than a batch. */
TEST(lines_and_skipped_rows_do_not_depend_on_threads)
{
    enum { ROWS = 100000, LONG_ROW = 70001 };
    const char *path = scratch_path("ragged.csv");
    size_t *lines = scratch_memory(ROWS, sizeof *lines), good = 0;
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fputs("x,text\r\n", file);
    for (size_t row = 0, line = 2; row < ROWS; line += row % 7 == 0 ? 2 : 1, row++) {
        const bool ragged = row > 50000 && row % 1000 == 0;
        (void)fprintf(file, "%zu,\"a%*s%sb\"%s\r\n", row, row == LONG_ROW ? 3 << 20 : 1, "",
                      row % 7 == 0 ? "\r\n" : "", ragged ? ",c" : "");
        if (!ragged) lines[good++] = line;
    }
    REQUIRE(fclose(file) == 0);
    static const char *const threads[] = {"threads=1", "threads=3"};
    for (size_t run = 0; run < LS_COUNT(threads); run++) {
        use(SETTINGS(threads[run]));
        REFUSED(load(path, NULL), LS_BAD_DATA, "line 58288, column 3");
        use(SETTINGS(threads[run], "on_bad_row=skip"));
        OK(load(path, NULL));
        assert_int_equal(table.rows, good);
        assert_int_equal(table.skipped_rows, 49);
        assert_non_null(strstr(table.first_skipped, "ragged.csv, line 58288, column 3"));
        for (size_t row = 0; row < good; row++)
            assert_int_equal(ls_table_origin(&table, row).line, lines[row]);
    }
    use(NULL);
}

static const char *random_number(dice *from)
{
    static const char *const odd[] = {"",   "NA", "+1",  "-0", "-0.0", "007",
                                      "1.", ".5", "1e3", "2 ", "-0.50"};
    if (roll(from, 8) == 0) return odd[roll(from, LS_COUNT(odd))];
    char *text = scratch_memory(32, 1), *at = text;
    if (roll(from, 2)) *at++ = '-';
    for (size_t digits = 1 + roll(from, 20), point = roll(from, 20); digits-- > 0;) {
        *at++ = (char)('0' + roll(from, 10));
        if (digits == point) *at++ = '.';
    }
    return text;
}

TEST(numbers_are_exact_and_keep_their_spelling_for_a_late_word)
{
    enum { ROWS = 40000 };
    dice from = {2, 0};
    const char **cells = scratch_memory(ROWS, sizeof *cells), *path = scratch_path("late.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fputs("row,numbers,late\n", file);
    for (size_t row = 0; row < ROWS; row++) {
        cells[row] = random_number(&from);
        (void)fprintf(file, "%zu,%s,%s\n", row, cells[row], cells[row]);
    }
    (void)fputs("0,0,word\n", file);
    REQUIRE(fclose(file) == 0);
    OK(load(path, NULL));
    const ls_column *numbers = NULL;
    OK(ls_as_numbers(&table, ls_table_column_at(&table, 1), &numbers, &err));
    for (size_t row = 0; row < ROWS; row++) {
        assert_string_equal(cell(row, 2), cells[row]);
        const double got = ls_number_at(numbers, row), wanted = strtod(cells[row], NULL);
        if (strpbrk(cells[row], "0123456789"))
            assert_memory_equal(&got, &wanted, sizeof got);
        else
            assert_true(isnan(got));
    }
}

TEST(small_liberties_are_allowed)
{
    OK(load_text("\n a , b\n5\" pipe, \"x,y\" \n\n1,\n"));
    assert_int_equal(table.rows, 2);
    assert_non_null(ls_table_find(&table, "b"));
    assert_string_equal(cell(0, 0), "5\" pipe");
    assert_string_equal(cell(0, 1), "x,y");
    assert_string_equal(cell(1, 1), "");

    OK(load_text(",c0,c0_1,\n1,2,3,4\n"));
    assert_string_equal(ls_table_column_at(&table, 0)->name, "c0_2");
    assert_string_equal(ls_table_column_at(&table, 3)->name, "c3");
    assert_false(ls_table_find(&table, "c0")->unnamed);
}

TEST(mistakes_have_a_line_and_a_column)
{
    REFUSED(load_text("a,b\n\"1\n2\",3\n\n4\n"), LS_BAD_DATA, "in.csv, line 5, column 2 ('b')");
    REFUSED(load_text("a,b\r\n1,2,3\r\n"), LS_BAD_DATA, "line 2, column 3");
    REFUSED(load_text("a,b\n1,\"2\n3,4\n"), LS_BAD_DATA,
            "line 2, column 2 ('b'): a quote is never closed");
    REFUSED(load_text("a,b\n\"1\"x,2\n"), LS_BAD_DATA, "line 2, column 1 ('a'): text follows");
    REFUSED(load_text("a,b\n\u00e9,caf\xe9\n"), LS_BAD_DATA,
            "line 2, column 2 ('b'): 'caf?' is not UTF-8");
    REFUSED(LOAD_BYTES("a,b\n1,x\0y\n", NULL), LS_BAD_DATA,
            "column 2 ('b'): the cell holds a NUL byte");
    REFUSED(LOAD_BYTES("a\0,b\n", NULL), LS_BAD_DATA, "column 1: the header holds a NUL byte");
    REFUSED(load_text("a,b,a\n"), LS_BAD_DATA, "columns 1 and 3 are both named 'a'");
    REFUSED(load_text("a,b\n"), LS_BAD_DATA, "has a header but no rows");
    REFUSED(load_text(""), LS_BAD_DATA, "in.csv is empty");
}

static const char *many_numbers(const char *last_row)
{
    const char *path = scratch_path("many.csv");
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fputs("x,text\n?,?\n", file);
    for (int i = 0; i < 5000; i++)
        (void)fprintf(file, "%d.5,%05d\n", i, i);
    (void)fputs(last_row, file);
    REQUIRE(fclose(file) == 0);
    return path;
}

TEST(many_distinct_numbers_are_stored_as_numbers_unless_their_text_matters)
{
    OK(load(many_numbers(""), NULL));
    const ls_column *x = NULL;
    OK(ls_as_numbers(&table, ls_table_column_at(&table, 0), &x, &err));
    assert_int_equal(ls_table_column_at(&table, 0)->type, LS_CELL_DOUBLE);
    assert_true(isnan(ls_number_at(x, 0)));
    for (size_t row = 1; row < table.rows; row++)
        assert_true(ls_number_at(x, row) == (double)row - 0.5);
    assert_string_equal(cell(8, 1), "00007");
    REFUSED(load(many_numbers("\x81,1\n"), NULL), LS_BAD_DATA, "line 5003, column 1 ('x')");
    OK(load(many_numbers("oops,oops\n"), NULL));
    REFUSED(ls_as_numbers(&table, ls_table_column_at(&table, 0), &x, &err), LS_BAD_DATA,
            "line 5003, column 'x': 'oops' is not a number");
}

TEST(files_are_joined_by_column_name)
{
    (void)scratch_text("part1.csv", "a,b\n1,2\n");
    (void)scratch_text("part2.csv", "b,a\n\n4,inf\n");
    OK(load(scratch_path("part?.csv"), NULL));
    assert_string_equal(cell(1, 1), "4");
    const ls_column *numbers = NULL;
    REFUSED(ls_as_numbers(&table, ls_table_find(&table, "a"), &numbers, &err), LS_BAD_DATA,
            "part2.csv, line 3, column 'a': the number is infinite");
    (void)scratch_text("part3.csv", "a\n1\n");
    REFUSED(load(scratch_path("part?.csv"), NULL), LS_BAD_DATA, "part3.csv has no column 'b'");
}

/* Members that hold "a\n" and "1\n" in a stored block, each with its CRC and length. */
#define GZIP_START "\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x02\0\xfd\xff"
#define HEADER_MEMBER GZIP_START "a\n\x07\xa1\xea\xdd\x02\0\0\0"
#define ROW_MEMBER GZIP_START "1\n\x53\xfc\x51\x67\x02\0\0\0"

TEST(gzip_members_join_and_damage_is_noticed)
{
    static const char joined[] = HEADER_MEMBER ROW_MEMBER ROW_MEMBER;
    OK(LOAD_BYTES(joined, NULL));
    assert_int_equal(table.rows, 2);
    for (size_t size = sizeof HEADER_MEMBER ROW_MEMBER; size < sizeof joined - 1; size++)
        REFUSED(load(scratch_file("cut", joined, size), NULL), LS_BAD_DATA, "the gzip data is");
    REFUSED(LOAD_BYTES(HEADER_MEMBER GZIP_START "2\n\x53\xfc\x51\x67\x02\0\0\0", NULL), LS_BAD_DATA,
            "the gzip data is damaged");
}

TEST(idx_values_of_each_size)
{
    const char *labels = scratch_file("labels", "\0\0\x0b\1\0\0\0\2\xff\xfe\x01\x00", 12);
    OK(LOAD_BYTES("\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\1\2\3\xff", labels));
    const ls_column *input = ls_table_find(&table, "input"),
                    *label = ls_table_find(&table, "label");
    assert_true(table.rows == 2 && input->width == 2 && ls_number_at(input, 3) == 255);
    assert_true(ls_number_at(label, 0) == -2 && ls_number_at(label, 1) == 256);
    OK(LOAD_BYTES("\0\0\x0d\1\0\0\0\1\xbf\xc0\0\0", NULL));
    assert_true(ls_number_at(ls_table_find(&table, "input"), 0) == -1.5);

    REFUSED(LOAD_BYTES("\0\0\x08\1\0\0\0\1\7", labels), LS_BAD_DATA, "needs 1 labels");
    REFUSED(LOAD_BYTES("\0\0\x08\1\x7f\0\0\0\7", NULL), LS_BAD_DATA,
            "ends in row 2 of the 2130706432");
    REFUSED(LOAD_BYTES("\0\0\x08\1\0\0\0\1\7\7", NULL), LS_BAD_DATA, "goes on after");
    REFUSED(LOAD_BYTES("\0\0\x08\3\0\0\0\1\xff\xff\xff\xff\xff\xff\xff\xff", NULL), LS_BAD_DATA,
            "an IDX row must have");
    REFUSED(LOAD_BYTES("\0\0\x08\3\0\0", NULL), LS_BAD_DATA, "header is cut short");
}

RUN_TESTS(CASE(any_cells_come_back_as_they_were_written),
          CASE(lines_and_skipped_rows_do_not_depend_on_threads),
          CASE(numbers_are_exact_and_keep_their_spelling_for_a_late_word),
          CASE(small_liberties_are_allowed), CASE(mistakes_have_a_line_and_a_column),
          CASE(many_distinct_numbers_are_stored_as_numbers_unless_their_text_matters),
          CASE(files_are_joined_by_column_name), CASE(gzip_members_join_and_damage_is_noticed),
          CASE(idx_values_of_each_size))
