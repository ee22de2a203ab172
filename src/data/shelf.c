#include "data/shelf.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "data/budget.h"
#include "data/cache_dir.h"

static ls_status write_at(const ls_shelf *shelf, uint64_t offset, const void *bytes, size_t size,
                          ls_error *err)
{
    const ls_status status =
        ls_file_write_at(shelf->descriptor, shelf->path, offset, bytes, size, err);
    if (status != LS_OK) ls_error_append(err, "; make room there, or give another --cache-dir");
    return status;
}

ls_status ls_shelf_move_to_disk(ls_shelf *shelf, ls_error *err)
{
    if (shelf->path) return LS_OK;
    char path[PATH_MAX];
    LS_TRY(ls_cache_create_file(shelf->settings, path, &shelf->descriptor, err));
    shelf->path = strdup(path);
    if (!shelf->path || !shelf->keeps_name) (void)unlink(path);
    if (!shelf->path) {
        (void)close(shelf->descriptor);
        return ls_fail_memory(err);
    }
    const ls_status status = write_at(shelf, 0, shelf->bytes.data, shelf->bytes.size, err);
    ls_buffer_release(&shelf->bytes);
    return status;
}

ls_status ls_shelf_add(ls_shelf *shelf, const void *bytes, size_t size, ls_error *err)
{
    if (!shelf->path && !ls_fits_in_memory(shelf->settings, shelf->size + size))
        LS_TRY(ls_shelf_move_to_disk(shelf, err));
    if (shelf->path)
        LS_TRY(write_at(shelf, shelf->size, bytes, size, err));
    else if (!ls_buffer_append(&shelf->bytes, bytes, size))
        return ls_fail_memory(err);
    shelf->size += size;
    return LS_OK;
}

ls_status ls_shelf_view(const ls_shelf *shelf, uint64_t offset, size_t size, ls_buffer *room,
                        ls_buffer *view, ls_error *err)
{
    if (shelf->path && !ls_buffer_reserve(room, size)) return ls_fail_memory(err);
    *view = (ls_buffer){shelf->path ? room->data : (char *)shelf->bytes.data + offset, size};
    return shelf->path
               ? ls_file_read_at(shelf->descriptor, shelf->path, offset, room->data, size, err)
               : LS_OK;
}

void ls_shelf_release(ls_shelf *shelf)
{
    if (shelf->path && shelf->keeps_name) (void)unlink(shelf->path);
    if (shelf->path) (void)close(shelf->descriptor);
    free(shelf->path);
    ls_buffer_release(&shelf->bytes);
    *shelf = (ls_shelf){0};
}
