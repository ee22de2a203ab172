#include "remote/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/environment.h"
#include "remote/fetch.h"
#include "remote/listing.h"
#include "remote/reader.h"
#include "remote/upload.h"

/* On a disk, since a model's tables may be larger than memory. */
static ls_status create_nameless(int *descriptor, ls_error *err)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/lockstep-XXXXXX", ls_temporary_directory());
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor >= 0) {
        (void)unlink(path);
        return LS_OK;
    }
    return ls_fail(err, LS_IO_ERROR, "cannot write in {file:%s}; set TMPDIR to another directory",
                   ls_temporary_directory());
}

ls_status ls_open_for_reading(const char *path, int *descriptor, ls_error *err)
{
    if (!ls_is_url(path)) {
        *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return *descriptor < 0 ? ls_system_error(err, "read", path) : LS_OK;
    }
    LS_TRY(create_nameless(descriptor, err));
    const ls_status status = ls_object_download(path, *descriptor, err);
    if (status != LS_OK) (void)close(*descriptor);
    return status;
}

static ls_status deliver(const char *url, int descriptor, ls_error *err)
{
    return ls_object_upload(url, descriptor, (ls_haste){0}, err);
}

/* A bucket would take an object with the name of a prefix, which would then be read in its place.
 */
static ls_status require_object(const char *url, ls_error *err)
{
    LS_TRY(ls_require_bucket(url, err));
    bool is_directory = !*ls_url_key(url) || ls_ends_with(url, "/");
    if (!is_directory) LS_TRY(ls_has_objects_below(url, &is_directory, err));
    if (!is_directory) return LS_OK;
    return ls_refuse(err, "cannot write {file:%s}, which is a directory; add a name to it",
                     ls_public_name_of(url).text);
}

ls_status ls_open_for_writing(const char *path, ls_access access, ls_atomic_file **out,
                              ls_error *err)
{
    if (!ls_is_url(path)) return ls_atomic_file_open(path, access, out, err);
    *out = NULL;
    int descriptor = -1;
    LS_TRY(ls_require_bucket(path, err));
    LS_TRY(create_nameless(&descriptor, err));
    return ls_atomic_file_adopt(descriptor, path, deliver, out, err);
}

static ls_status write_copy(void *context, uint64_t offset, ls_text bytes, ls_error *err)
{
    const ls_stand_in *own = context;
    return ls_file_write_at(own->descriptor, "a temporary copy", offset, bytes.bytes, bytes.length,
                            err);
}

ls_status ls_stand_in_open(ls_stand_in *stand_in, const char *path, size_t most, ls_error *err)
{
    *stand_in = (ls_stand_in){.path = path, .descriptor = -1};
    if (!ls_is_url(path)) return LS_OK;
    stand_in->path = stand_in->room;
    LS_TRY(require_object(path, err));
    LS_TRY(create_nameless(&stand_in->descriptor, err));
    ls_error why = {0};
    if (ls_object_fetch(path, (ls_byte_range){0, most}, (ls_object_sink){write_copy, stand_in},
                        (ls_haste){0}, &(ls_object_facts){0}, &why) == LS_NOT_FOUND)
        return LS_OK;
    (void)snprintf(stand_in->room, sizeof stand_in->room, "/proc/self/fd/%d", stand_in->descriptor);
    return ls_error_pass(err, &why);
}

void ls_stand_in_close(ls_stand_in *stand_in)
{
    if (stand_in->descriptor >= 0) (void)close(stand_in->descriptor);
    stand_in->descriptor = -1;
}

bool ls_resolve_place(const char *path, char out[PATH_MAX])
{
    if (!ls_is_url(path)) return ls_resolve_path(path, out);
    memcpy(out, ls_public_name_of(path).text, PATH_MAX);
    return true;
}
