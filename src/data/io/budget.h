/* How --memory is spent. None of it changes a result. `settings` may be NULL. */
#ifndef LS_DATA_IO_BUDGET_H
#define LS_DATA_IO_BUDGET_H

#include "settings/settings.h"

size_t ls_memory_budget(const ls_settings *settings);

/* The bytes that one store of rows may keep in memory. A run has up to four: the parsed rows, and
 * the encoded ones for training, validation and --eval. */
size_t ls_store_room(const ls_settings *settings);

/* The same test, but a small store costs no look at the machine's limits. */
bool ls_fits_in_memory(const ls_settings *settings, uint64_t bytes);

/* The threads to read or to encode with, if each needs so many bytes. */
size_t ls_reader_threads(const ls_settings *settings, size_t bytes_each);
size_t ls_encoding_threads(const ls_settings *settings, size_t bytes_each);

#endif
