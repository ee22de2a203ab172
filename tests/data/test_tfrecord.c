#include <stdio.h>

#include "base/proto/protobuf.h"
#include "data/io/record_frame.h"
#include "data/table/convert.h"
#include "support/cells.h"

#define BYTES(literal) ((ls_text){literal, sizeof(literal) - 1})

static ls_text join(ls_text a, ls_text b)
{
    char *both = scratch_memory(a.length + b.length + 1, 1);
    memcpy(mempcpy(both, a.bytes, a.length), b.bytes, b.length);
    return (ls_text){both, a.length + b.length};
}

static ls_text message(int number, ls_text content)
{
    char head[11] = {(char)(number << 3 | 2)};
    size_t size = 1;
    for (size_t left = content.length; size == 1 || left > 0; left >>= 7)
        head[size++] = (char)((left & 127) | (left > 127 ? 128 : 0));
    return join((ls_text){head, size}, content);
}

/* An Example of one feature. Two of them, joined, are one with both. */
static ls_text example(const char *name, ls_text feature)
{
    return message(1, message(1, join(message(1, ls_text_of(name)), message(2, feature))));
}

static ls_text word(const char *name, ls_text text)
{
    return example(name, message(1, message(1, text)));
}

static ls_text sealed(ls_text bytes)
{
    const uint32_t crc = ls_crc_masked(ls_crc32c(0, bytes.bytes, bytes.length));
    return join(bytes, (ls_text){(const char *)&crc, sizeof crc});
}

static ls_text header(uint64_t length)
{
    return sealed((ls_text){(const char *)&length, sizeof length});
}

static ls_text record(ls_text content)
{
    return join(header(content.length), sealed(content));
}

static ls_text flipped(ls_text bytes, size_t at, size_t bit)
{
    char *copy = memcpy(scratch_memory(bytes.length, 1), bytes.bytes, bytes.length);
    copy[at] = (char)(copy[at] ^ 1 << bit);
    return (ls_text){copy, bytes.length};
}

static ls_status load(ls_text bytes, ls_settings *settings)
{
    return load_file(scratch_file("in", bytes.bytes, bytes.length), settings);
}

TEST(the_golden_records_hold_the_golden_rows)
{
    static const char *const names[] = {"age",  "city",  "color", "label",
                                        "plan", "score", "tags",  "user"};
    enum { ROWS = 40, COLUMNS = LS_COUNT(names) };
    static char wanted[COLUMNS][ROWS][64];
    OK(load_file(GOLDEN_DIR "/dnn_classifier/inputs.csv", NULL));
    for (size_t i = 0; i < (size_t)COLUMNS * ROWS; i++) {
        const char *cell = cell_at(names[i / ROWS], i % ROWS);
        const int length = (int)strlen(cell);
        (void)snprintf(wanted[i / ROWS][i % ROWS], 64, "%.*s",
                       length > 2 && strcmp(cell + length - 2, ".0") == 0 ? length - 2 : length,
                       cell);
    }
    for (int packed = 0; packed < 2; packed++) {
        OK(load_file(packed ? GOLDEN_DIR "/examples.tfrecord.gz" : GOLDEN_DIR "/examples.tfrecord",
                     NULL));
        assert_int_equal(loaded.rows, ROWS);
        assert_int_equal(ls_table_column_count(&loaded), COLUMNS);
        for (size_t i = 0; i < (size_t)COLUMNS * ROWS; i++) {
            assert_string_equal(ls_table_column_at(&loaded, i / ROWS)->name, names[i / ROWS]);
            assert_string_equal(cell_at(names[i / ROWS], i % ROWS), wanted[i / ROWS][i % ROWS]);
        }
    }
}

#define READS(feature, wanted) (OK(load(record(example("a", feature)), NULL)), CELLS("a", wanted))

TEST(numbers_may_be_packed_or_not)
{
    READS(message(3, BYTES("\x08\x01\x0a\x03\x02\xac\x02\x0a\x00\x08\x04")), "1|2|300|4");
    READS(message(2, BYTES("\x0d\xcd\xcc\xcc\x3d\x0a\x04\x00\x00\x20\xc0")), "0.1|-2.5");
    READS(message(3, BYTES("\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")), "-1");
    READS(message(3, BYTES("\x08\xff\xff\xff\xff\xff\xff\xff\xff\x7f")), "9223372036854775807");
    READS(join(message(3, BYTES("\x10\x09\x08\x01")),
               join(BYTES("\x20\x09"), message(3, BYTES("\x08\x02")))),
          "1|2");
    READS(message(1, BYTES("\x0a\x02\xff\x00\x0a\x02\xc3\xa9")), "\\xff\\x00|\xc3\xa9");
    READS(message(2, BYTES("")), "");
    READS(BYTES(""), "");
}

TEST(absent_features_are_missing_and_the_last_entry_counts)
{
    const ls_text twice = join(word("a", BYTES("old")), word("a", BYTES("new")));
    OK(load(join(join(record(word("b", BYTES("x"))), record(BYTES(""))), record(twice)), NULL));
    CELLS("a", ",,new");
    CELLS("b", "x,,");
}

