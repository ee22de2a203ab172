#include "data/io/budget.h"

#include "base/numbers.h"
#include "base/os/cgroup.h"
#include "base/os/cores.h"

/* What is needed whatever the budget: a chunk of the rows, the sample, and one column's counts. */
enum { WORKING_BYTES = 128 << 20, STORES = 4, SURELY_FITS = 16 << 20 };

size_t ls_memory_budget(const ls_budget *budget)
{
    return budget && budget->memory > 0 ? budget->memory : ls_usable_memory() / 2;
}

size_t ls_store_room(const ls_budget *budget)
{
    return (ls_max(ls_memory_budget(budget), WORKING_BYTES) - WORKING_BYTES) / STORES;
}

bool ls_fits_in_memory(const ls_budget *budget, uint64_t bytes)
{
    return (bytes <= SURELY_FITS && !(budget && budget->memory > 0)) ||
           bytes <= ls_store_room(budget);
}

static size_t threads_within(const ls_budget *budget, size_t free_stores, size_t bytes_each)
{
    const size_t threads = budget && budget->threads > 0 ? budget->threads : ls_usable_cores();
    return ls_min(threads, 1 + free_stores * ls_store_room(budget) / bytes_each);
}

/* Only the parsed rows are stored yet, so the room of the others is free. */
size_t ls_reader_threads(const ls_budget *budget, size_t bytes_each)
{
    return threads_within(budget, STORES - 1, bytes_each);
}

/* The rows of --eval come last. */
size_t ls_encoding_threads(const ls_budget *budget, size_t bytes_each)
{
    return threads_within(budget, 1, bytes_each);
}

/* Its cells may take nine times as much, for which the sample and the counts have left room. */
size_t ls_shared_text_room(const ls_budget *budget)
{
    return (WORKING_BYTES + ls_store_room(budget)) / 16;
}
