/* A temporary file without a name. It lies in memory while --memory allows, and then in the cache
 * directory. */
#ifndef LS_DATA_IO_SPOOL_H
#define LS_DATA_IO_SPOOL_H

#include "base/text/text.h"
#include "data/io/budget.h"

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
