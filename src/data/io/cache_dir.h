/* The directory of rows on disk, which many runs may use at once. */
#ifndef LS_DATA_IO_CACHE_DIR_H
#define LS_DATA_IO_CACHE_DIR_H

#include <limits.h>

#include "data/io/budget.h"

#define LS_CACHE_SUFFIX ".lockstep-rows"

/* The path of a name in the directory. `budget` may be NULL. */
ls_status ls_cache_path(const ls_budget *budget, const char *name, char path[PATH_MAX],
                        ls_error *err);

/* Makes a file that only its owner can read, which is safe from sweeping while it is open. It first
 * sweeps away those that dead runs left, and caches that have long been unused. */
ls_status ls_cache_create_file(const ls_budget *budget, char path[PATH_MAX], int *descriptor,
                               ls_error *err);

#endif
