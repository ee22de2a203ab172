/* Temporary files in the cache directory, for bytes that do not fit in memory. Many runs may use
 * the directory at once. */
#ifndef LS_DATA_IO_SPILL_FILE_H
#define LS_DATA_IO_SPILL_FILE_H

#include <limits.h>

#include "base/buffer.h"
#include "base/text/text.h"
#include "data/io/budget.h"

#define LS_CACHE_SUFFIX ".lockstep-rows"

/* The path of a name in the directory. `budget` may be NULL. */
ls_status ls_cache_path(const ls_budget *budget, const char *name, char path[PATH_MAX],
                        ls_error *err);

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

/* A file without a name. It lies in memory while --memory allows, and then in a spill file. */
typedef struct ls_spool {
    const char *name; /* of what it is a copy of */
    const ls_budget *budget;
    int descriptor; /* -1 while it is empty; whoever made the spool closes it */
    uint64_t size;
    bool on_disk;
} ls_spool;

static inline ls_spool ls_spool_for(const char *name, const ls_budget *budget)
{
    return (ls_spool){.name = name, .budget = budget, .descriptor = -1};
}

ls_status ls_spool_add(ls_spool *spool, ls_text bytes, ls_error *err);

#endif
