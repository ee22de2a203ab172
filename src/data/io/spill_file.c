#include "data/io/spill_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"

#include "data/io/cache_dir.h"

ls_status ls_spill_file_write(const ls_spill_file *spill, uint64_t offset, const void *bytes,
                              size_t size, ls_error *err)
{
    const ls_status status =
        ls_file_write_at(spill->descriptor, spill->path, offset, bytes, size, err);
    if (status != LS_OK) ls_error_append(err, "; make room there, or give another --cache-dir");
    return status;
}

ls_status ls_spill_file_open(ls_spill_file *spill, ls_error *err)
{
    char path[PATH_MAX];
    LS_TRY(ls_cache_create_file(spill->budget, path, &spill->descriptor, err));
    spill->path = strdup(path);
    if (!spill->path || !spill->keeps_name) (void)unlink(path);
    if (spill->path) return LS_OK;
    (void)close(spill->descriptor);
    return ls_fail_memory(err);
}

ls_status ls_spill_file_add(ls_spill_file *spill, const void *bytes, size_t size, ls_error *err)
{
    LS_TRY(ls_spill_file_write(spill, spill->size, bytes, size, err));
    spill->size += size;
    return LS_OK;
}

ls_status ls_spill_file_read(const ls_spill_file *spill, uint64_t offset, size_t size,
                             ls_buffer *room, ls_error *err)
{
    room->size = 0;
    if (!ls_buffer_reserve(room, size)) return ls_fail_memory(err);
    room->size = size;
    return ls_file_read_at(spill->descriptor, spill->path, offset, room->data, size, err);
}

void ls_spill_file_release(ls_spill_file *spill)
{
    if (spill->path && spill->keeps_name) (void)unlink(spill->path);
    if (spill->path) (void)close(spill->descriptor);
    free(spill->path);

    *spill = (ls_spill_file){0};
}
