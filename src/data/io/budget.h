/* How --memory is spent. None of it changes a result. `budget` may be NULL. */
#ifndef LS_DATA_IO_BUDGET_H
#define LS_DATA_IO_BUDGET_H

#include <stdint.h>

#include "base/error.h"

/* Each is 0 or NULL for the machine's default. */
typedef struct ls_budget {
    size_t memory, threads;
    const char *cache_dir;
} ls_budget;

size_t ls_memory_budget(const ls_budget *budget);

/* The bytes that one store of rows may keep in memory. A run has up to four: the parsed rows, and
 * the encoded ones for training, validation and --eval. */
size_t ls_store_room(const ls_budget *budget);

/* The same test, but a small store costs no look at the machine's limits. */
bool ls_fits_in_memory(const ls_budget *budget, uint64_t bytes);

/* The threads to read or to encode with, if each needs so many bytes. */
size_t ls_reader_threads(const ls_budget *budget, size_t bytes_each);
size_t ls_encoding_threads(const ls_budget *budget, size_t bytes_each);

/* The most text that workers may hold at once to divide its parsing. */
size_t ls_shared_text_room(const ls_budget *budget);

#endif
