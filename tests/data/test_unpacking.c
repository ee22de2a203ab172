#include <zstd.h>

#include "data/io/stream.h"
#include "support/cells.h"

/* Unless it fails, the stream gives exactly the wanted bytes. */
static ls_status unpacks_to(const void *packed, size_t size, ls_text wanted)
{
    ls_stream stream;
    ls_status status = ls_stream_open(&stream, scratch_file("in", packed, size), NULL, &err);
    if (status == LS_OK) status = ls_stream_fill(&stream, SIZE_MAX, &err);
    if (status == LS_OK)
        REQUIRE(stream.available == wanted.length &&
                memcmp(stream.next, wanted.bytes, wanted.length) == 0);
    ls_stream_close(&stream);
    return status;
}

static ls_text noise(size_t size)
{
    dice from = {1, 0};
    char *bytes = scratch_memory(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)('0' + roll(&from, 64));
    return (ls_text){bytes, size};
}

static size_t pack(char *to, size_t room, const char *bytes, size_t size)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    (void)ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(context, to, room, bytes, size);
    (void)ZSTD_freeCCtx(context);
    REQUIRE(!ZSTD_isError(size));
    return size;
}

TEST(zstd_frames_are_joined_at_any_place)
{
    static const char skippable[] = "\x50\x2a\x4d\x18\x02\0\0\0ab";
    const ls_text text = noise((size_t)3 * LS_STREAM_CHUNK);
    const size_t cuts[] = {0, 1, LS_STREAM_CHUNK, LS_STREAM_CHUNK + 1, text.length};
    char *packed = scratch_memory(text.length, 1);
    for (size_t i = 0; i < LS_COUNT(cuts); i++) {
        size_t size = i % 2 * (sizeof skippable - 1);
        memcpy(packed, skippable, size);
        size += pack(packed + size, text.length - size, text.bytes, cuts[i]);
        size +=
            pack(packed + size, text.length - size, text.bytes + cuts[i], text.length - cuts[i]);
        OK(unpacks_to(packed, size, text));
        REFUSED(unpacks_to(packed, size - 1, text), LS_BAD_DATA, "in: the zstd data is cut short");
        REFUSED(unpacks_to(packed, size + 8, text), LS_BAD_DATA, "in: the zstd data is damaged");
    }
}

TEST(a_huge_zstd_window_is_refused)
{
    REFUSED(unpacks_to("\x28\xb5\x2f\xfd\x00\x90\x01\0\0", 9, ls_text_of("")), LS_BAD_DATA,
            "a window of more than 128 MiB");
    OK(unpacks_to("\x28\xb5\x2f\xfd\x00\x88\x01\0\0", 9, ls_text_of("")));
}

static void expect_no_silent_damage(ls_text packed, ls_text wanted)
{
    dice from = {2, 0};
    char *copy = scratch_memory(packed.length, 1);
    OK(unpacks_to(packed.bytes, packed.length, wanted));
    for (int i = 0; i < 300; i++) {
        memcpy(copy, packed.bytes, packed.length);
        const size_t at = 8 + roll(&from, packed.length - 8);
        REFUSED(unpacks_to(copy, at, wanted), LS_BAD_DATA, "data is");
        copy[at] = (char)(copy[at] ^ 1 << roll(&from, 8));
        const ls_status status = unpacks_to(copy, packed.length, wanted);
        if (status != LS_OK) REFUSED(status, LS_BAD_DATA, "data is");
    }
}

TEST(cut_or_altered_data_is_never_misread)
{
    const ls_text plain = read_whole(GOLDEN_DIR "/examples.tfrecord");
    char *packed = scratch_memory(plain.length, 1);
    expect_no_silent_damage(
        (ls_text){packed, pack(packed, plain.length, plain.bytes, plain.length)}, plain);
    expect_no_silent_damage(read_whole(GOLDEN_DIR "/examples.tfrecord.gz"), plain);
}

TEST(text_that_starts_as_zlib_does_is_text)
{
    static const char *const texts[] = {"x^2,y\n1,2\n3,4\n5,6\n", "80,81\n", "HK,y\n1,2\n", "x^"};
    for (size_t i = 0; i < LS_COUNT(texts); i++)
        OK(unpacks_to(texts[i], strlen(texts[i]), ls_text_of(texts[i])));
    OK(unpacks_to("\x78\x9c\x03\0\0\0\0\x01", 8, ls_text_of("")));
}

RUN_TESTS(CASE(zstd_frames_are_joined_at_any_place), CASE(a_huge_zstd_window_is_refused),
          CASE(cut_or_altered_data_is_never_misread), CASE(text_that_starts_as_zlib_does_is_text))
