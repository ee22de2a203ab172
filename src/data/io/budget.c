#include "data/io/budget.h"

#include "base/numbers.h"
#include "base/os/cgroup.h"
#include "base/os/cores.h"

/* What is needed whatever the budget: a chunk of the rows, the sample, and one column's counts. */
enum { WORKING_BYTES = 128 << 20, STORES = 4, SURELY_FITS = 16 << 20 };

static bool is_given(const ls_settings *settings, const char *name)
{
    return settings && ls_settings_given(settings, name);
}

size_t ls_memory_budget(const ls_settings *settings)
{
    return is_given(settings, "memory") ? (size_t)ls_settings_int(settings, "memory")
                                        : ls_usable_memory() / 2;
}

size_t ls_store_room(const ls_settings *settings)
{
    return (ls_max(ls_memory_budget(settings), WORKING_BYTES) - WORKING_BYTES) / STORES;
}

bool ls_fits_in_memory(const ls_settings *settings, uint64_t bytes)
{
    return (bytes <= SURELY_FITS && !is_given(settings, "memory")) ||
           bytes <= ls_store_room(settings);
}

static size_t threads_within(const ls_settings *settings, size_t free_stores, size_t bytes_each)
{
    const size_t threads = is_given(settings, "threads")
                               ? (size_t)ls_settings_int(settings, "threads")
                               : ls_usable_cores();
    return ls_min(threads, 1 + free_stores * ls_store_room(settings) / bytes_each);
}

/* Only the parsed rows are stored yet, so the room of the others is free. */
size_t ls_reader_threads(const ls_settings *settings, size_t bytes_each)
{
    return threads_within(settings, STORES - 1, bytes_each);
}

/* The rows of --eval come last. */
size_t ls_encoding_threads(const ls_settings *settings, size_t bytes_each)
{
    return threads_within(settings, 1, bytes_each);
}
