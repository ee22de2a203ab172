#include "base/error.h"

#ifdef LS_DUCKDB_LIBRARY

#include "data/formats/arrow/duckdb_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/numbers.h"
#include "base/os/symbols.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ls_duckdb library;
static ls_error load_failure;

static void load(void)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(ls_duckdb, name)},
        LS_DUCKDB_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    /* The system's own comes first, and then the one that the build found. */
    void *handle = dlopen("libduckdb.so", RTLD_NOW | RTLD_LOCAL);
    if (!handle) handle = dlopen(LS_DUCKDB_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!ls_symbols_find(handle, functions, LS_COUNT(functions), &library))
        ls_error_set(&load_failure, LS_UNSUPPORTED,
                     "cannot load DuckDB (%s); install conda-forge's libduckdb, of version 1.3 or "
                     "later, and put its directory in LD_LIBRARY_PATH",
                     dlerror());
}

ls_status ls_duckdb_load(const ls_duckdb **out, ls_error *err)
{
    (void)pthread_once(&once, load);
    *out = &library;
    return ls_error_pass(err, &load_failure);
}

#endif
