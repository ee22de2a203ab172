#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/crc32c.h"
#include "base/wire.h"
#include "fuzz/targets.h"
#include "store/safetensors.h"
#include "support/testing.h"

const char *write_input(const char *name, ls_text bytes)
{
    static char path[4096];
    static const char *directory;
    if (!directory) directory = scratch_path("");
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    (void)remove(path); /* or some file systems would sync */
    FILE *file = fopen(path, "wb");
    REQUIRE(file &&
            (bytes.length == 0 || fwrite(bytes.bytes, 1, bytes.length, file) == bytes.length));
    REQUIRE(fclose(file) == 0);
    return path;
}

static const char *finish(const char *name, ls_writer *file)
{
    const char *path = write_input(name, (ls_text){file->bytes.data, file->bytes.size});
    ls_buffer_release(&file->bytes);
    return path;
}

static void write_with_crc(ls_writer *to, const void *bytes, size_t size, size_t zeros)
{
    const size_t start = to->bytes.size;
    ls_write_bytes(to, bytes, size);
    ls_write_bytes(to, "", zeros);
    const uint32_t crc = ls_crc_masked(ls_crc32c(0, (char *)to->bytes.data + start, size + zeros));
    ls_write_bytes(to, &crc, sizeof crc);
}

const char *seal_records(ls_text payloads)
{
    ls_writer file = {0};
    while (payloads.length > 0) {
        const char *end = memmem(payloads.bytes, payloads.length, "\xff\xff", 2);
        const uint64_t size = end ? (uint64_t)(end - payloads.bytes) : payloads.length;
        write_with_crc(&file, &size, sizeof size, 0);
        write_with_crc(&file, payloads.bytes, size, 0);
        const size_t used = size + (end ? 2 : 0);
        payloads = (ls_text){payloads.bytes + used, payloads.length - used};
    }
    return finish("records", &file);
}

const char *seal_checkpoint(ls_text file)
{
    const size_t length_size = 8,
                 digits = length_size + strlen("{\"__metadata__\":{\"lockstep_checksum\":\""),
                 covered = digits + LS_CHECKSUM_DIGITS;
    ls_writer sealed = {0};
    ls_write_bytes(&sealed, file.bytes, file.length);
    if (file.length >= covered) {
        ls_checksum sum;
        ls_checksum_start(&sum);
        ls_checksum_add(&sum, file.bytes, length_size);
        ls_checksum_add(&sum, file.bytes + covered, file.length - covered);
        memcpy((char *)sealed.bytes.data + digits, ls_checksum_finish(&sum).hex,
               LS_CHECKSUM_DIGITS);
    }
    return finish("model.safetensors", &sealed);
}

const char *seal_with_graph(const char *model, json_t *graph)
{
    ls_tensor_file *file = NULL;
    OK(ls_tensor_file_open(model, false, &file, &err));
    REQUIRE(json_object_set(file->description, "graph", graph) == 0);
    char *described = json_dumps(file->description, JSON_COMPACT);
    REQUIRE(json_object_set_new(json_object_get(file->header, "__metadata__"), "lockstep",
                                json_string(described)) == 0);
    char *header = json_dumps(file->header, JSON_COMPACT);
    const size_t size = file->size - file->data_start;
    void *weights = malloc(size);
    REQUIRE(header && weights);
    OK(ls_tensor_file_read(file, file->data_start, weights, size, &err));
    ls_writer copy = {0};
    ls_write_word(&copy, strlen(header));
    ls_write_bytes(&copy, header, strlen(header));
    ls_write_bytes(&copy, weights, size);
    const char *path = seal_checkpoint((ls_text){copy.bytes.data, copy.bytes.size});
    ls_buffer_release(&copy.bytes);
    free(weights);
    free(header);
    free(described);
    ls_tensor_file_close(file);
    return path;
}

/* Adds a block, and writes where it is as two varints of three bytes each. */
static void write_block(ls_writer *file, const void *bytes, size_t size, uint8_t handle[6])
{
    const size_t numbers[] = {file->bytes.size, size};
    for (size_t i = 0; i < 6; i++)
        handle[i] = (uint8_t)((numbers[i / 3] >> 7 * (i % 3) & 0x7f) | (i % 3 < 2 ? 0x80 : 0));
    write_with_crc(file, bytes, size, 1);
}

const char *seal_bundle_index(ls_text block)
{
    static const uint8_t no_filters[4] = {0};
    uint8_t index[3 + 6 + 4] = {0, 0, 6}, footer[40] = {0};
    ls_writer file = {0};
    write_block(&file, block.bytes, block.length, index + 3);
    write_block(&file, no_filters, sizeof no_filters, footer);
    write_block(&file, index, sizeof index, footer + 6);
    ls_write_bytes(&file, footer, sizeof footer);
    ls_write_word(&file, 0xdb4775248b80fb57);
    return finish("model.ckpt-5.index", &file);
}

static void put_number(ls_buffer *to, uint64_t value, size_t size)
{
    REQUIRE(ls_buffer_append(to, &value, size));
}

/* What a member's two headers share: it is stored as it is, with no date and no extra field. */
static void put_member_fields(ls_buffer *to, const char *name, ls_text bytes)
{
    put_number(to, 10, 2);
    put_number(to, 0, 8);
    put_number(to, crc32_gzip_refl(0, (const unsigned char *)bytes.bytes, bytes.length), 4);
    put_number(to, bytes.length, 4);
    put_number(to, bytes.length, 4);
    put_number(to, strlen(name), 4);
}

const char *seal_workbook(ls_text members)
{
    static const char *const names[] = {"xl/_rels/workbook.xml.rels",
                                        "xl/workbook.xml",
                                        "xl/styles.xml",
                                        "xl/words.xml",
                                        "xl/sheets/0.xml",
                                        "xl/sheets/1.xml"};
    ls_buffer file = {0}, list = {0};
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        const char *end = memchr(members.bytes, 0xff, members.length);
        const ls_text own = {members.bytes, end ? (size_t)(end - members.bytes) : members.length};
        const size_t taken = own.length + (end != NULL);
        members = (ls_text){members.bytes + taken, members.length - taken};
        put_number(&list, 0x02014b50, 6);
        put_member_fields(&list, names[i], own);
        put_number(&list, 0, 6);
        put_number(&list, (uint64_t)file.size << 32, 8);
        put_number(&file, 0x04034b50, 4);
        put_member_fields(&file, names[i], own);
        REQUIRE(ls_buffer_append(&list, names[i], strlen(names[i])) &&
                ls_buffer_append(&file, names[i], strlen(names[i])) &&
                ls_buffer_append(&file, own.bytes, own.length));
    }
    const size_t list_start = file.size;
    REQUIRE(ls_buffer_append(&file, list.data, list.size));
    put_number(&file, 0x06054b50, 8);
    put_number(&file, LS_COUNT(names) << 16 | LS_COUNT(names), 4);
    put_number(&file, list.size, 4);
    put_number(&file, list_start, 6);
    const char *path = write_input("book.xlsx", (ls_text){file.data, file.size});
    ls_buffer_release(&file);
    ls_buffer_release(&list);
    return path;
}
