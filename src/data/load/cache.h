/* Keeps parsed rows for later runs. A cache only saves time, so one that is absent, stale
 * or damaged is no error, and neither is failing to name a new one. docs/reference/large-data.md
 * has the rules. */
#ifndef LS_DATA_LOAD_CACHE_H
#define LS_DATA_LOAD_CACHE_H

#include "base/checksum.h"
#include "data/load/chunks.h"
#include "data/load/data.h"

typedef struct ls_cache_key {
    bool usable;     /* the data is regular files, which can be told from changed ones */
    ls_digest place; /* of their paths, which names the cache */
    ls_digest state; /* of their sizes and times, and of the options that say how to read them */
} ls_cache_key;

ls_cache_key ls_cache_key_of(const ls_data *data, const ls_data_options *options);

/* Fills chunks that have only their spill file and `missing` set, if there is a sound cache. */
ls_status ls_cache_find(const ls_cache_key *key, ls_chunks *chunks, ls_error *err);

/* Makes a cache of chunks that are on disk, in a file that has kept its name. */
ls_status ls_cache_keep(const ls_cache_key *key, ls_chunks *chunks, ls_error *err);

/* The `path` of the chunks' cache, and whether it was `reused`. NULL when out of memory. */
json_t *ls_cache_describe(const ls_chunks *chunks);

#endif
