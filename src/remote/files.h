/* Lets code that works on files take a URL as well as a path. */
#ifndef LS_REMOTE_FILES_H
#define LS_REMOTE_FILES_H

#include "base/os/file.h"
#include "base/text/url.h"

/* Gives a descriptor of the file, or of a nameless copy of the object. */
ls_status ls_open_for_reading(const char *path, int *descriptor, ls_error *err);

/* As ls_atomic_file_open. Committing it to a URL uploads it, so judge a stand-in first. */
ls_status ls_open_for_writing(const char *path, ls_access access, ls_atomic_file **out,
                              ls_error *err);

/* A local path at which to see what writing to a path or a URL would replace. */
typedef struct ls_stand_in {
    const char *path; /* the file's own, or that of a copy; "" for an object that is not there */
    int descriptor;
    char room[32];
} ls_stand_in;

/* A copy has the object's first `most` bytes, and a bucket's directory is refused. It must stay
 * where it is, and be closed after a failure too. */
ls_status ls_stand_in_open(ls_stand_in *stand_in, const char *path, size_t most, ls_error *err);
void ls_stand_in_close(ls_stand_in *stand_in);

/* As ls_resolve_path, but a URL resolves to its public name. */
bool ls_resolve_place(const char *path, char out[PATH_MAX]);

#endif