TEST(a_first_length_may_look_like_another_format)
{
    static const size_t lengths[] = {0x8b1f, 0x9c78, 0xfeff, 0x1080000};
    for (size_t i = 0; i < LS_COUNT(lengths); i++) {
        ls_text filling = {scratch_memory(lengths[i], 1), lengths[i] - 64};
        const ls_text start = word("a", BYTES("x"));
        filling.length += lengths[i] - start.length - message(9, filling).length;
        const ls_text content = join(start, message(9, filling));
        assert_int_equal(content.length, lengths[i]);
        OK(load(record(content), NULL));
        CELLS("a", "x");
    }
}

TEST(faults_have_a_record_and_a_byte)
{
    const ls_text good = record(word("a", BYTES("1")));
    REFUSED(load(join(good, flipped(good, 20, 0)), NULL), LS_BAD_DATA,
            "in, record 2 at byte 30: it fails its checksum");
    REFUSED(load(flipped(good, 0, 0), NULL), LS_BAD_DATA, "record 1 at byte 0: its length fails");
    REFUSED(load(join(good, header(UINT64_MAX)), NULL), LS_BAD_DATA, "64 MiB is the most");
    for (size_t cut = 1; cut < good.length; cut++)
        REFUSED(load(join(good, (ls_text){good.bytes, cut}), NULL), LS_BAD_DATA,
                "record 2 at byte 30: the file ends inside it");
    const ls_text broken[] = {BYTES("plain text"), example("a", message(2, BYTES("\x0a\x03xyz"))),
                              example("a", message(1, BYTES("\x08\x01"))),
                              example("a", message(3, BYTES("\x0a\x01\x80"))),
                              example("a", join(message(1, BYTES("")), message(2, BYTES(""))))};
    for (size_t i = 0; i < LS_COUNT(broken); i++)
        REFUSED(load(record(broken[i]), NULL), LS_BAD_DATA, "it is not a tf.train.Example");
    REFUSED(load(record(message(2, BYTES(""))), NULL), LS_BAD_DATA, "SequenceExample");
    REFUSED(load(record(word("\xff", BYTES("x"))), NULL), LS_BAD_DATA, "not UTF-8");
}

TEST(bad_records_can_be_skipped_while_the_next_can_be_found)
{
    const ls_text good = record(word("a", BYTES("1"))), bad = flipped(good, 20, 0);
    const ls_text half = record(join(word("b", BYTES("x")), BYTES("\xff")));
    OK(load(join(join(good, bad), join(half, record(word("a", BYTES("x"))))),
            SETTINGS("on_bad_row=skip")));
    CELLS("a", "1,x");
    assert_int_equal(ls_table_column_count(&loaded), 1);
    assert_int_equal(loaded.skipped_rows, 2);
    assert_non_null(strstr(loaded.first_skipped, "record 2 at byte 30"));
    const ls_column *numbers = NULL;
    REFUSED(ls_as_numbers(&loaded, ls_table_column_at(&loaded, 0), &numbers, &err), LS_BAD_DATA,
            "in, row 4, column 'a'");
    REFUSED(load(bad, SETTINGS("on_bad_row=skip")), LS_BAD_DATA, "every row is bad");
    REFUSED(load(join(good, flipped(good, 0, 0)), SETTINGS("on_bad_row=skip")), LS_BAD_DATA,
            "its length fails");
}

TEST(no_flipped_bit_goes_unnoticed)
{
    const ls_text whole = read_whole(GOLDEN_DIR "/examples.tfrecord");
    dice from = {1, 0};
    for (size_t i = 0; i < 300; i++) {
        const size_t at = i < 16 ? i : roll(&from, whole.length);
        REFUSED(load(flipped(whole, at, roll(&from, 8)), NULL), LS_BAD_DATA, "/in");
    }
}

/* The checksums are made to fit, so that the parser meets the damage. */
TEST(altered_examples_are_read_or_refused)
{
    const ls_text whole = read_whole(GOLDEN_DIR "/examples.tfrecord");
    const ls_text first = {whole.bytes + LS_RECORD_HEADER_SIZE, (uint8_t)whole.bytes[0]};
    dice from = {2, 0};
    size_t refused = 0;
    for (int i = 0; i < 1000; i++) {
        ls_text altered = first;
        for (size_t flips = 1 + roll(&from, 3); flips > 0; flips--) {
            const size_t at = roll(&from, first.length);
            altered = flipped(altered, at, roll(&from, 8));
        }
        if (i % 8 == 0) altered.length = roll(&from, first.length);
        const ls_status status = load(join(record(first), record(altered)), NULL);
        refused += status != LS_OK;
        if (status != LS_OK) REFUSED(status, LS_BAD_DATA, "/in, r");
        for (size_t n = 0; status == LS_OK && n < ls_table_column_count(&loaded); n++)
            assert_int_equal(ls_table_column_at(&loaded, n)->cells.size, 2 * sizeof(int32_t));
    }
    assert_in_range(refused, 250, 950);
}

RUN_TESTS(CASE(the_golden_records_hold_the_golden_rows), CASE(numbers_may_be_packed_or_not),
          CASE(absent_features_are_missing_and_the_last_entry_counts),
          CASE(a_first_length_may_look_like_another_format), CASE(faults_have_a_record_and_a_byte),
          CASE(bad_records_can_be_skipped_while_the_next_can_be_found),
          CASE(no_flipped_bit_goes_unnoticed), CASE(altered_examples_are_read_or_refused))
