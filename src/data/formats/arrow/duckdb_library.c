#include "data/formats/arrow/duckdb_library.h"

#include <pthread.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/os/file.h"
#include "base/os/symbols.h"

#ifdef LS_CHECK_DUCKDB
#define SAME_TYPE(result, name, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
LS_DUCKDB_FUNCTIONS(SAME_TYPE)
#endif
_Static_assert(sizeof(duckdb_result) == 3 * sizeof(idx_t) + 3 * sizeof(void *), "duckdb_result");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ls_duckdb library;
static bool loaded;
static const char *const *python_modules;

void ls_duckdb_use_python_module(const char *const *paths)
{
    (void)pthread_mutex_lock(&lock);
    python_modules = paths;
    (void)pthread_mutex_unlock(&lock);
}

static const char *installed_module(void)
{
    for (const char *const *path = python_modules; path && *path; path++)
        if (ls_is_plain_file(*path)) return *path;
    return NULL;
}

static ls_status load(ls_error *err)
{
    static const ls_symbol functions[] = {
#define ENTRY(result, name, ...) {#name, offsetof(ls_duckdb, name)},
        LS_DUCKDB_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    /* Python's comes first, then the system's own, and then the one that the build found. */
    const char *module = installed_module();
    void *handle = dlopen(module ? module : "libduckdb.so", RTLD_NOW | RTLD_LOCAL);
#ifdef LS_DUCKDB_LIBRARY
    if (!handle && !module) handle = dlopen(LS_DUCKDB_LIBRARY, RTLD_NOW | RTLD_LOCAL);
#endif
    loaded = ls_symbols_find(handle, functions, LS_COUNT(functions), &library);
    if (loaded) return LS_OK;
    return ls_fail(err, LS_UNSUPPORTED, "cannot load DuckDB (%s); %s", dlerror(),
                   python_modules
                       ? "install lockstep's extra 'parquet', or run: pip install 'duckdb>=1.4,<3'"
                       : "install conda-forge's libduckdb, of version 1.3 or later, and put its "
                         "directory in LD_LIBRARY_PATH");
}

ls_status ls_duckdb_load(const char *file, const ls_duckdb **out, ls_error *err)
{
    (void)pthread_mutex_lock(&lock);
    const ls_status status = loaded ? LS_OK : load(err);
    (void)pthread_mutex_unlock(&lock);
    *out = &library;
    if (status != LS_OK) ls_error_prefix(err, "{file:%s} is Parquet", file);
    return status;
}
