/* Bytes that are added at the end and read anywhere. They stay in memory while they fit the budget,
 * and then move to a file in the cache directory. */
#ifndef LS_DATA_SHELF_H
#define LS_DATA_SHELF_H

#include "base/buffer.h"
#include "base/settings.h"

/* Starts as {settings}, which it borrows and which may be NULL. Threads may read it together. */
typedef struct ls_shelf {
    const ls_settings *settings;
    bool keeps_name; /* its file is to be renamed, so it is not unlinked at once */
    uint64_t size;
    ls_buffer bytes;
    char *path; /* of its file, or NULL if it has none */
    int descriptor;
} ls_shelf;

ls_status ls_shelf_add(ls_shelf *shelf, const void *bytes, size_t size, ls_error *err);

/* Moves it there now, if it is not. */
ls_status ls_shelf_move_to_disk(ls_shelf *shelf, ls_error *err);

/* Gives `size` bytes where they lie in memory, or else read into `room`, which the caller owns. */
ls_status ls_shelf_view(const ls_shelf *shelf, uint64_t offset, size_t size, ls_buffer *room,
                        ls_buffer *view, ls_error *err);

/* Removes its file if `keeps_name` is still set. */
void ls_shelf_release(ls_shelf *shelf);

#endif
