#include "data/io/spill_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/file.h"

#include "data/io/cache_dir.h"

ls_status ls_shelf_write(const ls_shelf *shelf, uint64_t offset, const void *bytes, size_t size,
                         ls_error *err)
{
    const ls_status status =
        ls_file_write_at(shelf->descriptor, shelf->path, offset, bytes, size, err);
    if (status != LS_OK) ls_error_append(err, "; make room there, or give another --cache-dir");
    return status;
}

ls_status ls_shelf_open(ls_shelf *shelf, ls_error *err)
{
    char path[PATH_MAX];
    LS_TRY(ls_cache_create_file(shelf->settings, path, &shelf->descriptor, err));
    shelf->path = strdup(path);
    if (!shelf->path || !shelf->keeps_name) (void)unlink(path);
    if (shelf->path) return LS_OK;
    (void)close(shelf->descriptor);
    return ls_fail_memory(err);
}

ls_status ls_shelf_add(ls_shelf *shelf, const void *bytes, size_t size, ls_error *err)
{
    LS_TRY(ls_shelf_write(shelf, shelf->size, bytes, size, err));
    shelf->size += size;
    return LS_OK;
}

ls_status ls_shelf_read(const ls_shelf *shelf, uint64_t offset, size_t size, ls_buffer *room,
                        ls_error *err)
{
    room->size = 0;
    if (!ls_buffer_reserve(room, size)) return ls_fail_memory(err);
    room->size = size;
    return ls_file_read_at(shelf->descriptor, shelf->path, offset, room->data, size, err);
}

void ls_shelf_release(ls_shelf *shelf)
{
    if (shelf->path && shelf->keeps_name) (void)unlink(shelf->path);
    if (shelf->path) (void)close(shelf->descriptor);
    free(shelf->path);

    *shelf = (ls_shelf){0};
}
