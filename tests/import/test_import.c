/* Importing from C, and from checkpoints that are cut short or altered. */
#include <stdio.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/proto/protobuf.h"
#include "support/testing.h"

#define SOURCE GOLDEN_DIR "/estimators/v1_linear"
#define SHARDED GOLDEN_DIR "/estimators/v2_combined"

typedef struct file {
    const char *name, *path;
    unsigned char bytes[1 << 14];
    size_t size;
} file;

static file *copy_in(const char *directory, const char *name)
{
    char path[4096];
    file *made = scratch_memory(1, sizeof *made);
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *from = fopen(path, "rb");
    REQUIRE(from);
    made->size = fread(made->bytes, 1, sizeof made->bytes, from);
    REQUIRE(fclose(from) == 0 && made->size > 0 && made->size < sizeof made->bytes);
    made->name = name;
    made->path = scratch_file(name, made->bytes, made->size);
    return made;
}

/* In place, since replacing a file makes some file systems sync. */
static void store(const file *copy, size_t size)
{
    FILE *to = fopen(copy->path, "r+b");
    REQUIRE(to && fwrite(copy->bytes, 1, copy->size, to) == copy->size && fclose(to) == 0);
    REQUIRE(truncate(copy->path, (off_t)size) == 0);
}

static ls_settings *settings_from(const char *path)
{
    ls_settings *settings = ls_settings_create();
    OK(ls_settings_load(settings, path, "import", NULL, &err));
    ls_settings_set(settings, "model_dir", scratch_path("model"));
    return settings;
}

static void expect_whole(const char *prefix, const ls_settings *settings)
{
    ls_report *report = NULL;
    ls_model *model = NULL;
    REQUIRE(access(scratch_path("model"), F_OK) != 0);
    OK(ls_import(prefix, settings, &report, &err));
    assert_true(ls_report_number(report, "step") == 5);
    OK(ls_model_load(scratch_path("model"), NULL, &model, &err));
    ls_model_destroy(model);
    ls_report_destroy(report);
    remove_tree(scratch_path("model"));
}

static void damage(file *copy, const char *prefix, const ls_settings *settings)
{
    dice from = {1};
    for (size_t at = 0; at < copy->size; at++) {
        store(copy, at);
        REFUSED(ls_import(prefix, settings, NULL, &err), LS_DAMAGED, copy->name);
        const unsigned char old = copy->bytes[at];
        copy->bytes[at] ^= (unsigned char)(1 + roll(&from, 255));
        store(copy, copy->size);
        REFUSED(ls_import(prefix, settings, NULL, &err), LS_DAMAGED, copy->name);
        copy->bytes[at] = old;
    }
    store(copy, copy->size);
}

TEST(every_truncation_and_every_altered_byte_is_refused)
{
    file *files[] = {copy_in(SHARDED, "model.ckpt-5.index"),
                     copy_in(SHARDED, "model.ckpt-5.data-00000-of-00002"),
                     copy_in(SHARDED, "model.ckpt-5.data-00001-of-00002")};
    const char *prefix = scratch_path("model.ckpt-5");
    ls_settings *settings = settings_from(SHARDED "/job.json");
    for (size_t i = 0; i < LS_COUNT(files); i++)
        damage(files[i], prefix, settings);
    expect_whole(prefix, settings);
    REQUIRE(unlink(files[2]->path) == 0);
    REFUSED(ls_import(prefix, settings, NULL, &err), LS_NOT_FOUND, files[2]->name);
    ls_settings_destroy(settings);
}

/* As a faulty writer would leave it. The checksum is no help, so the checks of sizes must be. */
TEST(an_altered_index_with_a_good_checksum_does_no_harm)
{
    file *index = copy_in(SOURCE, "model.ckpt-5.index");
    (void)copy_in(SOURCE, "model.ckpt-5.data-00000-of-00001");
    const char *prefix = scratch_path("model.ckpt-5"), *directory = scratch_path("model");
    ls_settings *settings = settings_from(SOURCE "/job.json");
    ls_report *whole = NULL, *report = NULL;
    OK(ls_import(prefix, settings, &whole, &err));
    remove_tree(directory);

    /* It has one block of entries, up to the block that the footer names first. */
    const size_t checked = ls_proto_varint(&(ls_proto){index->bytes + index->size - 48, 48}) - 4;
    dice from = {2};
    size_t refusals = 0;
    for (size_t at = 0; at < checked; at++) {
        const unsigned char old = index->bytes[at];
        index->bytes[at] ^= (unsigned char)(1 + roll(&from, 255));
        const uint32_t crc = ls_crc_masked(ls_crc32c(0, index->bytes, checked));
        memcpy(index->bytes + checked, &crc, sizeof crc);
        store(index, index->size);
        index->bytes[at] = old;
        const ls_status status = ls_import(prefix, settings, &report, &err);
        REQUIRE(status != LS_OUT_OF_MEMORY);
        if (status != LS_OK) {
            REQUIRE(!strstr(err.message, "a block fails"));
            refusals++;
            continue;
        }
        assert_string_equal(ls_report_text(report, "weights_digest"),
                            ls_report_text(whole, "weights_digest"));
        ls_report_destroy(report);
        remove_tree(directory);
    }
    assert_true(refusals > checked * 9 / 10);
    ls_report_destroy(whole);
    ls_settings_destroy(settings);
}

TEST(missing_arguments)
{
    ls_settings *settings = settings_from(SOURCE "/job.json");
    REFUSED(ls_import(NULL, settings, NULL, &err), LS_INVALID_ARGUMENT, "NULL");
    REFUSED(ls_import(SOURCE, NULL, NULL, &err), LS_INVALID_ARGUMENT, "--model-dir");
    assert_int_equal(ls_import(scratch_path("absent"), settings, NULL, NULL), LS_NOT_FOUND);
    ls_settings_destroy(settings);
}

TEST(wire_format)
{
    assert_int_equal(ls_crc32c(ls_crc32c(0, "1234", 4), "56789", 5), 0xe3069283);
    const unsigned char bytes[] = {8, 0x96, 1, 0x12, 2, 'h', 'i', 0x1d, 1, 0, 0, 1, 0x12, 9, 0};
    ls_proto in = {bytes, sizeof bytes};
    ls_proto_field field;
    REQUIRE(ls_proto_next(&in, &field) && field.number == 1 && field.value == 150);
    REQUIRE(ls_proto_next(&in, &field) && field.bytes.left == 2 && field.bytes.next[1] == 'i');
    REQUIRE(ls_proto_next(&in, &field) && field.number == 3 && field.value == 0x1000001);
    REQUIRE(!ls_proto_next(&in, &field) && in.failed);
    unsigned char most[10] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 1};
    REQUIRE(ls_proto_varint(&(ls_proto){most, sizeof most}) == UINT64_MAX);
    most[9] = 2;
    in = (ls_proto){most, sizeof most};
    REQUIRE(ls_proto_varint(&in) == 0 && in.failed);
}

RUN_TESTS(CASE(every_truncation_and_every_altered_byte_is_refused),
          CASE(an_altered_index_with_a_good_checksum_does_no_harm), CASE(missing_arguments),
          CASE(wire_format))
