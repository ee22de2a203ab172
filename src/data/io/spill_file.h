/* A file in the cache directory, for bytes that do not fit in memory. */
#ifndef LS_DATA_IO_SPILL_FILE_H
#define LS_DATA_IO_SPILL_FILE_H

#include "base/buffer.h"
#include "data/io/budget.h"

/* Starts as {budget}, which it borrows and which may be NULL. */
typedef struct ls_spill_file {
    const ls_budget *budget;
    bool keeps_name; /* its file is to be renamed, so it is not unlinked at once */
    uint64_t size;   /* of what has been added */
    char *path;      /* NULL until it is opened */
    int descriptor;
} ls_spill_file;

ls_status ls_spill_file_open(ls_spill_file *spill, ls_error *err);
ls_status ls_spill_file_add(ls_spill_file *spill, const void *bytes, size_t size, ls_error *err);

/* Threads may call these two together. The second makes `room` hold just those bytes. */
ls_status ls_spill_file_write(const ls_spill_file *spill, uint64_t offset, const void *bytes,
                              size_t size, ls_error *err);
ls_status ls_spill_file_read(const ls_spill_file *spill, uint64_t offset, size_t size,
                             ls_buffer *room, ls_error *err);

/* Removes its file if `keeps_name` is still set. */
void ls_spill_file_release(ls_spill_file *spill);

#endif
