#include "train/monitor/tfrecord.h"

#include <limits.h>

#include "base/crc32c.h"
#include "base/error.h"
#include "base/os/file.h"

enum { HEAD = sizeof(uint64_t) + sizeof(uint32_t), FRAME = HEAD + sizeof(uint32_t) };

/* The checksum lies just after the bytes. */
static void seal(unsigned char *bytes, size_t size)
{
    const uint32_t crc = ls_crc_masked(ls_crc32c(0, bytes, size));
    memcpy(bytes + size, &crc, sizeof crc);
}

static bool is_sealed(const unsigned char *bytes, size_t size)
{
    const uint32_t crc = ls_crc_masked(ls_crc32c(0, bytes, size));
    return memcmp(bytes + size, &crc, sizeof crc) == 0;
}

bool ls_tfrecord_append(ls_buffer *file, const void *data, size_t size)
{
    if (size > INT_MAX || !ls_buffer_reserve(file, FRAME + size)) return false;
    unsigned char *record = (unsigned char *)file->data + file->size;
    const uint64_t length = size;
    memcpy(record, &length, sizeof length);
    seal(record, sizeof length);
    memcpy(record + HEAD, data, size);
    seal(record + HEAD, size);
    file->size += FRAME + size;
    return true;
}

static ls_status refuse(const char *path, ls_error *err)
{
    return ls_fail(err, LS_DAMAGED, "{file:%s} has a damaged record", path);
}

ls_status ls_tfrecord_read(int descriptor, const char *path, uint64_t size, uint64_t *offset,
                           ls_buffer *data, ls_error *err)
{
    unsigned char head[HEAD];
    uint64_t length = 0;
    if (size - *offset < FRAME) return refuse(path, err);
    LS_TRY(ls_file_read_at(descriptor, path, *offset, head, HEAD, err));
    memcpy(&length, head, sizeof length);
    if (!is_sealed(head, sizeof length) || length > size - *offset - FRAME || length > INT_MAX)
        return refuse(path, err);
    data->size = 0;
    if (!ls_buffer_reserve(data, length + FRAME - HEAD)) return ls_fail_memory(err);
    LS_TRY(
        ls_file_read_at(descriptor, path, *offset + HEAD, data->data, length + FRAME - HEAD, err));
    if (!is_sealed(data->data, length)) return refuse(path, err);
    data->size = length;
    *offset += FRAME + length;
    return LS_OK;
}
